#include "store/jobs/retention.h"

#include <dirent.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json_print.h"
#include "store/sql.h"

#define RETENTION_BATCH 500
#define DAY_MS 86400000.0

DEFINE_CLEANUP(DIR, closedir)

char *store_kept_folder(const Store *store, int64_t job)
{
    return must_format("%s/tensors/%" PRId64, store->folder, job);
}

bool store_drop_unrecorded_tensors(Store *store, int64_t job, Error *error)
{
    int64_t recorded;
    CLEANUP(free) char *path = store_kept_folder(store, job);
    return sql_integer(store, "SELECT 1 FROM kept_tensors WHERE job = ?", VALUES(SQL_INTEGER(job)),
                       &recorded, error) &&
           (recorded || folder_remove(path, error));
}

bool store_open_kept_tensors(Store *store, Error *error)
{
    CLEANUP(free) char *path = must_format("%s/tensors", store->folder);
    if (!folder_create(path, error))
        return false;
    CLEANUP(closedir) DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(error, "cannot read %s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int64_t job = strtoll(entry->d_name, NULL, 10);
        if (job > 0 && !store_drop_unrecorded_tensors(store, job, error))
            return false;
    }
    return true;
}

static int64_t folder_bytes(const char *path)
{
    CLEANUP(closedir) DIR *folder = opendir(path);
    int64_t bytes = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += MAX(status.st_size, status.st_blksize);
    }
    return bytes;
}

bool store_record_kept_tensors(Store *store, int64_t job, const json_t *tensors, Error *error)
{
    if (!json_object_size(tensors))
        return true;
    CLEANUP(free) char *path = store_kept_folder(store, job);
    CLEANUP(free) char *text = json_print(tensors);
    return sql_run(store, "INSERT OR REPLACE INTO kept_tensors VALUES (?, ?, ?)",
                   VALUES(SQL_INTEGER(job), SQL_INTEGER(folder_bytes(path)), SQL_TEXT(text)),
                   error);
}

bool store_kept_tensors(Store *store, int64_t job, json_t **ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT tensors FROM kept_tensors WHERE job = ?",
                          VALUES(SQL_INTEGER(job)));
    *ret = rows_next(&rows) ? row_parse(&rows, 0) : NULL;
    return rows_check(&rows, error);
}

static int64_t integer_member(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Files go before their rows, so that this frees room on a full disk too. */
static bool remove_jobs_data(Store *store, const json_t *jobs, const char *sql, Error *error)
{
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job) {
        CLEANUP(free) char *path = store_kept_folder(store, integer_member(job, "id"));
        if (!folder_remove(path, error))
            return false;
    }
    bool removed = store_begin(store, error);
    json_array_foreach (jobs, index, job)
        removed =
            removed && sql_run(store, sql, VALUES(SQL_INTEGER(integer_member(job, "id"))), error);
    return store_end(store, removed, error);
}

bool store_trim_kept_tensors(Store *store, int64_t max_bytes, int64_t spared, Error *error)
{
    int64_t total;
    if (!sql_integer(store, "SELECT sum(bytes) FROM kept_tensors", NULL, &total, error))
        return false;
    if (total <= max_bytes)
        return true;
    CLEANUP(json_decref) json_t *evicted = NULL;
    return sql_objects(store,
                       "SELECT job AS id FROM (SELECT job,"
                       " sum(bytes) OVER (ORDER BY job = ?1 DESC, job DESC) AS running_total"
                       " FROM kept_tensors) WHERE running_total > ?2 AND job != ?1",
                       VALUES(SQL_INTEGER(spared), SQL_INTEGER(max_bytes)), &evicted, error) &&
           remove_jobs_data(store, evicted, "DELETE FROM kept_tensors WHERE job = ?", error);
}

/* The oldest finished jobs, but none of a suite that is still under way. Age counts from the latest
 * time known about the job, so one that ran while the calendar said 1970 is not lost at once. */
static bool find_expired(Store *store, int64_t excess, int64_t cutoff_ms, json_t *expired,
                         Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT id, max(high_water_at, finished_at) FROM jobs"
                          " WHERE +state NOT IN ('queued', 'running') AND NOT EXISTS"
                          " (SELECT 1 FROM suites WHERE id = suite AND queued + running > 0)"
                          " ORDER BY id LIMIT ?",
                          VALUES(SQL_INTEGER(RETENTION_BATCH)));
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
    if (!json_array_size(expired))
        return true;
    *ret_more = json_array_size(expired) == RETENTION_BATCH;

    /* The latest `seq` may be deleted with its job, and must never be given out again. */
    bool removed =
        store_begin(store, error) &&
        sql_run(store, "INSERT OR REPLACE INTO settings VALUES ('seq', next_seq())", NULL, error) &&
        remove_jobs_data(store, expired, "DELETE FROM jobs WHERE id = ?", error) &&
        sql_run(store, "PRAGMA incremental_vacuum", NULL, error);
    return store_end(store, removed, error);
}
