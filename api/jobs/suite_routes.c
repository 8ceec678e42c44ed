/* Suites. A child expands and checks one, and its jobs are then stored in one transaction. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "api/admission/submission.h"
#include "api/http/reply.h"
#include "api/http/writes.h"
#include "api/jobs/paging.h"
#include "api/routes/tables.h"
#include "base/json_print.h"
#include "store/jobs/suites.h"

DEFINE_CLEANUP(FILE, fclose)

static bool has_ended(Request *request)
{
    bool ended;
    Error ignored;
    return !store_suite_has_ended(request->api->store, request->id, &ended, &ignored) || ended;
}

static bool reply_with_ids(Request *request, int status, Error *error)
{
    CLEANUP(json_decref) json_t *suite = NULL;
    if (!store_suite(request->api->store, request->id, &suite, error))
        return false;
    json_int_t first = json_integer_value(json_object_get(suite, "first_job_id"));
    CLEANUP(buffer_done) Buffer ids = {0};
    buffer_add_text(&ids, "[");
    for (json_int_t i = 0; i < json_integer_value(json_object_get(suite, "total")); i++)
        buffer_format(&ids, "%s%" JSON_INTEGER_FORMAT, i ? "," : "", first + i);
    buffer_add_text(&ids, "]");
    char *document = json_print(suite);
    json_splice(&document, "job_ids", ids.bytes);
    return reply_json_text(request, status, document);
}

static bool reply_suite(Request *request, Error *error)
{
    return reply_with_ids(request, 200, error);
}

static bool reply_submitted(Request *request, Error *error)
{
    if (!reply_with_ids(request, has_ended(request) ? 200 : 202, error))
        return false;
    reply_header(request, "Location", "/v1/suites/%" PRId64, request->id);
    return true;
}

static int64_t total_of(const Submission *submission)
{
    return json_integer_value(json_object_get(submission->answer, "total"));
}

static bool store_admissions(const Request *request, Store *store, const char *path, Error *error)
{
    CLEANUP(fclose) FILE *lines = fopen(path, "re");
    if (!lines)
        return fail_errno(error, "cannot read the suite's jobs");
    CLEANUP(free) char *line = NULL;
    size_t room = 0;
    for (int64_t i = 0, id; i < total_of(request->state); i++) {
        CLEANUP(json_decref)
        json_t *admission = getline(&line, &room, lines) > 0 ? json_loads(line, 0, NULL) : NULL;
        if (!admission)
            return fail(error, ERROR_IO, "cannot read job %" PRId64 " of the suite", i + 1);
        if (!store_admission(store, request->api->options.board_name, admission, NULL, request->id,
                             &id, error))
            return false;
    }
    return true;
}

/* Sets the request's id to that of the first suite with its key, or 0. */
static bool find_earlier(Request *request, const char **ret_key, Error *error)
{
    return idempotency_key(request, ret_key, error) &&
           store_find_suite_by_key(request->api->store, *ret_key, &request->id, error);
}

static bool write_suite(Request *request, Store *store, Error *error)
{
    Submission *submission = request->state;
    CLEANUP(upload_free) Upload *output = TAKE(submission->output);
    bool stored = store_begin(store, error) &&
                  store_add_suite(store, submission->key, &request->id, error) &&
                  store_admissions(request, store, output->path, error);
    return store_end(store, stored, error);
}

static bool announce_submitted(Request *request, Error *error)
{
    api_store_changed(request->api);
    return reply_after_wait(request, has_ended, reply_submitted, error);
}

static bool queue_inspected(Request *request, Error *error)
{
    Submission *submission = submission_of(request);
    if (json_is_true(json_object_get(submission->answer, "dry_run"))) {
        int descriptor = open(submission->output->path, O_RDONLY | O_CLOEXEC);
        return descriptor >= 0 ? reply_file(request, JSON_MEDIA_TYPE, descriptor, error)
                               : fail_errno(error, "cannot read the suite's jobs");
    }
    if (!find_earlier(request, &submission->key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);
    int64_t total = total_of(submission);
    return check_queue_room(request, total, error) &&
           request_write(request, total > MAX_QUICK_JOBS, write_suite, announce_submitted, error);
}

static bool submit_suite(Request *request, Error *error)
{
    const char *key;
    if (!find_earlier(request, &key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);

    Submission *submission = submission_of(request);
    CLEANUP(json_decref) json_t *task = NULL;
    if (!task_for_body(request, "suite", &task, error) ||
        !upload_open(request->api->store, 0, &submission->output, error))
        return false;
    json_object_set_new(task, "output_path", json_string(submission->output->path));
    json_object_set_new(task, "max_jobs",
                        json_integer(request->api->options.limits.max_suite_jobs));
    return submission_inspect(request, task, false, queue_inspected, error);
}

static bool get_suite(Request *request, Error *error)
{
    return reply_after_wait(request, has_ended, reply_suite, error);
}

static bool write_cancel(Request *request, Store *store, Error *error)
{
    return store_cancel_suite(store, request->id, error);
}

static bool announce_cancelled(Request *request, Error *error)
{
    api_store_changed(request->api);
    return reply_suite(request, error);
}

static bool cancel_suite(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *suite = NULL;
    return store_suite(request->api->store, request->id, &suite, error) &&
           request_write(request, json_get_number(suite, "total", 0) > MAX_QUICK_JOBS, write_cancel,
                         announce_cancelled, error);
}

typedef struct {
    Paging paging;
    int state;
} ListQuery;

static const Field LIST_FIELDS[] = {
    {"state", &field_choice, offsetof(ListQuery, state), "Only suites in this state.",
     .choices = JOB_STATE_CHOICES},
    PAGING_FIELDS(ListQuery),
    {0},
};

static bool list_suites(Request *request, Error *error)
{
    const ListQuery *query = request->query;
    int limit = page_size(&query->paging);
    int64_t before;
    json_t *suites;
    if (!read_cursor(&query->paging, &before, error) ||
        !store_list_suites(request->api->store, state_filter(request, query->state), before,
                           limit + 1, &suites, error))
        return false;
    int64_t next = 0;
    if (json_array_remove(suites, limit) == 0)
        next = json_integer_value(json_object_get(json_array_get(suites, limit - 1), "id"));
    return reply_json(request, 200,
                      json_pack("{s:o,s:o}", "suites", suites, "next", cursor_json(next)));
}

const Route SUITE_ROUTES[] = {
    {"POST", "/v1/suites", submit_suite, "submitSuite", "Queue many jobs, all or none",
     QUERY(WaitQuery, WAIT_FIELDS), .body = "SuiteRequest", .idempotent = true,
     .answers = {{200, "The suite, which has ended, or a dry run's jobs.", "SuiteOrDryRun"},
                 {202, "The suite, which is stored and will run.", "Suite"},
                 {429, "The queue is full."}}},
    {"GET", "/v1/suites", list_suites, "listSuites", "List suites, newest first",
     QUERY(ListQuery, LIST_FIELDS), .answers = {{200, "A page of suites.", "SuiteList"}}},
    {"GET", "/v1/suites/{id}", get_suite, "getSuite", "Read a suite, or wait for it",
     QUERY(WaitQuery, WAIT_FIELDS),
     .answers = {{200, "The suite.", "Suite"}, {429, "Too many clients are waiting."}}},
    {"POST", "/v1/suites/{id}/cancel", cancel_suite, "cancelSuite",
     "Cancel a suite's unfinished jobs", .answers = {{200, "The suite.", "Suite"}}},
    {0},
};
