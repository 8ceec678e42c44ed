/* Results that other daemons hand in, and how far each of them has come. */
#pragma once

#include "store/hub/cells.h"
#include "store/jobs/jobs.h"

/* A job that ended elsewhere, already checked. Of `job`, the queue's members are not used. */
typedef struct {
    NewJob job;
    const char *uuid;
    const char *task_key; /* or NULL */
    JobState state;
    int32_t attempts;
    int64_t created_ms, started_ms, finished_ms;   /* `started_ms` may be 0 */
    const char *error, *result, *layers, *samples; /* JSON text, or NULL */
    const Cell *cell;                              /* NULL if the fleet view has no use for it */
} ForeignJob;

/* Whether a job with this uuid, or with this task key, is stored. */
bool store_has_result(Store *store, const char *uuid, const char *task_key, bool *ret,
                      Error *error);

/* Only inside a transaction. */
bool store_add_result(Store *store, const ForeignJob *foreign, Error *error);

/* {"count", "keys"} of the task keys that start with `prefix`, with at most `limit` listed. */
bool store_task_keys(Store *store, const char *prefix, int64_t limit, json_t **ret, Error *error);

/* Everything up to `seq` of that board's database has been handed in. */
bool store_set_source(Store *store, const char *board, const char *database, int64_t seq,
                      Error *error);

/* An array of {"board", "database", "seq", "synced_at"}, of one board or with NULL of all. */
bool store_list_sources(Store *store, const char *board, json_t **ret, Error *error);
