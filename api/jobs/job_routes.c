/* One job: submitting it, reading it, cancelling it and deleting it. */
#include <inttypes.h>
#include <string.h>

#include "api/admission/admit.h"
#include "api/admission/submission.h"
#include "api/http/budget.h"
#include "api/http/reply.h"
#include "api/jobs/document.h"
#include "api/routes/devices.h"
#include "api/routes/tables.h"
#include "base/text.h"
#include "formats/job/job.h"
#include "store/jobs/queue.h"
#include "store/jobs/retention.h"
#include "store/tuning.h"

/* Checking a graph with more would hold up the other clients, so a child does it. */
#define MAX_QUICK_LAYERS 256

static bool has_ended(Request *request)
{
    JobStatus status;
    Error ignored;
    return !store_job_status(request->api->store, request->id, &status, &ignored) ||
           job_state_is_final(status.state);
}

/* The budget is asked first, so that a refusal costs no reading. */
static bool read_job(Request *request, char **ret, JobStatus *ret_status, Error *error)
{
    return (request->owes_answer ||
            budget_take_some(request, HELD_IN_MEMORY,
                             store_job_bulk(request->api->store, request->id), error)) &&
           job_document(request->api, request->id, JOB_IN_FULL, ret, ret_status, error);
}

static bool reply_job(Request *request, Error *error)
{
    char *document;
    return read_job(request, &document, NULL, error) && reply_json_text(request, 200, document);
}

static bool reply_submitted(Request *request, Error *error)
{
    char *document;
    JobStatus status;
    if (!read_job(request, &document, &status, error))
        return false;
    reply_json_text(request, job_state_is_final(status.state) ? 200 : 202, document);
    reply_header(request, "Location", "/v1/jobs/%" PRId64, request->id);
    return true;
}

static bool announce_submitted(Request *request, Error *error)
{
    request->owes_answer = true;
    api_store_changed(request->api);
    return reply_after_wait(request, has_ended, reply_submitted, error);
}

static bool write_large_job(Request *request, Store *store, Error *error)
{
    return store_output(request, store, 0, &request->id, error);
}

static bool queue_admitted(Request *request, Error *error)
{
    const Submission *submission = request->state;
    if (!find_by_key(request, store_find_job_by_key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);
    if (submission->output)
        return submission_write(request, write_large_job, announce_submitted, error);
    return check_queue_room(request, 1, error) &&
           store_admitted_job(request, request->api->store, admission_to_job(submission->answer), 0,
                              &request->id, error) &&
           announce_submitted(request, error);
}

static bool submit_through_child(Request *request, Error *error)
{
    CLEANUP(json_decref) json_t *task = NULL;
    return task_for_body(request, "job", &task, error) &&
           submission_add_output(request, task, error) &&
           submission_inspect(request, task, false, queue_admitted, error);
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
    /* Only the child can tell which other uploads a model names. */
    bool may_name_more = json_object_size(names) && (job->model || job->versus);
    if (!describe_site(request->api, may_name_more ? NULL : names, &site, error))
        return false;

    if (json_object_size(names) && json_object_size(json_object_get(site, "files"))) {
        CLEANUP(json_decref)
        json_t *task = json_pack("{s:s,s:O,s:O}", "kind", "job", "site", site, "body", body);
        return submission_inspect(request, task, true, queue_admitted, error);
    }
    return admit_job(body, site, &submission_of(request)->answer, error) &&
           queue_admitted(request, error);
}

static bool submit_job(Request *request, Error *error)
{
    if (!find_by_key(request, store_find_job_by_key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);
    return request->upload ? submit_through_child(request, error)
                           : submit_small_body(request, error);
}

/* Peaks are measured by the first profiled job that finds none, and so wait their turn. */
static bool measure_peaks(Request *request, Error *error)
{
    Api *api = request->api;
    const json_t *device;
    if (!find_device(api, request->id_text, &device, error))
        return false;
    if (!text_has_word("gpu cpu", json_get_string(device, "type")))
        return fail(error, ERROR_CONFLICT, "only an OpenCL device has peaks, and %s is not one",
                    json_get_string(device, "id"));
    if (!find_by_key(request, store_find_job_by_key, error))
        return false;
    if (request->id)
        return reply_after_wait(request, has_ended, reply_submitted, error);

    const char *fingerprint = json_get_string(device, "fingerprint");
    CLEANUP(json_decref) json_t *no_files = json_object();
    CLEANUP(json_decref) json_t *site = NULL;
    CLEANUP(json_decref)
    json_t *body = json_pack("{s:s,s:[i,i,i,i],s:O,s:s,s:b,s:{s:i}}", "op", "add", "input", 1, 8, 8,
                             4, "device", json_object_get(device, "id"), "tune", "plain", "profile",
                             true, "measure", "runs", 1);
    if (!describe_site(api, no_files, &site, error) ||
        !admit_job(body, site, &submission_of(request)->answer, error) ||
        !check_queue_room(request, 1, error) || !store_delete_peaks(api->store, fingerprint, error))
        return false;
    api->scheduler.tuning_changed(api->scheduler.context, fingerprint, true);
    return queue_admitted(request, error);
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

static bool delete_batch(Request *request, Error *error)
{
    bool more;
    return store_delete_job(request->api->store, request->id, &more, error) &&
           continue_deletion(request, more ? delete_batch : NULL);
}

static bool delete_job(Request *request, Error *error)
{
    JobStatus status;
    if (!store_job_status(request->api->store, request->id, &status, error))
        return false;
    if (!job_state_is_final(status.state))
        return fail(error, ERROR_CONFLICT, "job %" PRId64 " is %s; cancel it first", request->id,
                    choice_name(JOB_STATE_CHOICES, status.state));
    return delete_batch(request, error);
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
     .body = "JobRequest", .body_kind = LARGE_BODY_FOR_CHILD, .idempotent = true,
     .answers = {{200, "The job, which has ended.", "Job"},
                 {202, "The job, which is stored and will run.", "Job"},
                 FILE_HAS_CHANGED,
                 {429, "The queue is full, or the daemon is busy."}}},
    {"GET", "/v1/jobs/{id}", get_job, "getJob", "Read a job, or wait for it",
     QUERY(WaitQuery, WAIT_FIELDS),
     .answers = {{200, "The job.", "Job"}, {429, "Too many clients are waiting."}}},
    {"DELETE", "/v1/jobs/{id}", delete_job, "deleteJob", "Delete a job that has ended",
     .answers = {{204, "It is gone, with its result and tensors. Its suite still counts it."},
                 {409, "The job has not ended."}}},
    {"POST", "/v1/jobs/{id}/cancel", cancel_job, "cancelJob", "Cancel a queued or running job",
     .answers = {{200, "The cancelled job.", "Job"}, {409, "The job is done or has failed."}}},
    {"GET", "/v1/jobs/{id}/samples", get_samples, "getSamples", "Read every measured run",
     .answers = {{200, "The samples, in order.", "Samples"}, {409, "The job has not ended."}}},
    {"GET", "/v1/jobs/{id}/trace", get_trace, "getTrace", "Read a profiled job's trace",
     .answers = {{200, "A trace for Perfetto.", "Trace"}, {409, "The job has not ended."}}},
    {"POST", "/v1/devices/{id}/peaks", measure_peaks, "measurePeaks",
     "Measure a device's peaks again", .text_id = true, QUERY(WaitQuery, WAIT_FIELDS),
     .answers = {{200, "The job that measured them, which has them in its roofline.", "Job"},
                 {202, "The job that will measure them.", "Job"},
                 {409, "The device is not an OpenCL one."},
                 {429, "The queue is full."}}},
    {0},
};
