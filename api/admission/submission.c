#include "api/admission/submission.h"

#include <inttypes.h>
#include <string.h>

#include "api/admission/admission_file.h"
#include "api/admission/admit.h"
#include "api/http/budget.h"
#include "api/http/waits.h"
#include "base/clock.h"
#include "base/json_print.h"
#include "store/files/files.h"
#include "store/leases.h"

#define MAX_KEY_BYTES 255
#define MAX_CACHED_ANSWERS 32
#define MAX_CACHED_BYTES (16u << 10)

DEFINE_CLEANUP(FILE, fclose)

const Field WAIT_FIELDS[] = {
    {"wait", &field_double, offsetof(WaitQuery, wait_s), "Seconds to wait for it to end.", "0",
     .max = 86400},
    {0},
};

static void submission_free(void *state)
{
    Submission *submission = state;
    upload_free(submission->output);
    json_decref(submission->answer);
    free(submission);
}

Submission *submission_of(Request *request)
{
    if (!request->state) {
        request->state = must_calloc(1, sizeof(Submission));
        request->free_state = submission_free;
    }
    return request->state;
}

static bool find_hashes(Store *store, const json_t *names, json_t **ret, Error *error)
{
    if (!names)
        return store_file_hashes(store, ret, error);
    *ret = json_object();
    const char *name;
    json_t *ignored;
    json_object_foreach ((json_t *)names, name, ignored) {
        CLEANUP(json_decref) json_t *file = NULL;
        if (store_file(store, name, &file, error))
            json_object_set(*ret, name, json_object_get(file, "sha256"));
        else if (error->kind != ERROR_NOT_FOUND)
            return false;
    }
    return true;
}

bool describe_site(Api *api, const json_t *file_names, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *hashes = NULL;
    CLEANUP(json_decref) json_t *leases = NULL;
    if (!find_hashes(api->store, file_names, &hashes, error) ||
        !store_list_leases(api->store, &leases, error))
        return false;
    json_t *ids = json_array();
    size_t index;
    json_t *device;
    const json_t *inventory = api->scheduler.inventory(api->scheduler.context);
    json_array_foreach (json_object_get(inventory, "devices"), index, device)
        json_array_append(ids, json_object_get(device, "id"));
    *ret = json_pack("{s:o,s:O,s:o}", "devices", ids, "leases", leases, "files",
                     store_locate_files(api->store, hashes));
    json_object_set_new(*ret, "allow_custom_kernels",
                        json_boolean(api->options.allow_custom_kernels));
    return true;
}

bool task_for_body(Request *request, const char *kind, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *body = NULL;
    json_t *site;
    if ((!request->upload && !request_json(request, &body, error)) ||
        !describe_site(request->api, NULL, &site, error))
        return false;
    *ret = json_pack("{s:s,s:o,s:O*,s:s*}", "kind", kind, "site", site, "body", body, "body_path",
                     request->upload ? request->upload->path : NULL);
    return true;
}

static void remember(json_t *cache, const char *key, const json_t *answer)
{
    if (json_dumpb(answer, NULL, 0, JSON_COMPACT) > MAX_CACHED_BYTES)
        return;
    if (json_object_size(cache) >= MAX_CACHED_ANSWERS)
        json_object_del(cache, json_object_iter_key(json_object_iter(cache)));
    json_object_set(cache, key, (json_t *)answer);
}

static bool use_answer(Request *request, Error *error)
{
    const Submission *submission = request->state;
    if (submission->failure) {
        *error = *submission->failure;
        return false;
    }
    if (submission->cache_key.hex[0])
        remember(request->api->admissions, submission->cache_key.hex, submission->answer);
    upload_free(TAKE(request->upload));
    return budget_take_some(request, HELD_ON_DISK,
                            submission->output ? submission_figure(request, "bytes") : 0, error) &&
           request_take_turn(request, submission->then, error);
}

static void on_inspected(void *caller, const json_t *answer, const Error *error)
{
    Request *request = caller;
    Submission *submission = request->state;
    submission->answer = json_incref((json_t *)answer);
    submission->failure = error;
    request->api->checked_count--;
    request_continue(request, use_answer);
}

bool submission_inspect(Request *request, json_t *task, bool cached, Step *then, Error *error)
{
    Api *api = request->api;
    Submission *submission = submission_of(request);
    CLEANUP(free) char *text = json_print(task);
    if (cached) {
        submission->cache_key = digest_of(text, strlen(text));
        submission->answer =
            json_incref(json_object_get(api->admissions, submission->cache_key.hex));
        if (submission->answer)
            return then(request, error);
    }
    if (!request_may_be_checked(request, error) ||
        !budget_take_some(request, HELD_IN_MEMORY, request->body.size + strlen(text), error))
        return false;
    submission->then = then;
    api->checked_count++;
    api->scheduler.inspect(api->scheduler.context, TAKE(text), on_inspected, request);
    return true;
}

bool submission_add_output(Request *request, json_t *task, Error *error)
{
    Submission *submission = submission_of(request);
    if (!upload_open(request->api->store, 0, &submission->output, error))
        return false;
    json_object_set_new(task, "output_path", json_string(submission->output->path));
    return true;
}

uint64_t submission_figure(const Request *request, const char *name)
{
    const Submission *submission = request->state;
    return (uint64_t)json_integer_value(json_object_get(submission->answer, name));
}

bool submission_write(Request *request, Write *write, Step *then, Error *error)
{
    uint64_t total = submission_figure(request, "total");
    bool is_long =
        total > MAX_QUICK_JOBS || submission_figure(request, "bytes") > MAX_QUICK_WRITE_BYTES;
    /* SQLite makes a copy of the job at hand. */
    return check_queue_room(request, (int64_t)total, error) &&
           budget_take_some(request, HELD_IN_MEMORY, 2 * submission_figure(request, "largest"),
                            error) &&
           request_write(request, is_long, write, then, error);
}

bool find_by_key(Request *request, KeyFinder *find, Error *error)
{
    const char *key = request_header(request, "Idempotency-Key");
    if (key && strlen(key) > MAX_KEY_BYTES)
        return fail(error, ERROR_INVALID, "an Idempotency-Key has at most %d bytes", MAX_KEY_BYTES);
    Submission *submission = submission_of(request);
    submission->key = key && *key ? key : NULL;
    return find(request->api->store, submission->key, &request->id, error);
}

bool check_queue_room(Request *request, int64_t jobs, Error *error)
{
    int64_t queued;
    int32_t limit = request->api->options.limits.max_queued_jobs;
    return store_count_jobs(request->api->store, NULL, JOB_QUEUED, &queued, error) &&
           (queued + jobs <= limit ||
            refuse(request, 429, error,
                   "the queue is full: it holds %" PRId64 " jobs, and %" PRId64
                   " more would pass the limit of %" PRId32 " (max_queued_jobs)",
                   queued, jobs, limit));
}

bool store_admitted_job(const Request *request, Store *store, NewJob job, int64_t suite,
                        int64_t *ret_id, Error *error)
{
    job.board = request->api->options.board_name;
    job.idempotency_key = suite ? NULL : ((const Submission *)request->state)->key;
    job.suite = suite;

    /* The lease may have ended while a child was checking the job. */
    CLEANUP(json_decref) json_t *lease = NULL;
    if (job.lease && !store_lease(store, job.lease, &lease, error)) {
        error_nest(error, "/lease");
        return blame_request(error);
    }
    return store_add_job(store, &job, ret_id, error);
}

bool store_output(const Request *request, Store *store, int64_t suite, int64_t *ret_id,
                  Error *error)
{
    CLEANUP(upload_free) Upload *output = TAKE(((Submission *)request->state)->output);
    CLEANUP(fclose) FILE *file = fopen(output->path, "re");
    if (!file)
        return fail_errno(error, "cannot read the checked request");
    CLEANUP(admission_reader_done) AdmissionReader reader = {0};
    for (uint64_t i = 0; i < submission_figure(request, "total"); i++)
        if (!admission_read(file, &reader, error) ||
            !store_admitted_job(request, store, reader.job, suite, ret_id, error))
            return false;
    return true;
}

bool reply_after_wait(Request *request, bool (*has_ended)(Request *), Step *reply, Error *error)
{
    request_lighten(request);
    const WaitQuery *query = request->query;
    if (query->wait_s <= 0 || has_ended(request))
        return reply(request, error);
    if (!request_may_wait(request, error)) {
        if (!route_writes(request->route))
            return false;
        request->refusal_status = 0;
        return reply(request, error);
    }
    request_wait(request, monotonic_ms() + query->wait_s * 1000, has_ended, reply);
    return true;
}
