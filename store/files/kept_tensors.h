/* The tensors of jobs with "keep". A worker writes them to tensors/ID.new, which becomes tensors/ID
 * once the job's end is stored. If another database's job has that name, it is tensors/ID-UUID. */
#pragma once

#include "store/store.h"

/* Part of store_open. */
bool store_open_kept_tensors(Store *store, Error *error);

/* Where a running job's tensors go; the caller frees it. */
char *store_new_tensors_folder(const Store *store, int64_t job);

/* `tensors` is {name: {"file", "dtype", "shape", "layout"}}; with none, nothing is recorded. */
bool store_record_kept_tensors(Store *store, int64_t job, const json_t *tensors, Error *error);

/* After a run: moves its tensors into place if they were recorded, and else deletes them. */
bool store_settle_kept_tensors(Store *store, int64_t job, Error *error);

/* Both give NULL if the job kept none, or they have been evicted. */
bool store_kept_tensors(Store *store, int64_t job, json_t **ret, Error *error);
bool store_kept_folder(Store *store, int64_t job, char **ret, Error *error);
