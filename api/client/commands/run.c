/* nnbench run and nnbench suite. */
#include "api/client/commands/list.h"
#include "api/client/jobs/follow.h"
#include "api/client/jobs/listing.h"
#include "api/client/jobs/options.h"
#include "api/client/jobs/request.h"
#include "api/client/jobs/uploads.h"
#include "api/client/output/differences.h"
#include "api/client/output/html.h"
#include "api/client/output/names.h"
#include "api/client/output/profile_view.h"
#include "api/client/output/report.h"
#include "api/client/output/text.h"

static const OptionGroup SUBMIT_OPTIONS = {
    "Submitting",
    (const Option[]){
        {"no-wait", NULL, "Queue it and print its id; \"nnbench show --wait\" picks it up"},
        {"dry-run", NULL, "Upload and check everything, and list the jobs without running them"},
        {0},
    },
};

static bool list_dry_run(Client *client, json_t *suite, Output *output, Error *error)
{
    CLEANUP(json_decref) json_t *hashes = NULL;
    CLEANUP(json_decref) json_t *answer = NULL;
    if (output->format > FORMAT_MARKDOWN)
        return fail(error, ERROR_INVALID,
                    "a dry run has no results: its formats are table, json and markdown");
    json_object_set_new(suite, "dry_run", json_true());
    if (!upload_files(client, suite, &hashes, error) ||
        !client_send(client, "POST", suite, &answer, error, "/v1/suites"))
        return false;
    CLEANUP(table_done) Table table = {0};
    table_header(&table, ">No.|Job|Tags");
    size_t index;
    json_t *request;
    json_array_foreach (json_at(answer, "jobs"), index, request) {
        CLEANUP(json_decref) json_t *job = json_pack("{s:O}", "request", request);
        CLEANUP(free) char *title = job_title(job);
        CLEANUP(free) char *tags = join_words(json_at(request, "tags"));
        table_cell(&table, "%zu", index + 1);
        table_text(&table, title);
        table_text(&table, tags);
    }
    return output_view(output, answer, &table, NULL, error);
}

static bool queue_only(Client *client, Kind kind, json_t *request, Output *output, Error *error)
{
    CLEANUP(json_decref) json_t *hashes = NULL;
    CLEANUP(json_decref) json_t *queued = NULL;
    if (output->format > FORMAT_JSON)
        return fail(error, ERROR_INVALID, "--no-wait has no results: it prints an id, or JSON");
    if (!upload_files(client, request, &hashes, error) ||
        !submit(client, kind, request, NULL, &queued, error))
        return false;
    if (output->format == FORMAT_JSON)
        add_json(&output->text, queued);
    else
        buffer_format(&output->text, "%.0f\n", number_at(queued, "id"));
    return output_flush(output, error);
}

/* A report may be on its way to a file, so the cause is said here too. */
static void say_failure(const json_t *job)
{
    if (json_at(job, "error") && exit_code_for(job) != EXIT_OK)
        say("nnbench: job %.0f %s: %s", number_at(job, "id"), string_at(job, "state"),
            string_at(job, "error/detail"));
}

static bool run(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *request = NULL;
    if (!output_prepare(&output, invocation, error) || !request_job(invocation, &request, error) ||
        !client_open(invocation, NULL, &client, error))
        return false;
    if (option_value(invocation, "dry-run")) {
        CLEANUP(json_decref) json_t *suite = json_pack("{s:O}", "job", request);
        return list_dry_run(client, suite, &output, error);
    }
    if (option_value(invocation, "no-wait"))
        return queue_only(client, KIND_JOB, request, &output, error);

    CLEANUP(json_decref) json_t *job = NULL;
    if (!run_job(client, request, &job, error))
        return false;
    if (output.path || output.format != FORMAT_TABLE)
        say_failure(job);
    if (output.format != FORMAT_HTML)
        report_job(&output, job);
    else if (!html_report(&output, client, job, error))
        return false;
    invocation->exit_code = exit_code_with_budgets(job, NULL);
    return output_flush(&output, error);
}

static bool run_suite(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *request = NULL;
    if (!output_prepare(&output, invocation, error) ||
        !request_suite(invocation, &request, error) ||
        !client_open(invocation, NULL, &client, error))
        return false;
    bool is_dry = false;
    Error ignored; /* the daemon will refuse it */
    if (json_at(request, "dry_run"))
        read_bool(json_at(request, "dry_run"), &is_dry, &ignored);
    if (is_dry || option_value(invocation, "dry-run"))
        return list_dry_run(client, request, &output, error);
    if (option_value(invocation, "no-wait"))
        return queue_only(client, KIND_SUITE, request, &output, error);

    CLEANUP(json_decref) json_t *hashes = NULL;
    CLEANUP(json_decref) json_t *suite = NULL;
    CLEANUP(json_decref) json_t *jobs = NULL;
    if (!upload_files(client, request, &hashes, error) ||
        !submit(client, KIND_SUITE, request, NULL, &suite, error) ||
        !follow(client, KIND_SUITE, true, &suite, error) ||
        !list_suite_jobs(client, suite, &jobs, error))
        return false;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (!confirm_files(json_array_get(jobs, i), hashes, error))
            return false;
        say_failure(json_array_get(jobs, i));
    }
    if (output.format != FORMAT_HTML)
        report_suite(&output, suite, jobs);
    else if (!html_report(&output, client, suite, error))
        return false;
    invocation->exit_code = exit_code_with_budgets(suite, jobs);
    return output_flush(&output, error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .operands = "TARGET",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run one job, and show its result",
    .details = "TARGET is a built-in network, an operator, a .tflite, .onnx or .gguf model, a\n"
               ".json job file, a job's JSON, or - for JSON on standard input. Options override\n"
               "a job file's fields. Local files are uploaded unless the daemon has them. Ctrl-C\n"
               "cancels the job.\n",
    .examples = "nnbench run mobilenet --dtype f16\n"
                "nnbench run model.tflite --image cat.jpg --labels labels.txt\n"
                "nnbench run model.gguf -p 512 -n 128 -d 0\n"
                "nnbench run conv2d --input 1,56,56,64 --filters 64 --kernel 3 --pad same\n"
                "nnbench run resnet50 --conv-method gemm --versus conv_method=winograd\n"
                "nnbench run job.json --json\n",
    .groups = {JOB_OPTION_GROUPS, &SUBMIT_OPTIONS, &PROFILE_OPTIONS, &REPORT_OR_HTML_OPTIONS},
    .completions = TARGET_COMPLETIONS,
    .run = run,
};

const Command SUITE_COMMAND = {
    .name = "suite",
    .operands = "TARGET...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Run many jobs, and list their results",
    .details = "A TARGET is whatever \"nnbench run\" takes, a ck-nntest dataset folder, or, by\n"
               "itself, a suite's JSON. The job options apply to every job. Ctrl-C cancels the\n"
               "jobs that have not ended.\n",
    .examples = "nnbench suite mobilenet squeezenet --sweep dtype=f32,f16,qasymm8\n"
                "nnbench suite mobilenet --op depthwise_conv2d --sweep layout=nhwc,nchw\n"
                "nnbench suite nightly.json --output junit.xml\n"
                "nnbench suite ck-nntest/dataset/tensor-conv-0001 --sweep batch=1,2,3,4\n",
    .groups = {&SUITE_OPTIONS, JOB_OPTION_GROUPS, &SUBMIT_OPTIONS, &REPORT_OR_HTML_OPTIONS},
    .completions = TARGET_COMPLETIONS,
    .run = run_suite,
};
