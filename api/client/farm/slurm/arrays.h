/* A run's job arrays: submitting them, and waiting until the hub has their results. */
#pragma once

#include "api/client/connection/client.h"

/* Submits every group of place_run, or none. */
bool arrays_submit(const Invocation *invocation, const char *run, const json_t *groups,
                   const char *hub_url, Error *error);

/* Shows a progress bar, and says why tasks fail. It succeeds once the hub has `total` results, or
 * no task is left to bring more. Ctrl-C cancels the tasks. */
bool arrays_await(Client *hub, const char *run, double total, Error *error);
