/* Deletes finished jobs and what they left behind, on request or past a limit. Each function does a
 * short batch, works on a full disk, and is to be called again for as long as it sets `ret_more`.
 */
#pragma once

#include "store/store.h"

/* These leave unfinished jobs alone. A suite goes with its last job. */
bool store_delete_job(Store *store, int64_t id, bool *ret_more, Error *error);
bool store_delete_suite(Store *store, int64_t id, bool *ret_more, Error *error);

/* Evicts the oldest jobs' tensors until the rest fit. Those of `spared` stay, whatever their size.
 */
bool store_trim_kept_tensors(Store *store, int64_t max_bytes, int64_t spared, bool *ret_more,
                             Error *error);

/* A limit of 0 is none. */
typedef struct {
    int64_t max_jobs; /* of finished ones */
    double max_days;
} Retention;

/* Deletes the oldest finished jobs that are past a limit. */
bool store_apply_retention(Store *store, const Retention *retention, bool *ret_more, Error *error);
