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
} Format;

/* A command has one of these: every format, for jobs, or only the first three. */
extern const OptionGroup REPORT_OPTIONS, VIEW_OPTIONS;

/* Start from {0}, or set the default format. */
typedef struct {
    Format format;
    const char *path; /* NULL for standard output */
    Buffer text;      /* what is yet to be written */
    FILE *stream;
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
