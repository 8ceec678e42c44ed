/* The checks that the supervisor leaves to a short-lived child, because they read an upload or may
 * take long. A task is {"kind", "site" (see admit.h), and "body" or "body_path"}:
 *
 *   job    gives its admission.
 *   model  gives the graph of the job in `body`.
 *   suite  also takes "max_jobs" and "output_path", and gives {"total", "dry_run"}. That file gets
 *          an admission on each line, or for a dry run the whole reply. */
#pragma once

#include "base/json.h"

/* Called between a suite's jobs, since the time limit is for one job. */
typedef void Heartbeat(void *context);

bool inspect_task(const json_t *task, Heartbeat *heartbeat, void *context, json_t **ret,
                  Error *error);
