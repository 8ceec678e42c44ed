/* One job: submitting it, reading it and cancelling it. */
#include <inttypes.h>

#include "api/admission/admit.h"
#include "api/admission/submission.h"
#include "api/http/reply.h"
#include "api/jobs/document.h"
#include "api/routes/tables.h"
#include "formats/job/job.h"
#include "store/jobs/queue.h"

/* Checking a graph with more would hold up the other clients, so a child does it. */
#define MAX_QUICK_LAYERS 256

static bool has_ended(Request *request)
{
    JobStatus status;
    Error ignored;
    return !store_job_status(request->api->store, request->id, &status, &ignored) ||
           job_state_is_final(status.state);
}

static bool reply_job(Request *request, Error *error)
{
    char *document;
    return job_document(request->api, request->id, JOB_IN_FULL, &document, NULL, error) &&
           reply_json_text(request, 200, document);
}

static bool reply_submitted(Request *request, Error *error)
{
    char *document;
    JobStatus status;
    if (!job_document(request->api, request->id, JOB_IN_FULL, &document, &status, error))
        return false;
    reply_json_text(request, job_state_is_final(status.state) ? 200 : 202, document);
    reply_header(request, "Location", "/v1/jobs/%" PRId64, request->id);
    return true;
}

/* Sets the request's id to that of the first job with its key, or 0. */
static bool find_earlier(Request *request, const char **ret_key, Error *error)
{
    return idempotency_key(request, ret_key, error) &&
           store_find_job_by_key(request->api->store, *ret_key, &request->id, error);
}

static bool queue_admitted(Request *request, const json_t *admission, Error *error)
{
    const char *key;
    if (!find_earlier(request, &key, error))
        return false;
    if (!request->id) {
        if (!check_queue_room(request, 1, error) ||
            !store_admission(request->api->store, request->api->options.board_name, admission, key,
                             0, &request->id, error))
            return false;
        api_store_changed(request->api);
    }
    return reply_after_wait(request, has_ended, reply_submitted, error);
}

static bool queue_inspected(Request *request, Error *error)
{
    return queue_admitted(request, submission_of(request)->answer, error);
}

static bool submit_through_child(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *task = NULL;
    return task_for_body(request, "job", &task, error) &&
           submission_inspect(request, task, false, queue_inspected, error);
}

static bool submit_small_body(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *body = NULL;
    CLEANUP(job_free) Job *job = NULL;
    if (!request_json(request, &body, error))
        return false;
    if (json_array_size(json_at(body, "graph/layers")) > MAX_QUICK_LAYERS)
        return submit_through_child(request, error);
    if (!job_parse(body, &job, error))
        return blame_request(error);
    CLEANUP(json_decref) json_t *names = job_file_names(job);
    CLEANUP(json_decref) json_t *site = NULL;
    if (!describe_site(request->api, names, &site, error))
        return false;

    if (json_object_size(json_object_get(site, "files"))) {
        CLEANUP(json_decref)
        json_t *task = json_pack("{s:s,s:O,s:O}", "kind", "job", "site", site, "body", body);
        return submission_inspect(request, task, true, queue_inspected, error);
    }
    CLEANUP(json_decref) json_t *admission = NULL;
    return admit_job(body, site, &admission, error) && queue_admitted(request, admission, error);
}

static bool submit_job(Request *request, Error *error)
{
    const char *key;
    if (!find_earlier(request, &key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);
    return request->upload ? submit_through_child(request, error)
                           : submit_small_body(request, error);
}

static bool get_job(Request *request, Error *error)
{
    return reply_after_wait(request, has_ended, reply_job, error);
}

static bool cancel_job(Request *request, Error *error)
{
    Api *api = request->api;
    JobStatus status;
    if (!store_job_status(api->store, request->id, &status, error))
        return false;
    if (status.state == JOB_DONE || status.state == JOB_FAILED)
        return fail(error, ERROR_CONFLICT, "job %" PRId64 " has already ended, as %s", request->id,
                    choice_name(JOB_STATE_CHOICES, status.state));
    if (!store_cancel_job(api->store, request->id, error))
        return false;
    api_store_changed(api);
    return reply_job(request, error);
}

static bool reply_attachment(Request *request, char *text, const char *lack, Error *error)
{
    if (text)
        return reply_json_text(request, 200, text);
    if (!has_ended(request))
        return fail(error, ERROR_CONFLICT, "job %" PRId64 " has not ended yet", request->id);
    return fail(error, ERROR_NOT_FOUND, "job %" PRId64 " has %s", request->id, lack);
}

static bool get_samples(Request *request, Error *error)
{
    char *samples;
    return store_job_samples(request->api->store, request->id, &samples, error) &&
           reply_attachment(request, samples, "no samples: it ended before it was measured", error);
}

static bool get_trace(Request *request, Error *error)
{
    char *trace;
    return store_job_trace(request->api->store, request->id, &trace, error) &&
           reply_attachment(request, trace, "no trace: that takes a run with \"profile\": true",
                            error);
}

const Route JOB_ROUTES[] = {
    {"POST", "/v1/jobs", submit_job, "submitJob", "Queue a job", QUERY(WaitQuery, WAIT_FIELDS),
     .body = "JobRequest", .idempotent = true,
     .answers = {{200, "The job, which has ended.", "Job"},
                 {202, "The job, which is stored and will run.", "Job"},
                 {429, "The queue is full."}}},
    {"GET", "/v1/jobs/{id}", get_job, "getJob", "Read a job, or wait for it",
     QUERY(WaitQuery, WAIT_FIELDS),
     .answers = {{200, "The job.", "Job"}, {429, "Too many clients are waiting."}}},
    {"POST", "/v1/jobs/{id}/cancel", cancel_job, "cancelJob", "Cancel a queued or running job",
     .answers = {{200, "The cancelled job.", "Job"}, {409, "The job is done or has failed."}}},
    {"GET", "/v1/jobs/{id}/samples", get_samples, "getSamples", "Read every measured run",
     .answers = {{200, "The samples, in order.", "Samples"}, {409, "The job has not ended."}}},
    {"GET", "/v1/jobs/{id}/trace", get_trace, "getTrace", "Read a profiled job's trace",
     .answers = {{200, "A trace for Perfetto.", "Trace"}, {409, "The job has not ended."}}},
    {0},
};
