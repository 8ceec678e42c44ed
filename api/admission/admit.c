#include "api/admission/admit.h"

#include <string.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/json_print.h"
#include "formats/job/job.h"
#include "formats/job/runtime_job.h"
#include "formats/job/upload_check.h"
#include "formats/job/user_kernel.h"

/* A refusal does not wait for the checksum of a larger file, which takes a board minutes. */
#define MAX_BLAMED_FILE_BYTES (1 << 30)

bool blame_request(Error *error)
{
    if (error->kind == ERROR_NO_MEMORY)
        error->kind = ERROR_TOO_LARGE;
    else if (error->kind != ERROR_UNSUPPORTED && error->kind != ERROR_TOO_LARGE &&
             error->kind != ERROR_IO)
        error->kind = ERROR_INVALID;
    return false;
}

bool check_uploads(const json_t *files, Error *error)
{
    if (uploads_check(files, TRUST_FOR_NEW_PLAN_MS, error))
        return true;
    error->kind = ERROR_CONFLICT;
    return false;
}

bool blame_files_or_request(const json_t *files, Error *error)
{
    CLEANUP(json_decref) json_t *suspects = json_object();
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)files, name, file) {
        struct stat status;
        if (stat(json_get_string(file, "path"), &status) != 0 ||
            status.st_size <= MAX_BLAMED_FILE_BYTES)
            json_object_set(suspects, name, file);
    }
    return check_uploads(suspects, error) && blame_request(error);
}

bool site_select_files(const json_t *site, const json_t *names, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *files = json_object();
    const char *name;
    json_t *pointer;
    json_object_foreach ((json_t *)names, name, pointer) {
        json_t *file = json_object_get(json_object_get(site, "files"), name);
        if (!file) {
            job_fail_missing_file(name, json_string_value(pointer), error);
            return blame_request(error);
        }
        json_object_set(files, name, file);
    }
    *ret = TAKE(files);
    return true;
}

static const json_t *find_lease(const json_t *site, const char *id)
{
    size_t index;
    json_t *lease;
    json_array_foreach (json_object_get(site, "leases"), index, lease)
        if (strcmp(json_get_string(lease, "id"), id) == 0)
            return lease;
    return NULL;
}

/* With no name, the default one. */
static bool find_device(const json_t *site, const char *name, const char **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer known = {0};
    size_t index;
    json_t *id;
    json_array_foreach (json_object_get(site, "devices"), index, id) {
        *ret = json_string_value(id);
        if (!name || strcasecmp(name, *ret) == 0)
            return true;
        buffer_format(&known, "%s%s", index ? ", " : "", *ret);
    }
    if (!known.size)
        return fail(error, ERROR_INVALID,
                    "this daemon is a hub, and has no device to run a job on");
    return fail_at(error, ERROR_INVALID, "/device", "unknown device \"%.100s\"; there are %s", name,
                   known.bytes);
}

static bool choose_device(const Job *job, const json_t *site, const char **ret, Error *error)
{
    const json_t *lease = job->lease ? find_lease(site, job->lease) : NULL;
    if (job->lease && !lease)
        return fail_at(error, ERROR_INVALID, "/lease",
                       "there is no lease \"%.100s\"; it may have expired", job->lease);
    const char *leased = json_string_value(json_object_get(lease, "device"));
    if (!find_device(site, job->device ?: leased, ret, error))
        return false;
    return !leased || strcmp(leased, *ret) == 0 ||
           fail_at(error, ERROR_INVALID, "/device", "the lease is for %s, not for %s", leased,
                   *ret);
}

json_t *request_without_values(json_t *value)
{
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    size_t index;
    const char *key;
    json_t *child;
    json_array_foreach (value, index, child)
        json_array_append_new(copy, request_without_values(child));
    json_object_foreach (value, key, child)
        if (strcmp(key, "inputs") == 0 && json_is_object(child))
            json_object_set(copy, key, child); /* a model's input may be named "values" */
        else if (strcmp(key, "values") != 0 || !json_is_array(child))
            json_object_set_new(copy, key, request_without_values(child));
    return copy;
}

static void set_printed(json_t *admission, const char *key, const json_t *value)
{
    CLEANUP(free) char *text = json_print(value);
    if (text)
        json_object_set_new(admission, key, json_string_nocheck(text));
}

static json_t *describe(const Job *job, const char *device, const json_t *files)
{
    CLEANUP(json_decref) json_t *request = job_request(job);
    json_object_set_new(request, "device", json_string(device));
    CLEANUP(json_decref) json_t *short_request = request_without_values(request);
    CLEANUP(json_decref) json_t *native = job_native_request(job);
    CLEANUP(json_decref) json_t *short_native = request_without_values(native);

    json_t *hashes = json_object();
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)files, name, file)
        json_object_set(hashes, name, json_object_get(file, "sha256"));

    Digest workload = job_workload(job, files);
    json_t *admission =
        json_pack("{s:s,s:O*,s:O*,s:s,s:O*,s:o,s:i,s:f,s:s*}", "device", device, "op",
                  json_object_get(native ?: request, "op"), "model",
                  json_object_get(native ?: request, "model"), "workload", workload.hex, "tags",
                  json_object_get(request, "tags"), "files", hashes, "priority", job->priority,
                  "timeout_s", job->timeout_s, "lease", job->lease);
    set_printed(admission, "short_request", short_request);
    set_printed(admission, "request", json_equal(request, short_request) ? NULL : request);
    set_printed(admission, "native", short_native);
    return admission;
}

bool admit_job(const json_t *body, const json_t *site, json_t **ret, Error *error)
{
    CLEANUP(job_free) Job *job = NULL;
    if (!job_parse(body, &job, error))
        return blame_request(error);
    CLEANUP(json_decref) json_t *names = job_file_names(job);
    CLEANUP(json_decref) json_t *files = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    const char *device = NULL;
    bool allows_kernels = json_is_true(json_object_get(site, "allow_custom_kernels"));
    if (!user_kernel_check_allowed(job, allows_kernels, error) ||
        !choose_device(job, site, &device, error) ||
        !user_kernel_check_device(job, device, error) ||
        !site_select_files(site, names, &files, error) ||
        !job_add_data_files(job, json_object_get(site, "files"), files, error) ||
        !(device_is_runtime(device) ? job_check_for_runtime(job, files, device, error)
                                    : job_build(job, files, BUILD_SHAPES, NULL, &graph, error)))
        return blame_files_or_request(files, error);
    *ret = describe(job, device, files);
    return true;
}

static const char *text_or_null(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

NewJob admission_to_job(const json_t *admission)
{
    return (NewJob){
        .device = text_or_null(admission, "device"),
        .op = text_or_null(admission, "op"),
        .model = text_or_null(admission, "model"),
        .workload = text_or_null(admission, "workload"),
        .request = text_or_null(admission, "request"),
        .short_request = text_or_null(admission, "short_request"),
        .native = text_or_null(admission, "native"),
        .tags = json_object_get(admission, "tags"),
        .files = json_object_get(admission, "files"),
        .priority = (int32_t)json_get_number(admission, "priority", 0),
        .timeout_s = json_get_number(admission, "timeout_s", 0),
        .lease = text_or_null(admission, "lease"),
    };
}
