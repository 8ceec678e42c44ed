/* nnbench farm run. */
#include <string.h>
#include <sys/random.h>

#include "api/client/connection/interrupt.h"
#include "api/client/farm/farm.h"
#include "api/client/farm/fleet.h"
#include "api/client/farm/hub.h"
#include "api/client/farm/plan.h"
#include "api/client/farm/slurm/arrays.h"
#include "api/client/farm/slurm/placement.h"
#include "api/client/jobs/follow.h"
#include "api/client/jobs/listing.h"
#include "api/client/jobs/options.h"
#include "api/client/jobs/request.h"
#include "api/client/output/names.h"
#include "api/client/output/report.h"
#include "api/client/output/text.h"
#include "api/hub/cell_source.h"

static const OptionGroup SUBMIT_OPTIONS = {
    "Submitting",
    (const Option[]){
        {"sbatch", "OPTION", "One more for sbatch, as in --sbatch=--time=60; repeatable"},
        {"no-wait", NULL, "Submit it and print the run's name, which is a tag on its jobs"},
        {"dry-run", NULL, "Check the jobs, and show where they would go"},
        {0},
    },
};

static bool name_run(char **ret, Error *error)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, 0) != sizeof bits)
        return fail_errno(error, "cannot get random bytes");
    *ret = must_format("farm-%012llx", (unsigned long long)(bits >> 16));
    return true;
}

static bool show_placement(Output *output, json_t *groups, size_t job_count, Error *error)
{
    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Boards|>Jobs|>Tasks|For sbatch");
    size_t index;
    json_t *group;
    json_array_foreach (groups, index, group) {
        CLEANUP(free) char *options = join_words(json_at(group, "options"));
        table_text(&table, string_at(group, "label"));
        table_cell(&table, "%zu", job_count);
        table_cell(&table, "%.0f", number_at(group, "shards"));
        table_text(&table, options);
    }
    CLEANUP(json_decref)
    json_t *document = json_pack("{s:i,s:O}", "jobs", (int)job_count, "groups", groups);
    return output_view(output, document, &table, NULL, error);
}

/* Among this run's own results, whatever the fleet has seen before. */
static bool checksums_disagree(const json_t *jobs)
{
    CLEANUP(json_decref) json_t *first_by_workload = json_object();
    bool disagree = false;
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job) {
        CLEANUP(cell_source_done) CellSource source = {0};
        if (!cell_from_job(job, &source) || !source.cell.checksum || source.cell.wrong)
            continue;
        const json_t *first = json_object_get(first_by_workload, source.cell.workload);
        if (!first) {
            json_object_set_new(
                first_by_workload, source.cell.workload,
                json_pack("{s:o,s:O}", "checksum", json_text(source.cell.checksum), "job", job));
        } else if (strcmp(string_at(first, "checksum"), source.cell.checksum) != 0) {
            CLEANUP(free) char *title = job_title(job);
            say("nnbench: %s and %s disagree on %s", string_at(first, "job/board"),
                string_at(job, "board"), title);
            disagree = true;
        }
    }
    return disagree;
}

static ExitCode judge(const json_t *jobs, size_t total)
{
    ExitCode code = EXIT_OK;
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job) {
        if (exit_code_for(job) == EXIT_OK)
            continue;
        say("nnbench: job %.0f failed on %s: %s", number_at(job, "id"), string_at(job, "board"),
            string_at(job, "error/detail"));
        code = EXIT_JOB_FAILED;
    }
    if (json_array_size(jobs) < total) {
        say("nnbench: %zu of %zu jobs have no result", total - json_array_size(jobs), total);
        code = EXIT_JOB_FAILED;
    }
    return checksums_disagree(jobs) && code == EXIT_OK ? EXIT_OUTPUT_CHANGED : code;
}

static bool report_run(Invocation *invocation, Client *hub, const char *run, size_t total,
                       Output *output, Error *error)
{
    CLEANUP(free) char *path = must_format("/v1/jobs?tag=%s", run);
    CLEANUP(json_decref) json_t *jobs = NULL;
    CLEANUP(json_decref) json_t *fleet = NULL;
    bool is_for_people = output->format == FORMAT_TABLE || output->format == FORMAT_MARKDOWN;
    if (!list_jobs(hub, path, ALL_JOBS, &jobs, error) ||
        (is_for_people && json_array_size(jobs) > 1 &&
         !client_get(hub, &fleet, error, "/v1/hub/fleet?tag=%s", run)))
        return false;
    invocation->exit_code = judge(jobs, total);
    if (fleet)
        report_fleet(output, fleet);
    else if (is_for_people && json_array_size(jobs) == 1)
        report_job(output, json_array_get(jobs, 0));
    else
        report_jobs(output, jobs);
    return output_flush(output, error);
}

static bool submit_run(const Invocation *invocation, Client *hub, const char *run,
                       const json_t *plan, const json_t *groups, Error *error)
{
    if (!plan_store(hub, run, plan, error))
        return false;
    interrupt_catch();
    if (arrays_submit(invocation, run, groups, client_url(hub), error))
        return true;
    plan_delete(hub, run);
    return false;
}

static bool run_on_farm(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *hub = NULL;
    CLEANUP(free) char *run = NULL;
    CLEANUP(json_decref) json_t *suite = NULL;
    CLEANUP(json_decref) json_t *plan = NULL;
    CLEANUP(json_decref) json_t *groups = NULL;
    bool is_dry = option_value(invocation, "dry-run"), waits = !option_value(invocation, "no-wait");
    if (!output_prepare(&output, invocation, error))
        return false;
    if ((is_dry || !waits) && output.format > FORMAT_MARKDOWN)
        return fail(error, ERROR_INVALID,
                    "without results, the formats are table, json and markdown");
    if (!request_suite(invocation, &suite, error) || !hub_open(invocation, &hub, error) ||
        !hub_check(hub, NULL, error) || !name_run(&run, error) ||
        !plan_make(hub, suite, run, is_dry, &plan, error))
        return false;
    size_t job_count = json_array_size(json_at(plan, "jobs"));
    if (!place_run(invocation, job_count, &groups, error))
        return false;
    if (is_dry)
        return show_placement(&output, groups, job_count, error);
    if (!submit_run(invocation, hub, run, plan, groups, error))
        return false;

    size_t total = job_count * json_array_size(groups);
    if (!waits) {
        if (output.format == FORMAT_JSON)
            buffer_format(&output.text, "{\"run\":\"%s\",\"total\":%zu}\n", run, total);
        else
            buffer_format(&output.text, "%s\n", run);
        return output_flush(&output, error);
    }
    if (!client_is_quiet(hub))
        say("Submitted %zu job%s as %s", total, total == 1 ? "" : "s", run);
    bool is_over = arrays_await(hub, run, (double)total, error);
    if (is_over || error->kind == ERROR_CANCELLED)
        plan_delete(hub, run);
    return is_over && report_run(invocation, hub, run, total, &output, error);
}

const Command FARM_RUN = {
    .name = "run",
    .operands = "TARGET...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Run a job or a suite on the lab's boards, through Slurm",
    .details =
        "A TARGET is whatever \"nnbench suite\" takes. A suite is sharded over boards of one\n"
        "kind. Files travel through the hub, and results end there. The exit code is 1 if\n"
        "a job failed or has no result, and else 5 if boards disagree on an 8-bit checksum.\n"
        "Ctrl-C cancels the tasks.\n",
    .examples = "nnbench farm run model.tflite --on g52\n"
                "nnbench farm run mobilenet --dtype qasymm8 --to each\n"
                "nnbench farm run nightly.json --on valhall,fp16 --to all --output junit.xml\n",
    .groups = {&PLACEMENT_OPTIONS, &HUB_OPTIONS, &SUITE_OPTIONS, JOB_OPTION_GROUPS, &SUBMIT_OPTIONS,
               &REPORT_OPTIONS},
    .completions = TARGET_COMPLETIONS,
    .run = run_on_farm,
};
