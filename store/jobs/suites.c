#include "store/jobs/suites.h"

#include "base/clock.h"
#include "store/jobs/queue.h"
#include "store/search/schema.h"
#include "store/sql.h"

#define SELECT_SUITES                                                                              \
    "SELECT id, uuid, (SELECT name FROM suite_names WHERE suite = suites.id) AS "                  \
    "name, " SUITE_STATE " AS state,"                                                              \
    " total, first_job AS first_job_id, created_at,"                                               \
    " iif(queued + running = 0, finished_at, NULL) AS finished_at,"                                \
    " queued, running, done, failed, cancelled FROM suites"

#define PAGE " id < ?1 ORDER BY id DESC LIMIT ?3"

static json_t *suite_of_row(const Rows *rows)
{
    json_t *suite = row_object(rows);
    json_t *counts = json_object();
    for (JobState state = JOB_QUEUED; state <= JOB_CANCELLED; state++) {
        const char *name = choice_name(JOB_STATE_CHOICES, state);
        json_object_set(counts, name, json_object_get(suite, name));
        json_object_del(suite, name);
    }
    json_object_set_new(suite, "counts", counts);
    return suite;
}

bool store_add_suite(Store *store, const char *idempotency_key, int64_t *ret_id, Error *error)
{
    Uuid uuid = uuid_random();
    if (!sql_run(store, "INSERT INTO suites (uuid, idempotency_key, created_at) VALUES (?, ?, ?)",
                 VALUES(SQL_TEXT(uuid.text), SQL_TEXT(idempotency_key), SQL_INTEGER(calendar_ms())),
                 error))
        return false;
    *ret_id = sqlite3_last_insert_rowid(store->database);
    return true;
}

bool store_name_suite(Store *store, int64_t id, const char *name, Error *error)
{
    return !*name || sql_run(store, "INSERT INTO suite_names VALUES (?, ?)",
                             VALUES(SQL_INTEGER(id), SQL_TEXT(name)), error);
}

bool store_find_suite_by_key(Store *store, const char *idempotency_key, int64_t *ret_id,
                             Error *error)
{
    return sql_integer(store, "SELECT id FROM suites WHERE idempotency_key = ?",
                       VALUES(SQL_TEXT(idempotency_key)), ret_id, error);
}

bool store_suite(Store *store, int64_t id, json_t **ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, SELECT_SUITES " WHERE id = ?", VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "suite", id, error))
        return false;
    *ret = suite_of_row(&rows);
    return true;
}

bool store_list_suites(Store *store, const char *state, int64_t before, int limit, json_t **ret,
                       Error *error)
{
    CLEANUP(json_decref) json_t *suites = json_array();
    CLEANUP(rows_done)
    Rows rows = sql_query(
        store,
        state ? SELECT_SUITES " INDEXED BY suites_by_state WHERE " SUITE_STATE " = ?2 AND" PAGE
              : SELECT_SUITES " WHERE" PAGE,
        VALUES(SQL_INTEGER(before ? before : INT64_MAX), SQL_TEXT(state), SQL_INTEGER(limit)));
    while (rows_next(&rows))
        json_array_append_new(suites, suite_of_row(&rows));
    if (!rows_check(&rows, error))
        return false;
    *ret = TAKE(suites);
    return true;
}

bool store_suite_has_ended(Store *store, int64_t id, bool *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT queued + running = 0 FROM suites WHERE id = ?",
                          VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "suite", id, error))
        return false;
    *ret = row_integer(&rows, 0);
    return true;
}

bool store_cancel_suite(Store *store, int64_t id, Error *error)
{
    bool cancelled =
        store_begin(store, error) &&
        sql_run(store, "UPDATE suites SET cancel_requested = 1 WHERE id = ? AND queued + running",
                VALUES(SQL_INTEGER(id)), error) &&
        store_cancel_suite_jobs(store, id, error);
    return store_end(store, cancelled, error);
}
