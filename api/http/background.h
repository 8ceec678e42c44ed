/* Work that touches nothing but its own request's state can leave the event loop for a thread. */
#pragma once

#include <stdatomic.h>

#include "api/http/request.h"

/* It should give up soon once `is_unwanted` is set: the client has left, or the daemon is stopping.
 */
typedef bool BackgroundWork(void *state, const atomic_bool *is_unwanted, Error *error);

/* Runs `work`, on a thread if it `is_long`, and then, unless that failed, `then`. */
bool request_work(Request *request, bool is_long, BackgroundWork *work, Step *then, Error *error);
