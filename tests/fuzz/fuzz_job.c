#include "api/http/json_body.h"
#include "base/json_print.h"
#include "formats/job/job.h"
#include "formats/job/suite.h"
#include "formats/job/user_kernel.h"
#include "tests/fuzz/fuzz.h"

static bool build(const json_t *body, BuildDepth depth, Job **ret_job, Graph **ret_graph)
{
    Error error = {0};
    CLEANUP(json_decref) json_t *files = json_object();
    if (job_parse(body, ret_job, &error)) {
        json_decref(job_file_names(*ret_job));
        if (job_build(*ret_job, files, depth, NULL, ret_graph, &error)) {
            job_workload(*ret_job, files);
            return true;
        }
    }
    check_error(&error);
    return false;
}

static void read_user_kernel(const Job *job, const Graph *graph)
{
    Error error = {0};
    CLEANUP(json_decref) json_t *files = json_object();
    CLEANUP(user_kernel_done) UserKernel kernel = {0};
    if (job->kernel && !user_kernel_read(job, files, graph, &kernel, &error))
        check_error(&error);
}

static void exercise_job(const json_t *body)
{
    CLEANUP(job_free) Job *job = NULL;
    CLEANUP(graph_free) Graph *graph = NULL;
    if (!build(body, BUILD_SHAPES, &job, &graph))
        return;
    json_decref(job_request(job));
    json_decref(job_native_request(job));
    json_decref(graph_json(graph));
    read_user_kernel(job, graph);
    if (!is_small(graph))
        return;
    CLEANUP(job_free) Job *again = NULL;
    CLEANUP(graph_free) Graph *with_data = NULL;
    if (build(body, BUILD_DATA, &again, &with_data))
        run_graph(with_data);
}

static void exercise_suite(const json_t *body)
{
    Error error = {0};
    CLEANUP(json_decref) json_t *files = json_object();
    CLEANUP(json_decref) json_t *jobs = NULL;
    bool dry_run;
    json_decref(suite_file_names(body));
    if (suite_expand(body, files, &jobs, &dry_run, &error))
        exercise_job(json_object_get(json_array_get(jobs, 0), "job"));
    else
        check_error(&error);
}

/* What is printed reads back the same. */
static void check_printing(const json_t *body)
{
    CLEANUP(free) char *text = json_print(body);
    CLEANUP(json_decref) json_t *again = json_loads(text, 0, NULL);
    if (!json_equal(body, again))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    CLEANUP(json_decref) json_t *body = NULL;
    if (!json_body_parse((const char *)data, size, &body, &error)) {
        check_error(&error);
        return 0;
    }
    check_printing(body);
    exercise_job(body);
    exercise_suite(body);
    return 0;
}
