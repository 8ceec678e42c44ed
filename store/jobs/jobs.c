#include "store/jobs/jobs.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_parse.h"
#include "base/json_print.h"
#include "store/schema.h"
#include "store/sql.h"

const Choice JOB_STATE_CHOICES[] = {
    {"queued", JOB_QUEUED},
    {"running", JOB_RUNNING},
    {"done", JOB_DONE},
    {"failed", JOB_FAILED},
    {"cancelled", JOB_CANCELLED},
    {"canceled", JOB_CANCELLED},
    {0},
};

#define SELECT_DOCUMENT(request, result)                                                           \
    "SELECT id, uuid, seq, state, board, device, workload, suite, attempts, created_at,"           \
    " started_at, finished_at, idempotency_key, " request                                          \
    " AS \"@request\", native AS \"@native\","                                                     \
    " files AS \"@files\", error AS \"@error\", " result " AS \"@result\""                         \
    " FROM jobs JOIN job_documents ON job = id WHERE id = ?"

#define WITH_LAYERS(result)                                                                        \
    "coalesce(substr(" result ", 1, length(" result                                                \
    ") - 1) || ',\"layers\":' || layers || '}', " result ")"
#define REQUEST_OUTLINE                                                                            \
    "json_remove(short_request, '$.graph', '$.tensors', '$.versus', '$.accuracy')"
#define RESULT_OUTLINE                                                                             \
    "json_remove(result, '$.versus.request', '$.versus.result', '$.versus.layers',"                \
    " '$.accuracy.layers')"

static const char *const DOCUMENT_QUERIES[] = {
    [JOB_OUTLINE] = SELECT_DOCUMENT(REQUEST_OUTLINE, RESULT_OUTLINE),
    [JOB_PROFILE] = SELECT_DOCUMENT(REQUEST_OUTLINE, WITH_LAYERS(RESULT_OUTLINE)),
    [JOB_SUMMARY] = SELECT_DOCUMENT("short_request", "result"),
    [JOB_IN_FULL] = SELECT_DOCUMENT(WHOLE_REQUEST, WITH_LAYERS("result")),
};

static bool add_tags_and_pins(Store *store, const NewJob *job, int64_t id, Error *error)
{
    size_t index;
    const char *name;
    json_t *value;
    json_array_foreach (job->tags, index, value)
        if (!sql_run(store, "INSERT OR IGNORE INTO job_tags VALUES (?, ?)",
                     VALUES(SQL_TEXT(json_string_value(value)), SQL_INTEGER(id)), error))
            return false;
    json_object_foreach ((json_t *)job->files, name, value)
        if (!sql_run(store, "INSERT OR IGNORE INTO pins VALUES (?, ?)",
                     VALUES(SQL_INTEGER(id), SQL_TEXT(json_string_value(value))), error))
            return false;
    return true;
}

bool store_add_request(Store *store, int64_t id, const char *request, Error *error)
{
    return !request || sql_run(store, "INSERT INTO job_requests VALUES (?, ?)",
                               VALUES(SQL_INTEGER(id), SQL_TEXT(request)), error);
}

static bool insert_job(Store *store, const NewJob *job, int64_t *ret_id, Error *error)
{
    Uuid uuid = uuid_random();
    if (!sql_run(store,
                 "INSERT INTO jobs (created_at, high_water_at, seq, state, uuid, board, device, op,"
                 " model, workload, suite, priority, lease, timeout_s, idempotency_key)"
                 " VALUES (?1, max(?1, coalesce((SELECT max(high_water_at) FROM jobs), 0)),"
                 " next_seq(), 'queued', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 VALUES(SQL_INTEGER(calendar_ms()), SQL_TEXT(uuid.text), SQL_TEXT(job->board),
                        SQL_TEXT(job->device), SQL_TEXT(job->op), SQL_TEXT(job->model),
                        SQL_TEXT(job->workload), SQL_ID(job->suite), SQL_INTEGER(job->priority),
                        SQL_TEXT(job->lease), SQL_REAL(job->timeout_s),
                        SQL_TEXT(job->idempotency_key)),
                 error))
        return false;
    *ret_id = sqlite3_last_insert_rowid(store->database);
    CLEANUP(free) char *files = json_print(job->files);
    return sql_run(store,
                   "INSERT INTO job_documents (job, short_request, native, files)"
                   " VALUES (?, ?, ?, coalesce(?, '{}'))",
                   VALUES(SQL_INTEGER(*ret_id), SQL_TEXT(job->short_request), SQL_TEXT(job->native),
                          SQL_TEXT(files)),
                   error) &&
           store_add_request(store, *ret_id, job->request, error) &&
           add_tags_and_pins(store, job, *ret_id, error);
}

bool store_add_job(Store *store, const NewJob *job, int64_t *ret_id, Error *error)
{
    bool added = store_begin(store, error) && insert_job(store, job, ret_id, error);
    return store_end(store, added, error);
}

bool store_find_job_by_key(Store *store, const char *idempotency_key, int64_t *ret_id, Error *error)
{
    return sql_integer(store, "SELECT id FROM jobs WHERE idempotency_key = ?",
                       VALUES(SQL_TEXT(idempotency_key)), ret_id, error);
}

bool store_job_status(Store *store, int64_t id, JobStatus *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT seq, state, device, lease FROM jobs WHERE id = ?",
                          VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "job", id, error))
        return false;
    CLEANUP(json_decref) json_t *name = json_text(row_text(&rows, 1));
    int state;
    if (!read_choice(name, JOB_STATE_CHOICES, &state, error))
        return false;
    *ret = (JobStatus){.id = id, .seq = row_integer(&rows, 0), .state = state};
    snprintf(ret->device, sizeof ret->device, "%s", row_text(&rows, 2));
    snprintf(ret->lease.text, sizeof ret->lease.text, "%s", row_text(&rows, 3) ?: "");
    return true;
}

bool store_job_document(Store *store, int64_t id, JobDetail detail, char **ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, DOCUMENT_QUERIES[detail], VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "job", id, error))
        return false;
    *ret = row_document(&rows);
    return true;
}

bool store_job_json(Store *store, int64_t id, JobDetail detail, json_t **ret, Error *error)
{
    CLEANUP(free) char *document = NULL;
    if (!store_job_document(store, id, detail, &document, error))
        return false;
    if (json_parse(document, strlen(document), 0, ret, NULL, error))
        return true;
    return error->kind == ERROR_SYNTAX
               ? fail(error, ERROR_IO, "the stored job %" PRId64 " is corrupt", id)
               : false;
}

uint64_t store_job_bulk(Store *store, int64_t id)
{
    static const char *const COLUMNS[][2] = {
        {"job_requests", "request"}, {"job_documents", "request"}, {"job_documents", "layers"}};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++) {
        sqlite3_blob *text;
        sqlite3_blob_open(store->database, "main", COLUMNS[i][0], COLUMNS[i][1], id, 0, &text);
        bytes += sqlite3_blob_bytes(text);
        sqlite3_blob_close(text);
    }
    return bytes;
}

static bool read_attachment(Store *store, const char *sql, int64_t id, char **ret, Error *error)
{
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, VALUES(SQL_INTEGER(id)));
    if (!rows_require(&rows, "job", id, error))
        return false;
    const char *text = row_text(&rows, 0);
    *ret = text ? must_strdup(text) : NULL;
    return true;
}

bool store_job_samples(Store *store, int64_t id, char **ret, Error *error)
{
    return read_attachment(store, "SELECT samples FROM job_documents WHERE job = ?", id, ret,
                           error);
}

bool store_job_trace(Store *store, int64_t id, char **ret, Error *error)
{
    return read_attachment(store, "SELECT trace FROM job_documents WHERE job = ?", id, ret, error);
}

bool store_count_jobs(Store *store, const char *device, JobState state, int64_t *ret, Error *error)
{
    return sql_integer(
        store, "SELECT sum(jobs) FROM job_counts WHERE device = coalesce(?, device) AND state = ?",
        VALUES(SQL_TEXT(device), SQL_TEXT(choice_name(JOB_STATE_CHOICES, state))), ret, error);
}
