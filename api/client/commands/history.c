/* nnbench history. */
#include <string.h>

#include "api/client/commands/list.h"
#include "api/client/connection/client.h"
#include "api/client/output/differences.h"
#include "api/client/output/job_view.h"
#include "api/client/output/llm_view.h"
#include "api/client/output/text.h"

#define WORKLOAD_KEY_LENGTH 16 /* no id is this long */

static const OptionGroup HISTORY_OPTIONS = {
    "Which jobs",
    (const Option[]){
        {"device", "ID", "Only those on this device", "device"},
        {"board", "NAME", "Only those from this board", "board"},
        {"limit", "N", "Only the newest N; 500 by default", "limit"},
        {0},
    },
};

static void add_flag(Table *facts, const json_t *flag)
{
    CLEANUP(free) char *name = must_format("Job %.0f", number_at(flag, "id"));
    if (strcmp(string_at(flag, "kind"), "step") == 0) {
        const char *phase = string_at(flag, "phase");
        CLEANUP(free) char *ratio = ratio_text(flag);
        table_fact(facts, name, "a step %s%s%sof %s%s", *phase ? "in " : "", phase,
                   *phase ? " time " : "", ratio,
                   json_is_true(json_at(flag, "confirmed")) ? "" : ", not yet confirmed");
    } else {
        table_fact(facts, name, "its output differs from job %.0f's",
                   number_at(flag, "previous_id"));
    }
    add_output_facts(facts, "", json_at(flag, "output_differences"));
    add_change_facts(facts, json_at(flag, "changes"));
}

/* A job's flags, or else what changed at it although its time and its outputs did not. */
static void add_events(Table *facts, const json_t *series, const json_t *point)
{
    bool is_flagged = false;
    size_t index;
    json_t *flag;
    json_array_foreach (json_at(series, "flags"), index, flag) {
        if (json_equal(json_at(flag, "id"), json_at(point, "id"))) {
            add_flag(facts, flag);
            is_flagged = true;
        }
    }
    CLEANUP(free) char *name = must_format("Job %.0f", number_at(point, "id"));
    if (json_is_null(json_object_get(point, "outputs_match")))
        table_fact(facts, name, "its output could not be compared with the one before");
    if (!is_flagged && json_at(point, "changes")) {
        table_fact(facts, name, "no step in time");
        add_change_facts(facts, json_at(point, "changes"));
    }
}

static void add_points(Table *table, const json_t *series, bool with_board)
{
    size_t index, flag_index;
    json_t *point, *flag;
    json_array_foreach (json_at(series, "points"), index, point) {
        CLEANUP(buffer_done) Buffer kinds = {0};
        json_array_foreach (json_at(series, "flags"), flag_index, flag)
            if (json_equal(json_at(flag, "id"), json_at(point, "id")))
                buffer_format(&kinds, "%s%s", kinds.size ? " " : "", string_at(flag, "kind"));
        table_text(table, with_board ? string_at(series, "board") : "");
        table_text(table, string_at(series, "device"));
        table_cell(table, "%.0f", number_at(point, "id"));
        table_text(table, short_time(string_at(point, "finished_at")).text);
        table_text(table, string_at(point, "state"));
        table_text(table, string_at(point, "tune"));
        table_text(table, short_number(number_at(point, "wall_ms")).text);
        table_text(table, short_interval(json_at(point, "ci95")).text);
        add_rate_cells(table, json_at(point, "llm"));
        table_cell(table, "%.8s", string_at(point, "canonical_sha256"));
        table_text(table, kinds.bytes ?: "");
    }
}

static bool show_history(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *history = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    const char *subject = invocation->operands[0];
    buffer_add_text(&path, "/v1/history");
    path_add_query(&path, strlen(subject) < WORKLOAD_KEY_LENGTH ? "job" : "workload", subject);
    path_add_options(&path, invocation, &HISTORY_OPTIONS);
    if (!output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !client_get(client, &history, error, "%s", path.bytes))
        return false;

    CLEANUP(table_done) Table points = {0};
    CLEANUP(table_done) Table flags = {0};
    table_header(
        &points,
        "Board|Device|>Job|Finished (UTC)|State|Tune|>Median ms|>95% interval|" RATE_HEADINGS
        "|Checksum|Flags");
    size_t index, point_index;
    json_t *series, *point;
    bool spans_boards = false;
    json_array_foreach (json_at(history, "series"), index, series)
        spans_boards |=
            strcmp(string_at(series, "board"), string_at(history, "series/0/board")) != 0;
    json_array_foreach (json_at(history, "series"), index, series) {
        add_points(&points, series, spans_boards);
        json_array_foreach (json_at(series, "points"), point_index, point)
            add_events(&flags, series, point);
    }
    return output_view(&output, history, &points, &flags, error);
}

const Command HISTORY_COMMAND = {
    .name = "history",
    .operands = "JOB|WORKLOAD",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Show a workload's results over time, with its steps and changed outputs",
    .details = "The workload is named by the id of any of its jobs, or by its key. An id also\n"
               "finds the jobs of that model from before and after it was trained again.\n",
    .examples = "nnbench history 17 --device cl0\n",
    .groups = {&HISTORY_OPTIONS, &VIEW_OPTIONS},
    .run = show_history,
};
