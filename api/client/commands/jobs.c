/* nnbench jobs and nnbench export. */
#include "api/client/commands/list.h"
#include "api/client/jobs/listing.h"
#include "api/client/output/report.h"
#include "api/client/output/text.h"
#include "api/jobs/csv.h"

#define SCREENFUL 20

typedef struct {
    Output *output;
    bool has_begun, has_jobs;
} Stream;

/* CSV and JSON are written page by page, so that any number of jobs fits in memory. */
static bool write_page(void *context, json_t *jobs, Error *error)
{
    Stream *stream = context;
    Buffer *text = &stream->output->text;
    bool is_csv = stream->output->format == FORMAT_CSV;
    if (!stream->has_begun && is_csv)
        csv_add_header(text);
    else if (!stream->has_begun)
        buffer_add_text(text, "{\"jobs\":[\n");
    stream->has_begun = true;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        if (!is_csv && stream->has_jobs)
            buffer_add_text(text, ",");
        (is_csv ? csv_add_job : add_json)(text, json_array_get(jobs, i));
        stream->has_jobs = true;
    }
    return output_flush(stream->output, error);
}

static bool write_jobs(const Invocation *invocation, Format format, int64_t limit, Error *error)
{
    CLEANUP(output_done) Output output = {format};
    CLEANUP(client_free) Client *client = NULL;
    if (!output_prepare(&output, invocation, error) ||
        !option_integer(invocation, "limit", 1, INT32_MAX, &limit, error) ||
        !client_open(invocation, NULL, &client, error))
        return false;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/jobs");
    path_add_options(&path, invocation, &FILTER_OPTIONS);

    if (output.format == FORMAT_CSV || output.format == FORMAT_JSON) {
        if (!visit_jobs(client, path.bytes, limit, write_page, &(Stream){&output}, error))
            return false;
        buffer_add_text(&output.text, output.format == FORMAT_JSON ? "]}\n" : "");
    } else {
        CLEANUP(json_decref) json_t *jobs = NULL;
        if (!list_jobs(client, path.bytes, limit, &jobs, error))
            return false;
        report_jobs(&output, jobs);
    }
    return output_flush(&output, error);
}

static bool list_newest(Invocation *invocation, Error *error)
{
    return write_jobs(invocation, FORMAT_TABLE, SCREENFUL, error);
}

static bool export_all(Invocation *invocation, Error *error)
{
    return write_jobs(invocation, FORMAT_CSV, ALL_JOBS, error);
}

const Command JOBS_COMMAND = {
    .name = "jobs",
    .summary = "List the newest jobs",
    .details = "Without --limit it lists 20.\n",
    .examples = "nnbench jobs --state failed\n"
                "nnbench jobs --model mobilenet --since 2026-01-31 --limit 100\n",
    .groups = {&FILTER_OPTIONS, &REPORT_OPTIONS},
    .run = list_newest,
};

const Command EXPORT_COMMAND = {
    .name = "export",
    .summary = "Write every job that matches as a report",
    .details = "The format is CSV unless you choose another.\n",
    .examples = "nnbench export --tag nightly --output nightly.csv\n"
                "nnbench export --suite 4 --format bencher\n",
    .groups = {&FILTER_OPTIONS, &REPORT_OPTIONS},
    .run = export_all,
};
