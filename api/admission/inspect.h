/* The checks that the supervisor leaves to a short-lived child, because they read an upload or may
 * take long. A task is {"kind", "site" (see admit.h), and "body" or "body_path"}:
 *
 *   suite  also takes "max_jobs" and "output_path". That file gets the admissions, as
 *          admission_file.h has them, or for a dry run the whole reply. It gives {"total",
 *          "dry_run", "bytes": of the file, "largest": the bytes of the largest admission}.
 *   job    gives its admission, or with "output_path" does as for a suite of one.
 *   model  gives the graph of the job in `body`.
 *   files  has no body, and checks that the site's files are what was uploaded.
 *   kernels  has only "device", and gives what that offers; see offers.h. */
#pragma once

#include "base/json.h"

/* Called between a suite's jobs, since the time limit is for one job. */
typedef void Heartbeat(void *context);

bool inspect_task(const json_t *task, Heartbeat *heartbeat, void *context, json_t **ret,
                  Error *error);
