/* Where a command's answer goes, and in which format. */
#pragma once

#include <stdio.h>

#include "api/client/command.h"
#include "api/client/output/table.h"

typedef enum {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_MARKDOWN,
    FORMAT_CSV,
    FORMAT_JUNIT,
    FORMAT_LAVA,
    FORMAT_BENCHER,
    FORMAT_HTML,
} Format;

/* A command has one of these, which says what it can write: the formats for jobs, or only the first
 * three. Either comes with HTML too, for a command whose answer is a page of the dashboard. */
extern const OptionGroup REPORT_OPTIONS, REPORT_OR_HTML_OPTIONS, VIEW_OPTIONS, VIEW_OR_HTML_OPTIONS;

typedef struct {
    int grouping;
    const char *match; /* NULL for every layer */
    int64_t rows;      /* 0 for all */
} ProfileOptions;

/* Start from {0}, or set the default format. */
typedef struct {
    Format format;
    const char *path; /* NULL for standard output */
    Buffer text;      /* what is yet to be written */
    FILE *stream;
    ProfileOptions profile;
} Output;

/* Call it before the work, so that a bad format or path does not waste an hour's run. It leaves an
 * existing file as it is until there is something to write. */
bool output_prepare(Output *output, const Invocation *invocation, Error *error);

void output_table(Output *output, const Table *table);

/* Writes the text so far. */
bool output_flush(Output *output, Error *error);

/* Writes the document if the format is JSON, and else the tables, which may be NULL. */
bool output_view(Output *output, const json_t *document, const Table *first, const Table *second,
                 Error *error);

void output_done(Output *output);

static inline void output_done_at_exit(Output *output)
{
    output_done(output);
}
