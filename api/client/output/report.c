#include "api/client/output/report.h"

#include <string.h>

#include "api/client/output/accuracy_view.h"
#include "api/client/output/ci_formats.h"
#include "api/client/output/device_ratios.h"
#include "api/client/output/job_view.h"
#include "api/client/output/kernel_view.h"
#include "api/client/output/llm_view.h"
#include "api/client/output/names.h"
#include "api/client/output/text.h"
#include "api/jobs/csv.h"

static bool spans_boards(const json_t *jobs)
{
    for (size_t i = 1; i < json_array_size(jobs); i++)
        if (strcmp(string_at(json_array_get(jobs, i), "board"), string_at(jobs, "0/board")) != 0)
            return true;
    return false;
}

static void add_row(Table *table, const json_t *job, bool with_board)
{
    CLEANUP(free) char *title = job_title(job);
    CLEANUP(free) char *tags = join_words(json_at(job, "request/tags"));
    CLEANUP(free) char *warnings = join_words(json_at(job, "result/warnings"));
    const json_t *wall = json_at(job, "result/timing/wall_ms");
    table_text(table, short_integer(number_at(job, "id")).text);
    table_text(table, string_at(job, "state"));
    table_text(table, with_board ? string_at(job, "board") : "");
    table_text(table, string_at(job, "device"));
    table_text(table, title);
    table_text(table, short_number(number_at(wall, "median")).text);
    table_text(table, short_interval(json_at(wall, "ci95")).text);
    add_rate_cells(table, json_at(job, "result/llm"));
    table_text(table, string_at(job, "result/verify/status"));
    table_text(table, accuracy_summary(json_at(job, "result/accuracy")).text);
    table_text(table, kernel_summary(json_at(job, "result/kernel")).text);
    table_text(table, tags);
    table_text(table, json_at(job, "error") ? string_at(job, "error/title") : warnings);
}

static void add_table(Output *output, const json_t *jobs, bool with_board)
{
    CLEANUP(table_done) Table table = {0};
    table_header(&table, ">ID|State|Board|Device|Job|>Median ms|>95% interval|" RATE_HEADINGS
                         "|Verify|Against f32|>Over built-in|Tags|Notes");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        add_row(&table, json_array_get(jobs, i), with_board);
    output_table(output, &table);
}

void report_jobs(Output *output, const json_t *jobs)
{
    Buffer *text = &output->text;
    bool with_board = spans_boards(jobs);
    switch (output->format) {
    case FORMAT_TABLE:
    case FORMAT_MARKDOWN:
        add_table(output, jobs, with_board);
        break;
    case FORMAT_HTML: /* has no page for a list, and output_prepare refuses it */
        break;
    case FORMAT_JSON: {
        CLEANUP(json_decref) json_t *list = json_pack("{s:O}", "jobs", jobs);
        add_json(text, list);
        break;
    }
    case FORMAT_CSV:
        csv_add_header(text);
        for (size_t i = 0; i < json_array_size(jobs); i++)
            csv_add_job(text, json_array_get(jobs, i));
        break;
    case FORMAT_JUNIT:
    case FORMAT_LAVA:
    case FORMAT_BENCHER: {
        CLEANUP(json_decref) json_t *cases = cases_by_key(jobs, with_board);
        (output->format == FORMAT_JUNIT  ? add_junit
         : output->format == FORMAT_LAVA ? add_lava
                                         : add_bencher)(text, cases);
        break;
    }
    }
}

void report_job(Output *output, const json_t *job)
{
    if (output->format == FORMAT_JSON) {
        add_json(&output->text, job);
    } else if (output->format == FORMAT_TABLE || output->format == FORMAT_MARKDOWN) {
        job_view(output, job);
    } else {
        CLEANUP(json_decref) json_t *jobs = json_pack("[O]", job);
        report_jobs(output, jobs);
    }
}

void report_suite(Output *output, const json_t *suite, const json_t *jobs)
{
    if (output->format == FORMAT_JSON) {
        CLEANUP(json_decref) json_t *whole = json_deep_copy(suite);
        json_object_set_new(whole, "jobs", json_pack("O", jobs));
        add_json(&output->text, whole);
        return;
    }
    report_jobs(output, jobs);
    if (output->format != FORMAT_TABLE && output->format != FORMAT_MARKDOWN)
        return;
    CLEANUP(buffer_done) Buffer line = {0};
    buffer_format(&line, "\nSuite %.0f", number_at(suite, "id"));
    if (json_at(suite, "name")) {
        buffer_add_text(&line, ", ");
        add_printable(&line, string_at(suite, "name"), "");
    }
    const char *state, *separator = ":";
    json_t *count;
    json_object_foreach (json_at(suite, "counts"), state, count) {
        if (!json_integer_value(count))
            continue;
        buffer_format(&line, "%s %.0f %s", separator, json_number_value(count), state);
        separator = ",";
    }
    buffer_add_text(&line, "\n");
    add_printable(&output->text, line.bytes, "\n");
    add_device_ratios(output, jobs);
}
