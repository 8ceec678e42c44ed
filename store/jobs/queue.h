/* A job's way from queued to finished. Each change gives the job a new `seq`. */
#pragma once

#include "store/jobs/jobs.h"

/* A job that was running when the supervisor died is run again, but only once: it may be what took
 * the board down. */
#define MAX_ATTEMPTS 2

typedef struct {
    int64_t oldest, most_urgent; /* both 0 if nothing is queued */
    int32_t priority;            /* of the most urgent */
} QueueHead;

/* Among a device's queued jobs that have this lease, or with NULL none. */
bool store_queue_head(Store *store, const char *device, const char *lease, QueueHead *ret,
                      Error *error);

/* Marks a queued job as running, and gives the JSON text {"id", "request", "files", "keep_dir"},
 * with `files` as {name: {"path", "sha256"}}. */
bool store_start_job(Store *store, int64_t id, char **ret_order, double *ret_timeout_s,
                     Error *error);

/* Ends a job with {"state", "error", "result", "samples", "trace", "kept"}, of which only `state`
 * is needed. A job that has ended already stays as it is. */
bool store_finish_job(Store *store, int64_t id, const json_t *outcome, Error *error);

/* Puts back a running job that was interrupted through no fault of its own. */
bool store_requeue_job(Store *store, int64_t id, Error *error);

/* Requeues or fails the jobs that an earlier supervisor left running. */
bool store_recover_jobs(Store *store, Error *error);

/* These leave finished jobs alone; the end of a lease also spares its running one. */
bool store_cancel_job(Store *store, int64_t id, Error *error);
bool store_cancel_suite_jobs(Store *store, int64_t suite, Error *error);
bool store_cancel_lease_jobs(Store *store, const char *lease, const char *reason, Error *error);

/* Cancels a batch of the queued jobs whose lease is gone, and which can therefore never start. */
bool store_cancel_stranded_jobs(Store *store, const char *reason, bool *ret_more, Error *error);

/* The mean duration of a device's share of the latest jobs, or 0 if it has none. */
bool store_typical_duration(Store *store, const char *device, double *ret_ms, Error *error);
