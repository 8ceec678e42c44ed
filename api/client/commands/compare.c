/* nnbench compare: compares two jobs or suites, and exits with a status that CI can gate on. It
 * runs the daemon's comparison code locally, so that either side may be a file and the verdict
 * matches the dashboard's. */
#include <math.h>
#include <string.h>

#include "api/client/commands/list.h"
#include "api/client/jobs/sides.h"
#include "api/client/output/differences.h"
#include "api/client/output/html.h"
#include "api/client/output/job_view.h"
#include "api/client/output/llm_view.h"
#include "api/client/output/names.h"
#include "api/client/output/text.h"
#include "compare/gate.h"

#define MAX_NAMED_JOBS 10

/* Parses a non-negative number, optionally followed by `unit`. */
static bool read_amount(const char *text, const char *unit, double *ret)
{
    char *end;
    *ret = strtod(text, &end);
    return end != text && (!*end || strcmp(end, unit) == 0) && isfinite(*ret) && *ret >= 0;
}

static bool read_rules(const Invocation *invocation, GateRules *ret, double *ret_budget_ms,
                       Error *error)
{
    const char *threshold = option_value(invocation, "threshold") ?: DEFAULT_THRESHOLD;
    const char *budget = option_value(invocation, "budget");
    *ret = (GateRules){.ignores_outputs = option_value(invocation, "ignore-outputs"),
                       .is_strict = option_value(invocation, "strict")};
    *ret_budget_ms = 0;
    if (!read_amount(threshold, "%", &ret->threshold_percent))
        return fail(error, ERROR_INVALID,
                    "--threshold is a percentage from 0 up, such as 5 or 2.5%%; got \"%.100s\"",
                    threshold);
    if (budget && (!read_amount(budget, "ms", ret_budget_ms) || *ret_budget_ms == 0))
        return fail(error, ERROR_INVALID,
                    "--budget is a time in milliseconds above 0, such as 16.7; got \"%.100s\"",
                    budget);
    return true;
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

static const char *gate_text(const json_t *group, const GateRules *rules)
{
    bool regressed = json_is_true(json_at(group, "regression"));
    const json_t *match = json_at(group, "outputs_match");
    if (rules->ignores_outputs || json_is_true(match))
        return regressed ? "regression" : "";
    if (!match)
        return regressed ? "regression, output not compared" : "output not compared";
    return regressed ? "regression, changed output" : "changed output";
}

/* {id: title} */
static json_t *job_titles(const json_t *jobs)
{
    json_t *titles = json_object(), *job;
    size_t index;
    json_array_foreach (jobs, index, job) {
        CLEANUP(free) char *title = job_title(job);
        json_object_set_new(titles, short_integer(number_at(job, "id")).text, json_text(title));
    }
    return titles;
}

static void add_groups(Table *table, Table *facts, const json_t *groups, const Sides *sides,
                       const GateRules *rules)
{
    CLEANUP(json_decref) json_t *titles = job_titles(sides->b.jobs);
    table_header(table, ">A|>B|Job|>Repeats|>A ms|>B ms|>B over A|>95% interval|Verdict|Gate");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        Short id = short_integer(number_at(group, "b/0"));
        size_t repeats_a = json_array_size(json_at(group, "a"));
        size_t repeats_b = json_array_size(json_at(group, "b"));
        table_cell(table, "%.0f", number_at(group, "a/0"));
        table_text(table, id.text);
        table_text(table, json_get_string(titles, id.text));
        if (repeats_a > 1 || repeats_b > 1)
            table_cell(table, "%zu, %zu", repeats_a, repeats_b);
        else
            table_text(table, "");
        add_ratio_cells(table, group);
        table_text(table, gate_text(group, rules));
        CLEANUP(free) char *name = must_format("Job %s", id.text);
        CLEANUP(free) char *prefix = must_format("%s, ", name);
        add_phase_facts(facts, prefix, json_at(group, "phases"));
        add_output_facts(facts, name, json_at(group, "output_differences"));
    }
}

static void add_side(Table *facts, const char *name, Kind kind, const ComparedSide *side)
{
    const json_t *document = side->document;
    CLEANUP(free)
    char *source = must_format("%s %.0f%s%s", kind_name(kind), number_at(document, "id"),
                               side->path ? " in " : "", side->path ?: "");
    if (kind == KIND_SUITE) {
        table_fact(facts, name, "%s: %.0f of %.0f jobs done", source,
                   number_at(document, "counts/done"), number_at(document, "total"));
        return;
    }
    CLEANUP(free) char *title = job_title(document);
    table_fact(facts, name, "%s: %s on %s, %s ms", source, title, string_at(document, "device"),
               short_number(number_at(document, "result/timing/wall_ms/median")).text);
}

static void add_unpaired(Table *facts, const char *name, const json_t *ids,
                         const ComparedSide *side)
{
    CLEANUP(json_decref) json_t *titles = job_titles(side->jobs);
    for (size_t i = 0; i < MIN(json_array_size(ids), MAX_NAMED_JOBS); i++) {
        Short id = short_integer(json_number_value(json_array_get(ids, i)));
        table_fact(facts, "", "%s's job %s: %s", name, id.text, json_get_string(titles, id.text));
    }
}

static void add_summary(Table *facts, const json_t *comparison, const Sides *sides)
{
    add_side(facts, "A", sides->kind, &sides->a);
    add_side(facts, "B", sides->kind, &sides->b);
    CLEANUP(free) char *ratio = ratio_text(comparison);
    table_fact(facts, "B over A", "%s", ratio);
    add_phase_facts(facts, "", json_at(comparison, "phases"));
    if (json_at(comparison, "device_ms")) {
        CLEANUP(free) char *on_device = ratio_text(json_at(comparison, "device_ms"));
        table_fact(facts, "On the device", "%s", on_device);
    }
    add_change_facts(facts, json_at(comparison, "changes"));
    const json_t *lone_a = json_at(comparison, "unpaired/a");
    const json_t *lone_b = json_at(comparison, "unpaired/b");
    if (json_array_size(lone_a) || json_array_size(lone_b)) {
        table_fact(facts, "Not compared", "%zu jobs of A, %zu of B", json_array_size(lone_a),
                   json_array_size(lone_b));
        add_unpaired(facts, "A", lone_a, &sides->a);
        add_unpaired(facts, "B", lone_b, &sides->b);
    }
    const json_t *match = json_at(comparison, "outputs_match");
    const char *outputs = json_is_true(match) ? "match" : "differ";
    table_fact(facts, "Outputs", "%s%s", match ? outputs : "could not be compared",
               json_is_false(json_at(comparison, "same_workload"))
                   ? " (the workloads are not the same)"
                   : "");
    add_output_facts(facts, "", json_at(comparison, "output_differences"));
}

static bool write_comparison(Output *output, Client *client, const json_t *comparison,
                             const Sides *sides, const GateRules *rules, Error *error)
{
    if (output->format == FORMAT_HTML)
        return html_comparison(output, client, sides->a.document, sides->b.document, comparison,
                               error) &&
               output_flush(output, error);
    CLEANUP(table_done) Table facts = {0};
    CLEANUP(table_done) Table details = {0};
    add_summary(&facts, comparison, sides);
    if (sides->kind == KIND_SUITE)
        add_groups(&details, &facts, json_at(comparison, "groups"), sides, rules);
    if (json_array_size(json_at(comparison, "layers")))
        add_layers(&details, json_at(comparison, "layers"));
    table_fact(&facts, "Gate", "%s",
               json_is_true(json_at(comparison, "gate/passed")) ? "passed" : "failed");
    return output_view(output, comparison, &facts, &details, error);
}

static Short share_text(const json_t *gate, const char *count)
{
    Short share = {""};
    if (number_at(gate, "judged") > 1)
        snprintf(share.text, sizeof share.text, " in %.0f of %.0f pairs", number_at(gate, count),
                 number_at(gate, "judged"));
    return share;
}

static ExitCode conclude(const json_t *comparison, const Sides *sides, const GateRules *rules)
{
    const json_t *gate = json_at(comparison, "gate"), *b = sides->b.document;
    bool regressed = number_at(gate, "regressions") > 0;
    bool changed = number_at(gate, "changed_outputs") > 0;
    const char *strictly = rules->is_strict ? "" : "; --strict fails on that";
    if (regressed)
        say("nnbench: regression: B is slower by more than %g%%%s", rules->threshold_percent,
            share_text(gate, "regressions").text);
    say_over_budget(json_at(comparison, "over_budget"));
    if (changed)
        say("nnbench: the output changed%s; --ignore-outputs allows that",
            share_text(gate, "changed_outputs").text);
    if (number_at(gate, "uncompared_outputs") > 0)
        say("nnbench: the outputs could not be compared%s%s",
            share_text(gate, "uncompared_outputs").text, strictly);
    if (number_at(gate, "unpaired") > 0)
        say("nnbench: jobs without a partner: %.0f%s", number_at(gate, "unpaired"), strictly);
    if (exit_code_for(b) != EXIT_OK || number_at(gate, "not_done") > 0) {
        say("nnbench: %s %.0f is not done: its state is %s", kind_name(sides->kind),
            number_at(b, "id"), string_at(b, "state"));
        return EXIT_JOB_FAILED;
    }
    if (changed)
        return EXIT_OUTPUT_CHANGED;
    if (regressed || number_at(gate, "over_budget") > 0)
        return EXIT_REGRESSION;
    return json_is_true(json_at(gate, "passed")) ? EXIT_OK : EXIT_NOT_COMPARED;
}

static bool compare(Invocation *invocation, Error *error)
{
    CLEANUP(output_done) Output output = {0};
    CLEANUP(client_free) Client *client = NULL;
    CLEANUP(sides_done) Sides sides = {0};
    CLEANUP(json_decref) json_t *comparison = NULL;
    GateRules rules;
    double budget_ms;
    if (!read_rules(invocation, &rules, &budget_ms, error) ||
        !output_prepare(&output, invocation, error) ||
        !client_open(invocation, NULL, &client, error) ||
        !sides_load(client, invocation, &sides, error))
        return false;
    if (!sides_compare(client, &sides, &comparison, error)) {
        if (error->kind == ERROR_CONFLICT)
            invocation->exit_code = EXIT_JOB_FAILED;
        return false;
    }
    json_object_set_new(comparison, "over_budget", find_over_budget(sides.b.jobs, budget_ms));
    gate_judge(comparison, &rules);
    if (!write_comparison(&output, client, comparison, &sides, &rules, error))
        return false;
    invocation->exit_code = conclude(comparison, &sides, &rules);
    return true;
}

static const OptionGroup COMPARE_OPTIONS = {
    "The gate",
    (const Option[]){
        {"suite", NULL, "The ids are suites'; each job is judged by all of its repeats"},
        {"threshold", "PERCENT", "How much slower B may be; " DEFAULT_THRESHOLD " by default"},
        {"budget", "MS", "How long a job of B may take, if it has no budget of its own"},
        {"ignore-outputs", NULL, "Allow the outputs to differ"},
        {"strict", NULL, "Also fail on a job without a partner, or outputs not compared"},
        {0},
    },
};

const Command COMPARE_COMMAND = {
    .name = "compare",
    .operands = "A B",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Compare two jobs or suites, and fail on a regression",
    .details = "A is the baseline. Each is an id, or a file from \"show --output FILE.json\".\n"
               "It waits for both to end, and exits with 1 if B is not done, else 5 if an\n"
               "output changed, else 4 if B is over a budget, or slower beyond the noise and\n"
               "by more than the threshold, else 6 if --strict is not met.\n",
    .examples = "nnbench compare 17 23\n"
                "nnbench compare baseline.json 5 --strict\n"
                "nnbench compare --suite 4 5 --threshold 10 --format markdown\n",
    .completions = "FILE",
    .groups = {&COMPARE_OPTIONS, &VIEW_OR_HTML_OPTIONS},
    .run = compare,
};
