/* Every write that the supervisor makes to the store by itself: it records what the workers have
 * done, ends leases, starts the next job, and deletes what is past its limit. */
#pragma once

#include "daemon/supervisor/state.h"

/* A job of higher priority goes first, but the oldest job is passed over only this often in a row.
 */
#define MAX_OVERTAKES 16

/* Does what is due, and gives the time at which to call it again. */
double dispatch_advance(Supervisor *supervisor);
