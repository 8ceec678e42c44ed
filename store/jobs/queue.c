#include "store/jobs/queue.h"

#include <string.h>

#include "base/clock.h"
#include "base/json_print.h"
#include "store/files/files.h"
#include "store/files/kept_tensors.h"
#include "store/schema.h"
#include "store/sql.h"

#define STRANDED_BATCH 200

bool store_queue_head(Store *store, const char *device, const char *lease, QueueHead *ret,
                      Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT id, priority, (SELECT min(id) FROM jobs INDEXED BY queue_by_age"
                          "  WHERE state = 'queued' AND device = ?1 AND lease IS ?2)"
                          " FROM jobs INDEXED BY queue_by_priority"
                          " WHERE state = 'queued' AND device = ?1 AND lease IS ?2"
                          " ORDER BY priority DESC, id LIMIT 1",
                          VALUES(SQL_TEXT(device), SQL_TEXT(lease)));
    *ret = (QueueHead){0};
    if (rows_next(&rows))
        *ret = (QueueHead){.most_urgent = row_integer(&rows, 0),
                           .priority = (int32_t)row_integer(&rows, 1),
                           .oldest = row_integer(&rows, 2)};
    return rows_check(&rows, error);
}

static bool read_order(Store *store, int64_t id, char **ret, double *ret_timeout_s, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT timeout_s, files, " WHOLE_REQUEST
                          " FROM jobs JOIN job_documents ON job = id WHERE id = ?",
                          VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "job", id, error))
        return false;
    *ret_timeout_s = sqlite3_column_double(rows.statement, 0);
    CLEANUP(json_decref) json_t *hashes = row_parse(&rows, 1);
    json_t *upload_order = NULL;
    if (json_object_size(hashes) > 1 &&
        !store_upload_order(store, row_text(&rows, 1), &upload_order, error))
        return false;
    CLEANUP(free) char *keep_dir = store_new_tensors_folder(store, id);
    CLEANUP(json_decref)
    json_t *order = json_pack("{s:I,s:o,s:o*,s:o}", "id", (json_int_t)id, "files",
                              store_locate_files(store, hashes), "upload_order", upload_order,
                              "keep_dir", json_text(keep_dir));
    *ret = json_print(order);
    json_splice(ret, "request", row_text(&rows, 2));
    return true;
}

bool store_start_job(Store *store, int64_t id, char **ret_order, double *ret_timeout_s,
                     Error *error)
{
    CLEANUP(free) char *order = NULL;
    bool started = store_begin(store, error) &&
                   sql_run(store,
                           "UPDATE jobs SET state = 'running', seq = next_seq(),"
                           " attempts = attempts + 1, started_at = ? WHERE id = ?",
                           VALUES(SQL_INTEGER(calendar_ms()), SQL_INTEGER(id)), error) &&
                   read_order(store, id, &order, ret_timeout_s, error);
    if (!store_end(store, started, error))
        return false;
    *ret_order = TAKE(order);
    return true;
}

static char *print_member(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : json_print(value);
}

static bool write_outcome(Store *store, int64_t id, const json_t *outcome, Error *error)
{
    json_t *whole = json_object_get(outcome, "result");
    CLEANUP(json_decref) json_t *summary = json_is_object(whole) ? json_copy(whole) : NULL;
    /* The layers are spliced back in behind another member. */
    CLEANUP(free) char *layers = json_object_size(whole) > 1 ? print_member(whole, "layers") : NULL;
    if (layers)
        json_object_del(summary, "layers");
    CLEANUP(free) char *result = json_print(summary);
    CLEANUP(free) char *problem = print_member(outcome, "error");
    CLEANUP(free) char *samples = print_member(outcome, "samples");
    CLEANUP(free) char *trace = print_member(outcome, "trace");
    return sql_run(store,
                   "UPDATE jobs SET state = ?, seq = next_seq(), finished_at = ?,"
                   " workload = coalesce(?, workload) WHERE id = ?",
                   VALUES(SQL_TEXT(json_get_string(outcome, "state")), SQL_INTEGER(calendar_ms()),
                          SQL_TEXT(json_string_value(json_object_get(whole, "workload"))),
                          SQL_INTEGER(id)),
                   error) &&
           sql_run(store,
                   "UPDATE job_documents SET error = ?, result = ?, layers = ?, samples = ?,"
                   " trace = ? WHERE job = ?",
                   VALUES(SQL_TEXT(problem), SQL_TEXT(result), SQL_TEXT(layers), SQL_TEXT(samples),
                          SQL_TEXT(trace), SQL_INTEGER(id)),
                   error) &&
           store_record_kept_tensors(store, id, json_object_get(outcome, "kept"), error);
}

bool store_finish_job(Store *store, int64_t id, const json_t *outcome, Error *error)
{
    int64_t is_open;
    if (!sql_integer(store, "SELECT state IN ('queued', 'running') FROM jobs WHERE id = ?",
                     VALUES(SQL_INTEGER(id)), &is_open, error))
        return false;
    if (is_open &&
        !store_end(store, store_begin(store, error) && write_outcome(store, id, outcome, error),
                   error))
        return false;
    return store_settle_kept_tensors(store, id, error);
}

/* Runs one statement that uses next_seq(). */
static bool change_jobs(Store *store, const char *sql, const SqlValue *values, Error *error)
{
    return store_end(store, store_begin(store, error) && sql_run(store, sql, values, error), error);
}

bool store_requeue_job(Store *store, int64_t id, Error *error)
{
    return change_jobs(store,
                       "UPDATE jobs SET state = 'queued', seq = next_seq(), started_at = NULL,"
                       " attempts = attempts - 1 WHERE id = ? AND state = 'running'",
                       VALUES(SQL_INTEGER(id)), error) &&
           store_settle_kept_tensors(store, id, error);
}

/* Ends the jobs that meet `condition`, which may use ?2 for `subject`. */
static bool end_jobs(Store *store, const char *condition, SqlValue subject, JobState state,
                     const char *title, const char *detail, Error *error)
{
    CLEANUP(json_decref) json_t *problem = json_pack("{s:s,s:s}", "title", title, "detail", detail);
    CLEANUP(free) char *text = json_print(problem);
    CLEANUP(free)
    char *explain = must_format(
        "UPDATE job_documents SET error = ?1 WHERE job IN (SELECT id FROM jobs WHERE %s)",
        condition);
    CLEANUP(free)
    char *end =
        must_format("UPDATE jobs SET state = '%s', seq = next_seq(), finished_at = ?1 WHERE %s",
                    choice_name(JOB_STATE_CHOICES, state), condition);
    bool ended = store_begin(store, error) &&
                 sql_run(store, explain, VALUES(SQL_TEXT(text), subject), error) &&
                 sql_run(store, end, VALUES(SQL_INTEGER(calendar_ms()), subject), error);
    return store_end(store, ended, error);
}

static bool cancel_jobs(Store *store, const char *condition, SqlValue subject, const char *reason,
                        Error *error)
{
    return end_jobs(store, condition, subject, JOB_CANCELLED, error_title(ERROR_CANCELLED), reason,
                    error);
}

bool store_recover_jobs(Store *store, Error *error)
{
    return end_jobs(store, "state = 'running' AND attempts >= ?2", SQL_INTEGER(MAX_ATTEMPTS),
                    JOB_FAILED, "Interrupted",
                    "the daemon or the board went down twice while this job was running, so it is "
                    "not tried again",
                    error) &&
           change_jobs(store,
                       "UPDATE jobs SET state = 'queued', seq = next_seq(), started_at = NULL"
                       " WHERE state = 'running'",
                       NULL, error);
}

bool store_cancel_job(Store *store, int64_t id, Error *error)
{
    return cancel_jobs(store, "id = ?2 AND state IN ('queued', 'running')", SQL_INTEGER(id),
                       "the job was cancelled", error);
}

bool store_cancel_suite_jobs(Store *store, int64_t suite, Error *error)
{
    return cancel_jobs(store, "suite = ?2 AND +state IN ('queued', 'running')", SQL_INTEGER(suite),
                       "its suite was cancelled", error);
}

bool store_cancel_lease_jobs(Store *store, const char *lease, const char *reason, Error *error)
{
    return cancel_jobs(store, "state = 'queued' AND lease = ?2", SQL_TEXT(lease), reason, error);
}

bool store_cancel_stranded_jobs(Store *store, const char *reason, bool *ret_more, Error *error)
{
    int64_t before = store_seq(store);
    if (!cancel_jobs(store,
                     "id IN (SELECT id FROM jobs INDEXED BY queue_by_age WHERE state = 'queued'"
                     " AND device IN (SELECT device FROM job_counts) AND lease > ''"
                     " AND lease NOT IN (SELECT id FROM leases) LIMIT ?2)",
                     SQL_INTEGER(STRANDED_BATCH), reason, error))
        return false;
    *ret_more = store_seq(store) - before == STRANDED_BATCH;
    return true;
}

bool store_typical_duration(Store *store, const char *device, double *ret_ms, Error *error)
{
    /* A job during which the calendar jumped has a duration that is out of its range. */
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT avg(duration) FROM (SELECT finished_at - started_at AS duration,"
                          " timeout_s, device FROM jobs INDEXED BY jobs_by_state"
                          " WHERE state = 'done' ORDER BY id DESC LIMIT 100)"
                          " WHERE device = ? AND duration BETWEEN 0 AND 1000 * timeout_s",
                          VALUES(SQL_TEXT(device)));
    *ret_ms = rows_next(&rows) ? sqlite3_column_double(rows.statement, 0) : 0;
    return rows_check(&rows, error);
}
