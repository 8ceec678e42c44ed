#include "store/jobs/retention.h"

#include "base/clock.h"
#include "base/file.h"
#include "store/files/kept_tensors.h"
#include "store/room.h"
#include "store/sql.h"

/* Other clients wait for a batch. Its commit takes a few times as long again. */
#define BATCH_MS 5
#define DAY_MS 86400000.0

#define DELETE_JOB "DELETE FROM jobs WHERE id = ?"
#define HAS_ENDED " +state NOT IN ('queued', 'running')"

typedef struct {
    const json_t *jobs; /* [{"id"}] */
    const char *sql;    /* to run for each */
    json_t *emptied;    /* paths */
} Removal;

/* Files go before their rows, which frees room for the commit. Their folder goes after, so that no
 * row outlives it and comes to mean another database's. */
static bool remove_one(Store *store, Removal *removal, int64_t job, Error *error)
{
    CLEANUP(free) char *folder = NULL;
    if (!store_kept_folder(store, job, &folder, error) || (folder && !folder_empty(folder, error)))
        return false;
    if (folder)
        json_array_append_new(removal->emptied, json_string_nocheck(folder));
    return sql_run(store, removal->sql, VALUES(SQL_INTEGER(job)), error);
}

static bool remove_batch(Store *store, void *context, int limit, bool *ret_more, Error *error)
{
    Removal *removal = context;
    json_array_clear(removal->emptied);
    /* The latest `seq` may be deleted with its job, and must never be given out again. */
    if (!sql_run(store, "INSERT OR REPLACE INTO settings VALUES ('seq', next_seq())", NULL, error))
        return false;
    double deadline_ms = monotonic_ms() + BATCH_MS;
    size_t count = json_array_size(removal->jobs), done = 0;
    while (done < MIN(count, (size_t)limit) && (!done || monotonic_ms() < deadline_ms)) {
        const json_t *id = json_object_get(json_array_get(removal->jobs, done++), "id");
        if (!remove_one(store, removal, json_integer_value(id), error))
            return false;
    }
    *ret_more = done < count || count == MAX_DELETION_BATCH;
    return true;
}

static bool remove_jobs(Store *store, const json_t *jobs, const char *sql, bool *ret_more,
                        Error *error)
{
    *ret_more = false;
    if (!json_array_size(jobs) && !store->has_free_pages)
        return true;
    CLEANUP(json_decref) json_t *emptied = json_array();
    if (!store_free_room(store, remove_batch, &(Removal){jobs, sql, emptied}, ret_more, error))
        return false;
    for (size_t i = 0; i < json_array_size(emptied); i++)
        rmdir(json_string_value(json_array_get(emptied, i)));
    return true;
}

static bool delete_selected(Store *store, const char *select, int64_t id, bool *ret_more,
                            Error *error)
{
    CLEANUP(json_decref) json_t *jobs = NULL;
    return sql_objects(store, select, VALUES(SQL_INTEGER(id), SQL_INTEGER(MAX_DELETION_BATCH)),
                       &jobs, error) &&
           remove_jobs(store, jobs, DELETE_JOB, ret_more, error);
}

bool store_delete_job(Store *store, int64_t id, bool *ret_more, Error *error)
{
    return delete_selected(store, "SELECT id FROM jobs WHERE id = ? AND" HAS_ENDED " LIMIT ?", id,
                           ret_more, error);
}

bool store_delete_suite(Store *store, int64_t id, bool *ret_more, Error *error)
{
    return delete_selected(store, "SELECT id FROM jobs WHERE suite = ? AND" HAS_ENDED " LIMIT ?",
                           id, ret_more, error);
}

bool store_trim_kept_tensors(Store *store, int64_t max_bytes, int64_t spared, bool *ret_more,
                             Error *error)
{
    int64_t total;
    *ret_more = false;
    if (!sql_integer(store, "SELECT sum(bytes) FROM kept_tensors", NULL, &total, error))
        return false;
    if (total <= max_bytes)
        return true;
    CLEANUP(json_decref) json_t *evicted = NULL;
    return sql_objects(
               store,
               "SELECT job AS id FROM (SELECT job,"
               " sum(bytes) OVER (ORDER BY job = ?1 DESC, job DESC) AS running_total"
               " FROM kept_tensors) WHERE running_total > ?2 AND job != ?1"
               " ORDER BY job LIMIT ?3",
               VALUES(SQL_INTEGER(spared), SQL_INTEGER(max_bytes), SQL_INTEGER(MAX_DELETION_BATCH)),
               &evicted, error) &&
           remove_jobs(store, evicted, "DELETE FROM kept_tensors WHERE job = ?", ret_more, error);
}

/* The oldest finished jobs, but none of a suite that is still under way. Age counts from the latest
 * time known about the job, so one that ran while the calendar said 1970 is not lost at once. */
static bool find_expired(Store *store, int64_t excess, int64_t cutoff_ms, json_t *expired,
                         Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT id, max(high_water_at, finished_at) FROM jobs"
                          " WHERE" HAS_ENDED " AND NOT EXISTS"
                          " (SELECT 1 FROM suites WHERE id = suite AND queued + running > 0)"
                          " ORDER BY id LIMIT ?",
                          VALUES(SQL_INTEGER(MAX_DELETION_BATCH)));
    while (rows_next(&rows) && (excess-- > 0 || row_integer(&rows, 1) < cutoff_ms))
        json_array_append_new(expired, json_pack("{s:I}", "id", (json_int_t)row_integer(&rows, 0)));
    return rows_check(&rows, error);
}

bool store_apply_retention(Store *store, const Retention *retention, bool *ret_more, Error *error)
{
    *ret_more = false;
    if (!retention->max_jobs && retention->max_days <= 0)
        return true;
    int64_t finished;
    if (!sql_integer(store,
                     "SELECT (SELECT total(jobs) FROM job_counts"
                     "  WHERE state NOT IN ('queued', 'running'))"
                     " - (SELECT total(done + failed + cancelled) FROM suites"
                     "  WHERE queued + running > 0)",
                     NULL, &finished, error))
        return false;
    int64_t excess = retention->max_jobs ? finished - retention->max_jobs : 0;
    int64_t cutoff_ms =
        retention->max_days > 0 ? calendar_ms() - (int64_t)(retention->max_days * DAY_MS) : 0;
    CLEANUP(json_decref) json_t *expired = json_array();
    if ((excess > 0 || cutoff_ms > 0) && !find_expired(store, excess, cutoff_ms, expired, error))
        return false;
    return remove_jobs(store, expired, DELETE_JOB, ret_more, error);
}
