#include "store/hub/intake.h"

#include "base/clock.h"
#include "base/json_print.h"
#include "store/sql.h"

/* No UTF-8 text has the byte 0xff. */
#define WHERE_KEY_STARTS " FROM jobs WHERE dedup_key >= ?1 AND dedup_key < ?1 || x'ff'"

bool store_has_result(Store *store, const char *uuid, const char *task_key, bool *ret, Error *error)
{
    int64_t found;
    if (!sql_integer(store,
                     "SELECT EXISTS (SELECT 1 FROM jobs WHERE uuid = ?)"
                     " OR EXISTS (SELECT 1 FROM jobs WHERE dedup_key = ?)",
                     VALUES(SQL_TEXT(uuid), SQL_TEXT(task_key)), &found, error))
        return false;
    *ret = found;
    return true;
}

/* With the time of arrival in `high_water_at`, retention counts a late result's age from now. */
static bool insert_job(Store *store, const ForeignJob *foreign, Error *error)
{
    const NewJob *job = &foreign->job;
    return sql_run(
        store,
        "INSERT INTO jobs (created_at, high_water_at, seq, started_at, finished_at, state, uuid,"
        " dedup_key, idempotency_key, attempts, board, device, op, model, workload)"
        " VALUES (?1, max(?1, ?2, coalesce((SELECT max(high_water_at) FROM jobs), 0)), next_seq(),"
        " ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        VALUES(SQL_INTEGER(foreign->created_ms), SQL_INTEGER(calendar_ms()),
               SQL_ID(foreign->started_ms), SQL_INTEGER(foreign->finished_ms),
               SQL_TEXT(choice_name(JOB_STATE_CHOICES, (int)foreign->state)),
               SQL_TEXT(foreign->uuid), SQL_TEXT(foreign->task_key), SQL_TEXT(job->idempotency_key),
               SQL_INTEGER(foreign->attempts), SQL_TEXT(job->board), SQL_TEXT(job->device),
               SQL_TEXT(job->op), SQL_TEXT(job->model), SQL_TEXT(job->workload)),
        error);
}

bool store_add_result(Store *store, const ForeignJob *foreign, Error *error)
{
    const NewJob *job = &foreign->job;
    if (!insert_job(store, foreign, error))
        return false;
    int64_t id = sqlite3_last_insert_rowid(store->database);
    CLEANUP(free) char *files = json_print(job->files);
    CLEANUP(free) char *tags = json_print(job->tags);
    return sql_run(store,
                   "INSERT INTO job_documents (job, short_request, native, files, error,"
                   " result, layers, samples) VALUES (?, ?, ?, coalesce(?, '{}'), ?, ?, ?, ?)",
                   VALUES(SQL_INTEGER(id), SQL_TEXT(job->short_request), SQL_TEXT(job->native),
                          SQL_TEXT(files), SQL_TEXT(foreign->error), SQL_TEXT(foreign->result),
                          SQL_TEXT(foreign->layers), SQL_TEXT(foreign->samples)),
                   error) &&
           store_add_request(store, id, job->request, error) &&
           sql_run(store, "INSERT OR IGNORE INTO job_tags SELECT value, ? FROM json_each(?)",
                   VALUES(SQL_INTEGER(id), SQL_TEXT(tags)), error) &&
           (!foreign->cell || store_put_cell(store, foreign->cell, id, error));
}

bool store_task_keys(Store *store, const char *prefix, int64_t limit, json_t **ret, Error *error)
{
    int64_t count;
    if (!sql_integer(store, "SELECT count(*)" WHERE_KEY_STARTS, VALUES(SQL_TEXT(prefix)), &count,
                     error))
        return false;
    CLEANUP(json_decref) json_t *keys = json_array();
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT dedup_key" WHERE_KEY_STARTS " ORDER BY 1 LIMIT ?2",
                          VALUES(SQL_TEXT(prefix), SQL_INTEGER(limit)));
    while (rows_next(&rows))
        json_array_append_new(keys, json_text(row_text(&rows, 0)));
    if (!rows_check(&rows, error))
        return false;
    *ret = json_pack("{s:I,s:O}", "count", (json_int_t)count, "keys", keys);
    return true;
}

bool store_set_source(Store *store, const char *board, const char *database, int64_t seq,
                      Error *error)
{
    return sql_run(
        store, "INSERT OR REPLACE INTO hub_sources VALUES (?, ?, ?, ?)",
        VALUES(SQL_TEXT(board), SQL_TEXT(database), SQL_INTEGER(seq), SQL_INTEGER(calendar_ms())),
        error);
}

bool store_list_sources(Store *store, const char *board, json_t **ret, Error *error)
{
    return board ? sql_objects(store, "SELECT * FROM hub_sources WHERE board = ?",
                               VALUES(SQL_TEXT(board)), ret, error)
                 : sql_objects(store, "SELECT * FROM hub_sources", NULL, ret, error);
}
