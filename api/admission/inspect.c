#include "api/admission/inspect.h"

#include <string.h>

#include "api/admission/admission_file.h"
#include "api/admission/admit.h"
#include "api/admission/offers.h"
#include "api/http/json_body.h"
#include "base/json_print.h"
#include "formats/job/job.h"
#include "formats/job/suite.h"

#define MAX_REMEMBERED_JOBS 1000
#define MAX_REMEMBERED_JOB_BYTES (16u << 10)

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
    CLEANUP(json_decref) json_t *open_inputs = job_open_inputs(job, files);
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!job_add_data_files(job, json_object_get(site, "files"), files, error) ||
        !job_build(job, files, BUILD_SHAPES, NULL, &graph, error))
        return blame_files_or_request(files, error);
    CLEANUP(json_decref) json_t *request = job_request(job);
    json_t *data_files = json_array(), *file;
    const char *name;
    json_object_foreach (job->data_files, name, file)
        json_array_append(data_files, json_object_get(file, "upload"));
    *ret =
        json_pack("{s:O,s:b,s:O,s:o}", "name", json_object_get(request, "model"), "builtin",
                  !json_object_size(files), "open_inputs", open_inputs, "data_files", data_files);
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
    if (json_object_size(seen) < MAX_REMEMBERED_JOBS && strlen(text) <= MAX_REMEMBERED_JOB_BYTES)
        json_object_set(seen, key.hex, *ret);
    return true;
}

/* The file that a task's jobs go to. */
typedef struct {
    FILE *file;
    size_t total, written, largest;
    bool dry_run;
} Output;

static void output_done_at_exit(Output *output)
{
    if (output->file)
        fclose(output->file);
}

static bool output_open(Output *output, const json_t *task, Error *error)
{
    output->file = fopen(json_get_string(task, "output_path"), "r+e");
    return output->file || fail_errno(error, "cannot store the request");
}

static bool output_add(Output *output, const json_t *admission, Error *error)
{
    size_t bytes = 0;
    output->written++;
    if (output->dry_run) {
        NewJob job = admission_to_job(admission);
        if (output->written == 1)
            fprintf(output->file, "{\"total\":%zu,\"jobs\":[", output->total);
        fputs(job.request ?: job.short_request, output->file);
        fputs(output->written < output->total ? "," : "]}\n", output->file);
    } else if (!admission_write(output->file, admission, &bytes, error)) {
        return false;
    }
    output->largest = MAX(output->largest, bytes);
    return !ferror(output->file) || fail_errno(error, "cannot store the request");
}

static bool output_finish(Output *output, json_t **ret, Error *error)
{
    if (fflush(output->file) != 0)
        return fail_errno(error, "cannot store the request");
    *ret = json_pack("{s:I,s:b,s:I,s:I}", "total", (json_int_t)output->total, "dry_run",
                     output->dry_run, "bytes", (json_int_t)ftello(output->file), "largest",
                     (json_int_t)output->largest);
    return true;
}

static bool admit_large_job(const json_t *task, const json_t *body, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *admission = NULL;
    CLEANUP(output_done) Output output = {.total = 1};
    return admit_job(body, json_object_get(task, "site"), &admission, error) &&
           output_open(&output, task, error) && output_add(&output, admission, error) &&
           output_finish(&output, ret, error);
}

static bool expand(const json_t *task, const json_t *body, json_t **ret_jobs, bool *ret_dry_run,
                   Error *error)
{
    CLEANUP(json_decref) json_t *names = suite_file_names(body);
    CLEANUP(json_decref) json_t *files = NULL;
    const json_t *site = json_object_get(task, "site");
    if (!site_select_files(site, names, &files, error) ||
        !suite_expand(body, json_object_get(site, "files"), ret_jobs, ret_dry_run, error))
        return blame_files_or_request(files, error);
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
    CLEANUP(output_done) Output output = {0};
    if (!expand(task, body, &jobs, &output.dry_run, error) || !output_open(&output, task, error))
        return false;

    CLEANUP(json_decref) json_t *seen = json_object();
    size_t total = output.total = json_array_size(jobs), index;
    json_t *entry;
    json_array_foreach (jobs, index, entry) {
        heartbeat(context);
        CLEANUP(json_decref) json_t *admission = NULL;
        if (!admit_remembering(json_object_get(entry, "job"), json_object_get(task, "site"), seen,
                               &admission, error)) {
            error_prefix(error, "job %zu of %zu", index + 1, total);
            return fail_under(error, "%s", json_get_string(entry, "pointer"));
        }
        if (!output_add(&output, admission, error))
            return false;
    }
    if (!output_finish(&output, ret, error))
        return false;
    json_object_set_new(*ret, "name", json_text(json_get_string(body, "name")));
    return true;
}

bool inspect_task(const json_t *task, Heartbeat *heartbeat, void *context, json_t **ret,
                  Error *error)
{
    const char *kind = json_get_string(task, "kind");
    const json_t *site = json_object_get(task, "site");
    if (strcmp(kind, "files") == 0) {
        *ret = json_true();
        return check_uploads(json_object_get(site, "files"), error);
    }
    if (strcmp(kind, "kernels") == 0) {
        *ret = offers_of(json_object_get(task, "device"));
        return true;
    }
    CLEANUP(json_decref) json_t *body = json_incref(json_object_get(task, "body"));
    if (!body && !json_body_read(json_get_string(task, "body_path"), &body, error))
        return false;
    if (strcmp(kind, "suite") == 0)
        return admit_suite(task, body, heartbeat, context, ret, error);
    if (strcmp(kind, "model") == 0)
        return describe_model(body, site, ret, error);
    return json_object_get(task, "output_path") ? admit_large_job(task, body, ret, error)
                                                : admit_job(body, site, ret, error);
}
