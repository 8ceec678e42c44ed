/* Suites. A child expands and checks one, and its jobs are then stored in one transaction. */
#include <fcntl.h>
#include <inttypes.h>

#include "api/admission/submission.h"
#include "api/http/reply.h"
#include "api/http/writes.h"
#include "api/jobs/paging.h"
#include "api/routes/tables.h"
#include "base/json_print.h"
#include "store/jobs/retention.h"
#include "store/jobs/suites.h"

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

static bool write_suite(Request *request, Store *store, Error *error)
{
    const Submission *submission = request->state;
    int64_t last_job;
    bool stored =
        store_begin(store, error) && store_add_suite(store, submission->key, &request->id, error) &&
        store_name_suite(store, request->id, json_get_string(submission->answer, "name"), error) &&
        store_output(request, store, request->id, &last_job, error);
    return store_end(store, stored, error);
}

static bool announce_submitted(Request *request, Error *error)
{
    request->owes_answer = true;
    api_store_changed(request->api);
    return reply_after_wait(request, has_ended, reply_submitted, error);
}

static bool queue_inspected(Request *request, Error *error)
{
    const Submission *submission = request->state;
    if (json_is_true(json_object_get(submission->answer, "dry_run"))) {
        int descriptor = open(submission->output->path, O_RDONLY | O_CLOEXEC);
        return descriptor >= 0 ? reply_file(request, JSON_MEDIA_TYPE, descriptor, error)
                               : fail_errno(error, "cannot read the suite's jobs");
    }
    if (!find_by_key(request, store_find_suite_by_key, error))
        return false;
    return request->id ? reply_after_wait(request, has_ended, reply_submitted, error)
                       : submission_write(request, write_suite, announce_submitted, error);
}

static bool submit_suite(Request *request, Error *error)
{
    if (!find_by_key(request, store_find_suite_by_key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);

    CLEANUP(json_decref) json_t *task = NULL;
    if (!task_for_body(request, "suite", &task, error) ||
        !submission_add_output(request, task, error))
        return false;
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

static bool delete_batch(Request *request, Error *error)
{
    bool more;
    return store_delete_suite(request->api->store, request->id, &more, error) &&
           continue_deletion(request, more ? delete_batch : NULL);
}

static bool delete_suite(Request *request, Error *error)
{
    bool ended;
    if (!store_suite_has_ended(request->api->store, request->id, &ended, error))
        return false;
    return ended ? delete_batch(request, error)
                 : fail(error, ERROR_CONFLICT, "suite %" PRId64 " has not ended; cancel it first",
                        request->id);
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
     QUERY(WaitQuery, WAIT_FIELDS), .body = "SuiteRequest", .body_kind = LARGE_BODY_FOR_CHILD,
     .idempotent = true,
     .answers = {{200, "The suite, which has ended, or a dry run's jobs.", "SuiteOrDryRun"},
                 {202, "The suite, which is stored and will run.", "Suite"},
                 FILE_HAS_CHANGED,
                 {429, "The queue is full, or the daemon is busy."}}},
    {"GET", "/v1/suites", list_suites, "listSuites", "List suites, newest first",
     QUERY(ListQuery, LIST_FIELDS), .answers = {{200, "A page of suites.", "SuiteList"}}},
    {"GET", "/v1/suites/{id}", get_suite, "getSuite", "Read a suite, or wait for it",
     QUERY(WaitQuery, WAIT_FIELDS),
     .answers = {{200, "The suite.", "Suite"}, {429, "Too many clients are waiting."}}},
    {"DELETE", "/v1/suites/{id}", delete_suite, "deleteSuite", "Delete a suite that has ended",
     .answers = {{204, "It is gone, with its jobs."}, {409, "The suite has not ended."}}},
    {"POST", "/v1/suites/{id}/cancel", cancel_suite, "cancelSuite",
     "Cancel a suite's unfinished jobs", .answers = {{200, "The suite.", "Suite"}}},
    {0},
};
