/* Suites: runs of jobs that were accepted together. */
#pragma once

#include "store/store.h"

/* Adds an empty suite. Add its jobs within the same store_begin and store_end. */
bool store_add_suite(Store *store, const char *idempotency_key, int64_t *ret_id, Error *error);

/* For a suite that was just added. "" leaves it without a name. */
bool store_name_suite(Store *store, int64_t id, const char *name, Error *error);

/* Gives 0 if no suite has the key. */
bool store_find_suite_by_key(Store *store, const char *idempotency_key, int64_t *ret_id,
                             Error *error);

/* {"id", "uuid", "name", "state", "total", "counts", "first_job_id", "created_at", "finished_at"}.
 * The ids of its jobs are consecutive. */
bool store_suite(Store *store, int64_t id, json_t **ret, Error *error);

/* An array of the same, newest first, from below the id `before`, or with 0 from the top. `state`
 * may be NULL. */
bool store_list_suites(Store *store, const char *state, int64_t before, int limit, json_t **ret,
                       Error *error);

bool store_suite_has_ended(Store *store, int64_t id, bool *ret, Error *error);
bool store_cancel_suite(Store *store, int64_t id, Error *error);
