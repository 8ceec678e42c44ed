/* nnbench compare: the daemon does the statistics, and this turns them into a gate. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "api/client/commands/list.h"
#include "api/client/jobs/follow.h"
#include "api/client/output/html.h"
#include "api/client/output/job_view.h"
#include "api/client/output/names.h"
#include "api/client/output/text.h"

#define DEFAULT_THRESHOLD "5"

typedef struct {
    double threshold_percent;
    bool ignores_outputs;
    size_t pairs, regressions, changed_outputs;
} Gate;

static bool read_gate(const Invocation *invocation, Gate *ret, Error *error)
{
    const char *text = option_value(invocation, "threshold") ?: DEFAULT_THRESHOLD;
    char *end;
    double percent = strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(percent) || percent < 0)
        return fail(error, ERROR_INVALID,
                    "--threshold is a percentage from 0 up, such as 5 or 2.5%%; got \"%.100s\"",
                    text);
    *ret = (Gate){percent, option_value(invocation, "ignore-outputs")};
    return true;
}

/* Counts a pair of jobs, and says what is wrong with it. */
static const char *judge(Gate *gate, const json_t *pair)
{
    bool regressed = strcmp(string_at(pair, "verdict"), "slower") == 0 &&
                     number_at(pair, "ratio") > 1 + gate->threshold_percent / 100;
    bool changed = !gate->ignores_outputs && json_is_false(json_at(pair, "outputs_match"));
    gate->pairs++;
    gate->regressions += regressed;
    gate->changed_outputs += changed;
    return regressed && changed ? "regression, changed output"
           : regressed          ? "regression"
           : changed            ? "changed output"
                                : "";
}

static void add_ratio_cells(Table *table, const json_t *pair)
{
    table_text(table, short_number(number_at(pair, "a_ms")).text);
    table_text(table, short_number(number_at(pair, "b_ms")).text);
    table_text(table, short_number(number_at(pair, "ratio")).text);
    table_text(table, short_interval(json_at(pair, "ci95")).text);
    table_text(table, string_at(pair, "verdict"));
}

static void add_layers(Table *table, const json_t *layers)
{
    table_header(table, "Layer|Operator|>A ms|>B ms|>B over A|>95% interval|Verdict");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        table_text(table, string_at(layer, "name"));
        table_text(table, string_at(layer, "op"));
        add_ratio_cells(table, layer);
    }
}

static void add_pairs(Table *table, const json_t *pairs, Gate *gate)
{
    table_header(table, ">A|>B|>A ms|>B ms|>B over A|>95% interval|Verdict|Gate");
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        table_cell(table, "%.0f", number_at(pair, "a"));
        table_cell(table, "%.0f", number_at(pair, "b"));
        add_ratio_cells(table, pair);
        table_text(table, judge(gate, pair));
    }
}

static void add_side(Table *facts, const char *name, Kind kind, const json_t *side)
{
    double id = number_at(side, "id");
    if (kind == KIND_SUITE) {
        table_fact(facts, name, "suite %.0f: %.0f of %.0f jobs done", id,
                   number_at(side, "counts/done"), number_at(side, "total"));
        return;
    }
    CLEANUP(free) char *title = job_title(side);
    table_fact(facts, name, "job %.0f: %s on %s, %s ms", id, title, string_at(side, "device"),
               short_number(number_at(side, "result/timing/wall_ms/median")).text);
}

static void add_summary(Table *facts, const json_t *comparison)
{
    CLEANUP(free) char *ratio = ratio_text(comparison);
    table_fact(facts, "B over A", "%s", ratio);
    if (json_at(comparison, "device_ms")) {
        CLEANUP(free) char *on_device = ratio_text(json_at(comparison, "device_ms"));
        table_fact(facts, "On the device", "%s", on_device);
    }
    table_fact(facts, "Outputs", "%s%s",
               json_is_true(json_at(comparison, "outputs_match")) ? "match" : "differ",
               json_is_false(json_at(comparison, "same_workload"))
                   ? " (the workloads are not the same)"
                   : "");
    add_change_facts(facts, json_at(comparison, "changes"));
    size_t lone_a = json_array_size(json_at(comparison, "unpaired/a"));
    size_t lone_b = json_array_size(json_at(comparison, "unpaired/b"));
    if (lone_a || lone_b)
        table_fact(facts, "Not compared", "%zu jobs of A, %zu of B", lone_a, lone_b);
}

static Short share_text(size_t count, const Gate *gate)
{
    Short share = {""};
    if (gate->pairs > 1)
        snprintf(share.text, sizeof share.text, " in %zu of %zu pairs", count, gate->pairs);
    return share;
}

static ExitCode conclude(const Gate *gate, Kind kind, const json_t *b)
{
    if (gate->regressions)
        say("nnbench: regression: B is slower by more than %g%%%s", gate->threshold_percent,
            share_text(gate->regressions, gate).text);
    if (gate->changed_outputs)
        say("nnbench: the output changed%s; --ignore-outputs allows that",
            share_text(gate->changed_outputs, gate).text);
    if (exit_code_for(b) != EXIT_OK) {
        say("nnbench: %s %.0f is not done: its state is %s", kind_name(kind), number_at(b, "id"),
            string_at(b, "state"));
        return EXIT_JOB_FAILED;
    }
    return gate->changed_outputs ? EXIT_OUTPUT_CHANGED
           : gate->regressions   ? EXIT_REGRESSION
                                 : EXIT_OK;
}

/* A gate must not pass on the first half of a suite. */
static bool fetch_side(Client *client, const Invocation *invocation, int index, Kind kind,
                       json_t **ret, Error *error)
{
    int64_t id;
    return operand_id(invocation, index, &id, error) &&
           client_get(client, ret, error, "/v1/%ss/%" PRId64, kind_name(kind), id) &&
           follow(client, kind, false, ret, error);
}

static bool compare(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(json_decref) json_t *a = NULL;
    CLEANUP(json_decref) json_t *b = NULL;
    CLEANUP(json_decref) json_t *comparison = NULL;
    Kind kind = option_value(invocation, "suite") ? KIND_SUITE : KIND_JOB;
    Gate gate;
    if (!read_gate(invocation, &gate, error) || !output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !fetch_side(client, invocation, 0, kind, &a, error) ||
        !fetch_side(client, invocation, 1, kind, &b, error))
        return false;
    if (!client_get(client, &comparison, error, "/v1/compare?kind=%s&a=%.0f&b=%.0f",
                    kind_name(kind), number_at(a, "id"), number_at(b, "id"))) {
        if (error->kind == ERROR_CONFLICT)
            invocation->exit_code = EXIT_JOB_FAILED;
        return false;
    }

    CLEANUP(table_done) Table facts = {0};
    CLEANUP(table_done) Table details = {0};
    add_side(&facts, "A", kind, a);
    add_side(&facts, "B", kind, b);
    add_summary(&facts, comparison);
    if (kind == KIND_SUITE)
        add_pairs(&details, json_at(comparison, "pairs"), &gate);
    else
        judge(&gate, comparison);
    if (json_array_size(json_at(comparison, "layers")))
        add_layers(&details, json_at(comparison, "layers"));
    if (output.format == FORMAT_HTML ? !html_comparison(&output, client, a, b, comparison, error) ||
                                           !output_flush(&output, error)
                                     : !output_view(&output, comparison, &facts, &details, error))
        return false;
    invocation->exit_code = conclude(&gate, kind, b);
    return true;
}

static const OptionGroup COMPARE_OPTIONS = {
    "The gate",
    (const Option[]){
        {"suite", NULL, "The ids are suites'; each pair of their jobs is judged"},
        {"threshold", "PERCENT", "How much slower B may be; " DEFAULT_THRESHOLD " by default"},
        {"ignore-outputs", NULL, "Allow the outputs to differ"},
        {0},
    },
};

const Command COMPARE_COMMAND = {
    .name = "compare",
    .operands = "A B",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Compare two jobs or suites, and fail on a regression",
    .details = "A is the baseline's id. It waits for both to end, and exits with 1 if B is not\n"
               "done, else 5 if an output changed, else 4 if B is slower beyond the noise and\n"
               "by more than the threshold.\n",
    .examples = "nnbench compare 17 23\n"
                "nnbench compare --suite 4 5 --threshold 10 --format markdown\n",
    .groups = {&COMPARE_OPTIONS, &VIEW_OR_HTML_OPTIONS},
    .run = compare,
};
