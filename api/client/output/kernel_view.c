#include "api/client/output/kernel_view.h"

#include <string.h>

#include "api/client/output/job_view.h"

static const json_t *best_candidate(const json_t *kernel)
{
    const json_t *best = json_at(kernel, "best");
    return best ? json_array_get(json_at(kernel, "candidates"), (size_t)json_integer_value(best))
                : NULL;
}

Short kernel_summary(const json_t *kernel)
{
    const json_t *best = best_candidate(kernel);
    return best ? short_number(number_at(best, "ratio")) : (Short){""};
}

void add_kernel_facts(Table *facts, const json_t *result, const char *side)
{
    const json_t *kernel = json_at(result, "kernel");
    if (!kernel)
        return;
    CLEANUP(buffer_done) Buffer arguments = {0};
    size_t index;
    json_t *argument;
    json_array_foreach (json_at(kernel, "arguments"), index, argument)
        buffer_format(&arguments, "%s%s %s", index ? ", " : "", string_at(argument, "name"),
                      short_shape(json_at(argument, "shape")).text);
    table_fact(facts, "Kernel", "%s%s(%s)", side, string_at(kernel, "name"), arguments.bytes ?: "");
    if (!best_candidate(kernel))
        return;
    CLEANUP(free) char *ratio = ratio_text(best_candidate(kernel));
    table_fact(facts, "Over built-in", "%s: candidate %.0f against %s", ratio,
               number_at(kernel, "best") + 1, string_at(kernel, "builtin/variant"));
}

static void add_candidate(Table *table, const json_t *kernel, size_t index)
{
    const json_t *row = json_array_get(json_at(kernel, "candidates"), index);
    table_cell(table, "%zu", index + 1);
    table_text(table, string_at(row, "options"));
    table_text(table, short_shape(json_at(row, "global")).text);
    table_text(table, json_at(row, "local") ? short_shape(json_at(row, "local")).text : "auto");
    table_text(table, short_number(number_at(row, "wall_ms")).text);
    table_text(table, short_number(number_at(row, "builtin_wall_ms")).text);
    table_text(table, short_number(number_at(row, "ratio")).text);
    table_text(table, short_interval(json_at(row, "ci95")).text);
    table_cell(table, "%s%s", string_at(row, "status"),
               number_at(kernel, "best") == (double)index ? ", best" : "");
}

/* A build log has many lines, and the candidates that share a build share it. */
static void add_faults(Output *output, const json_t *rows)
{
    CLEANUP(table_done) Table faults = {0};
    const char *previous = "";
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *detail = string_at(json_array_get(rows, i), "detail");
        CLEANUP(free) char *name = must_format("Candidate %zu", i + 1);
        CLEANUP(free) char *lines = must_strdup(strcmp(detail, previous) ? detail : "the same");
        for (char *rest = lines, *line; *detail && (line = strsep(&rest, "\n"));)
            if (*line)
                table_fact(&faults, line == lines ? name : "", "%s", line);
        previous = *detail ? detail : previous;
    }
    if (faults.cell_count)
        output_table(output, &faults);
}

void add_kernel_candidates(Output *output, const json_t *result, const char *side)
{
    const json_t *kernel = json_at(result, "kernel");
    if (!kernel)
        return;
    CLEANUP(table_done) Table table = {0};
    CLEANUP(free)
    char *headings =
        must_format(">%sNo.|Options|Global|Local|>ms|>Built-in ms|>Ratio|95%%|Status", side);
    table_header(&table, headings);
    for (size_t i = 0; i < json_array_size(json_at(kernel, "candidates")); i++)
        add_candidate(&table, kernel, i);
    output_table(output, &table);
    add_faults(output, json_at(kernel, "candidates"));
}
