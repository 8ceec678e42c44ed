/* nnbench farm fleet. */
#include "api/client/farm/fleet.h"

#include <string.h>

#include "api/client/farm/farm.h"
#include "api/client/farm/hub.h"
#include "api/client/output/names.h"
#include "api/client/output/text.h"

#define BOARDS_PER_TABLE 5

static const OptionGroup FLEET_OPTIONS = {
    "Which part",
    (const Option[]){
        {"board", "TEXT", "Only boards with this in their name or their hardware's", "board"},
        {"workload", "TEXT", "Only operators and models with this in their name", "workload"},
        {"tag", "TEXT", "Only the boards and workloads of jobs with this tag", "tag"},
        {"boards", "N", "Show this many boards (50)", "boards"},
        {"workloads", "N", "Show this many workloads (50)", "workloads"},
        {0},
    },
};

static char *mark_words(const json_t *marks)
{
    char *words = join_words(marks);
    for (char *at = words; *at; at++)
        *at = (char)(*at == ' ' ? ',' : *at);
    return words;
}

static void add_boards(Output *output, const json_t *boards)
{
    CLEANUP(table_done) Table table = {0};
    table_header(&table, "Board|Device|Hardware|>Workloads|Latest (UTC)|Marks");
    size_t index, mark_index;
    json_t *board, *mark;
    json_array_foreach (boards, index, board) {
        CLEANUP(buffer_done) Buffer marks = {0};
        json_array_foreach (json_at(board, "marks"), mark_index, mark) {
            const char *name = json_string_value(mark) ?: "";
            buffer_format(&marks, "%s%s (%.0f)", mark_index ? ", " : "", name,
                          json_get_number(json_at(board, "counts"), name, 0));
        }
        table_text(&table, string_at(board, "board"));
        table_text(&table, string_at(board, "device"));
        table_text(&table, string_at(board, "hardware"));
        table_text(&table, short_integer(number_at(board, "workloads")).text);
        table_text(&table, short_time(string_at(board, "finished_at")).text);
        table_text(&table, marks.bytes ?: "");
    }
    output_table(output, &table);
}

static void add_cell(Table *table, const json_t *cell)
{
    CLEANUP(free) char *marks = mark_words(json_at(cell, "marks"));
    Short time = short_number(number_at(cell, "median_ms"));
    if (strstr(marks, "slower"))
        table_cell(table, "[%s x%.2f] %s", marks, number_at(cell, "ratio"), time.text);
    else if (*marks)
        table_cell(table, "[%s] %s", marks, time.text);
    else
        table_text(table, time.text);
}

static void add_times(Output *output, const json_t *fleet, size_t first, size_t end)
{
    CLEANUP(table_done) Table table = {0};
    CLEANUP(buffer_done) Buffer headings = {0};
    buffer_add_text(&headings, "Median ms");
    for (size_t i = first; i < end; i++) {
        const json_t *board = json_array_get(json_at(fleet, "boards"), i);
        CLEANUP(free)
        char *name = must_format("%s %s", string_at(board, "board"), string_at(board, "device"));
        for (char *bar; (bar = strchr(name, '|'));)
            *bar = '/';
        buffer_format(&headings, "|>%s", name);
    }
    table_header(&table, headings.bytes);
    size_t index;
    json_t *workload;
    json_array_foreach (json_at(fleet, "workloads"), index, workload) {
        CLEANUP(free) char *title = job_title(workload);
        table_text(&table, title);
        for (size_t i = first; i < end; i++)
            add_cell(&table, json_array_get(json_at(workload, "cells"), i));
    }
    output_table(output, &table);
}

void report_fleet(Output *output, const json_t *fleet)
{
    size_t boards = json_array_size(json_at(fleet, "boards"));
    if (!boards) {
        buffer_add_text(&output->text, "The hub has no such results.\n");
        return;
    }
    add_boards(output, json_at(fleet, "boards"));
    for (size_t first = 0; first < boards; first += BOARDS_PER_TABLE)
        add_times(output, fleet, first, MIN(first + BOARDS_PER_TABLE, boards));
    buffer_format(
        &output->text, "\nBoards: %zu of %.0f shown, %.0f marked. Workloads: %zu of %.0f shown.\n",
        boards, number_at(fleet, "total_boards"), number_at(fleet, "marked_boards"),
        json_array_size(json_at(fleet, "workloads")), number_at(fleet, "total_workloads"));
}

static bool show_fleet(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *hub = NULL;
    CLEANUP(json_decref) json_t *fleet = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    buffer_add_text(&path, "/v1/hub/fleet");
    path_add_options(&path, invocation, &FLEET_OPTIONS);
    if (!output_prepare(&output, invocation, error) || !hub_open(invocation, &hub, error) ||
        !client_get(hub, &fleet, error, "%s", path.bytes))
        return false;
    if (output.format == FORMAT_JSON)
        add_json(&output.text, fleet);
    else
        report_fleet(&output, fleet);
    return output_flush(&output, error);
}

const Command FARM_FLEET = {
    .name = "fleet",
    .summary = "Show workloads against boards, with the odd ones first",
    .details = "Each cell is a board's latest result. The marks are checksum_differs (from the\n"
               "fleet's, for an 8-bit job), wrong_output, failed, and slower (than its twins).\n",
    .examples = "nnbench farm fleet --hub lab-hub\n"
                "nnbench farm fleet --board g52 --workload mobilenet --json\n",
    .groups = {&HUB_OPTIONS, &FLEET_OPTIONS, &VIEW_OPTIONS},
    .run = show_fleet,
};
