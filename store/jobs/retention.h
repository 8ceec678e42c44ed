/* What jobs leave behind, and the limits on it: kept tensors, and the results themselves. */
#pragma once

#include "store/store.h"

/* Part of store_open: deletes the folders that no job recorded. */
bool store_open_kept_tensors(Store *store, Error *error);

/* Where a job's tensors go; the caller frees it. */
char *store_kept_folder(const Store *store, int64_t job);

/* `tensors` is {name: {"file", "dtype", "shape", "layout"}}; with none, nothing is recorded. */
bool store_record_kept_tensors(Store *store, int64_t job, const json_t *tensors, Error *error);
bool store_drop_unrecorded_tensors(Store *store, int64_t job, Error *error);

/* Gives NULL if the job kept none, or they have been evicted. */
bool store_kept_tensors(Store *store, int64_t job, json_t **ret, Error *error);

/* Evicts the oldest jobs' tensors until the rest fit. Those of `spared` stay, whatever their size.
 */
bool store_trim_kept_tensors(Store *store, int64_t max_bytes, int64_t spared, Error *error);

/* A limit of 0 is none. */
typedef struct {
    int64_t max_jobs; /* of finished ones */
    double max_days;
} Retention;

/* Deletes a batch of the oldest finished jobs that are past a limit. */
bool store_apply_retention(Store *store, const Retention *retention, bool *ret_more, Error *error);
