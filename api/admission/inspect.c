#include "api/admission/inspect.h"

#include <fcntl.h>
#include <string.h>

#include "api/admission/admit.h"
#include "api/http/json_body.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/json_print.h"
#include "formats/job/job.h"
#include "formats/job/suite.h"

#define MAX_REMEMBERED_JOBS 1000

static bool describe_model(const json_t *body, const json_t *site, json_t **ret, Error *error)
{
    CLEANUP(job_free) Job *job = NULL;
    if (!job_parse(body, &job, error))
        return blame_request(error);
    CLEANUP(json_decref) json_t *names = job_file_names(job);
    CLEANUP(json_decref) json_t *files = NULL;
    if (!site_select_files(site, names, &files, error)) {
        error->kind = ERROR_NOT_FOUND;
        return false;
    }
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_build(job, files, BUILD_SHAPES, NULL, &graph, error))
        return blame_request(error);
    CLEANUP(json_decref) json_t *request = job_request(job);
    *ret = json_pack("{s:O,s:b}", "name", json_object_get(request, "model"), "builtin",
                     !json_object_size(files));
    json_object_update_new(*ret, graph_json(graph));
    return true;
}

/* `seen` spares the jobs that a suite repeats a second reading of their model. */
static bool admit_remembering(const json_t *body, const json_t *site, json_t *seen, json_t **ret,
                              Error *error)
{
    CLEANUP(free) char *text = json_print(body);
    Digest key = digest_of(text, strlen(text));
    *ret = json_incref(json_object_get(seen, key.hex));
    if (*ret)
        return true;
    if (!admit_job(body, site, ret, error))
        return false;
    if (json_object_size(seen) < MAX_REMEMBERED_JOBS)
        json_object_set(seen, key.hex, *ret);
    return true;
}

static bool write_entry(int output, const json_t *admission, size_t index, size_t total,
                        bool dry_run, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    if (dry_run) {
        NewJob job = admission_to_job(admission);
        if (index == 0)
            buffer_format(&text, "{\"total\":%zu,\"jobs\":[", total);
        buffer_format(&text, "%s%s", job.request ?: job.short_request,
                      index + 1 < total ? "," : "]}\n");
    } else {
        CLEANUP(free) char *line = json_print(admission);
        buffer_format(&text, "%s\n", line);
    }
    return write_all(output, text.bytes, text.size, error) ||
           fail_within(error, "cannot store the suite");
}

static bool expand(const json_t *task, const json_t *body, json_t **ret_jobs, bool *ret_dry_run,
                   Error *error)
{
    CLEANUP(json_decref) json_t *names = suite_file_names(body);
    CLEANUP(json_decref) json_t *files = NULL;
    if (!site_select_files(json_object_get(task, "site"), names, &files, error) ||
        !suite_expand(body, files, ret_jobs, ret_dry_run, error))
        return blame_request(error);
    size_t total = json_array_size(*ret_jobs);
    size_t limit = (size_t)json_get_number(task, "max_jobs", 0);
    if (total > limit)
        return fail(error, ERROR_TOO_LARGE,
                    "the suite has %zu jobs, over the limit of %zu (max_suite_jobs)", total, limit);
    return total || fail(error, ERROR_INVALID, "the suite has no jobs");
}

static bool admit_suite(const json_t *task, const json_t *body, Heartbeat *heartbeat, void *context,
                        json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *jobs = NULL;
    bool dry_run = false;
    if (!expand(task, body, &jobs, &dry_run, error))
        return false;
    CLEANUP(close) int output = open(json_get_string(task, "output_path"), O_WRONLY | O_CLOEXEC);
    if (output < 0)
        return fail_errno(error, "cannot store the suite");

    CLEANUP(json_decref) json_t *seen = json_object();
    size_t total = json_array_size(jobs), index;
    json_t *entry;
    json_array_foreach (jobs, index, entry) {
        heartbeat(context);
        CLEANUP(json_decref) json_t *admission = NULL;
        if (!admit_remembering(json_object_get(entry, "job"), json_object_get(task, "site"), seen,
                               &admission, error)) {
            error_prefix(error, "job %zu of %zu", index + 1, total);
            return fail_under(error, "%s", json_get_string(entry, "pointer"));
        }
        if (!write_entry(output, admission, index, total, dry_run, error))
            return false;
    }
    *ret = json_pack("{s:I,s:b}", "total", (json_int_t)total, "dry_run", dry_run);
    return true;
}

bool inspect_task(const json_t *task, Heartbeat *heartbeat, void *context, json_t **ret,
                  Error *error)
{
    CLEANUP(json_decref) json_t *body = json_incref(json_object_get(task, "body"));
    if (!body && !json_body_read(json_get_string(task, "body_path"), &body, error))
        return false;
    const char *kind = json_get_string(task, "kind");
    if (strcmp(kind, "suite") == 0)
        return admit_suite(task, body, heartbeat, context, ret, error);
    const json_t *site = json_object_get(task, "site");
    return strcmp(kind, "model") == 0 ? describe_model(body, site, ret, error)
                                      : admit_job(body, site, ret, error);
}
