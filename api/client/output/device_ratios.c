#include "api/client/output/device_ratios.h"

#include <string.h>

#include "api/client/output/llm_view.h"
#include "api/client/output/names.h"
#include "api/client/output/text.h"
#include "compare/difference.h"

char *runtime_text(const json_t *runtime)
{
    Buffer text = {0};
    double threads = number_at(runtime, "threads");
    buffer_format(&text, "%s %s, %.0f thread%s", string_at(runtime, "name"),
                  string_at(runtime, "version"), threads, threads == 1 ? "" : "s");
    const char *runner, *separator = ", on ";
    json_t *nodes;
    json_object_foreach (json_at(runtime, "ran_on"), runner, nodes) {
        buffer_format(&text, "%s%s", separator, runner);
        separator = " and ";
    }
    return buffer_take(&text);
}

/* Every device is checked against the same reference, so two that pass agree with each other. */
static void add_agreement(Table *table, const json_t *verify)
{
    const char *status = string_at(verify, "status");
    double error = number_at(verify, "max_abs_error");
    if (strcmp(status, "skipped") == 0)
        table_text(table, "not checked");
    else if (strcmp(status, "passed") != 0)
        table_cell(table, "no: off by %.2g", error);
    else if (strcmp(string_at(verify, "method"), "steps") == 0)
        table_text(table, "yes, in each layer");
    else if (strcmp(string_at(verify, "method"), "sampled") == 0)
        table_text(table, "yes, in sampled layers");
    else if (error > 0)
        table_cell(table, "yes, within %.2g", error);
    else
        table_text(table, "yes, exactly");
}

static void add_row(Table *table, const json_t *job, const json_t *first)
{
    const json_t *result = json_at(job, "result"), *runtime = json_at(result, "runtime");
    CLEANUP(free) char *title = job_title(job);
    CLEANUP(free) char *runner = runtime ? runtime_text(runtime) : NULL;
    CLEANUP(json_decref)
    json_t *ratio =
        difference_json(estimate_difference(job_time(first, "wall_ms"), job_time(job, "wall_ms")));
    table_text(table, title);
    table_text(table, string_at(job, "device"));
    table_text(table, short_number(number_at(result, "timing/wall_ms/median")).text);
    table_text(table, job == first ? "1" : short_number(number_at(ratio, "ratio")).text);
    table_text(table, job == first ? "" : short_interval(json_at(ratio, "ci95")).text);
    add_rate_cells(table, json_at(result, "llm"));
    add_agreement(table, json_at(result, "verify"));
    table_text(table, runner ?: string_at(result, "environment/device"));
}

static bool spans_devices(const json_t *jobs)
{
    for (size_t i = 1; i < json_array_size(jobs); i++)
        if (strcmp(string_at(json_array_get(jobs, i), "device"), string_at(jobs, "0/device")) != 0)
            return true;
    return false;
}

void add_device_ratios(Output *output, const json_t *jobs)
{
    CLEANUP(json_decref) json_t *by_workload = json_object();
    size_t index;
    json_t *job, *group;
    json_array_foreach (jobs, index, job) {
        const char *workload = string_at(job, "workload");
        if (!json_at(job, "result/timing"))
            continue;
        if (!json_object_get(by_workload, workload))
            json_object_set_new(by_workload, workload, json_array());
        json_array_append(json_object_get(by_workload, workload), job);
    }
    CLEANUP(table_done) Table table = {0};
    table_header(&table,
                 "Job|Device|>Median ms|>Ratio|>95% interval|" RATE_HEADINGS "|Agrees|Run by");
    bool has_rows = false;
    const char *workload;
    json_object_foreach (by_workload, workload, group) {
        if (!spans_devices(group))
            continue;
        has_rows = true;
        json_array_foreach (group, index, job)
            add_row(&table, job, json_array_get(group, 0));
    }
    if (has_rows)
        output_table(output, &table);
}
