#include "api/client/output/job_view.h"

#include <math.h>
#include <string.h>

#include "api/client/output/accuracy_view.h"
#include "api/client/output/device_ratios.h"
#include "api/client/output/kernel_view.h"
#include "api/client/output/llm_view.h"
#include "api/client/output/names.h"
#include "api/client/output/profile_view.h"
#include "api/client/output/text.h"
#include "base/json_print.h"

#define CHECKSUM_DIGITS 16

char *ratio_text(const json_t *comparison)
{
    return must_format("%s (%s), %s", short_number(number_at(comparison, "ratio")).text,
                       short_interval(json_at(comparison, "ci95")).text,
                       string_at(comparison, "verdict"));
}

static void add_state(Table *facts, const json_t *job)
{
    CLEANUP(free) char *name = must_format("Job %.0f", number_at(job, "id"));
    CLEANUP(free) char *title = job_title(job);
    table_fact(facts, name, "%s", title);
    const char *doing =
        json_string_value(json_at(job, "waiting_for") ?: json_at(job, "progress/phase"));
    table_fact(facts, "State", "%s%s%s", string_at(job, "state"), doing ? ": " : "", doing ?: "");
    const char *device = string_at(job, "result/environment/device");
    table_fact(facts, "Device", "%s on %s%s%s", string_at(job, "device"), string_at(job, "board"),
               *device ? ": " : "", device);
    const json_t *runtime = json_at(job, "result/runtime");
    CLEANUP(free) char *runner = runtime ? runtime_text(runtime) : NULL;
    if (runner)
        table_fact(facts, "Runtime", "%s; transfers are %s the time", runner,
                   json_is_true(json_at(runtime, "transfers_timed")) ? "inside" : "outside");
    CLEANUP(free) char *tags = join_words(json_at(job, "request/tags"));
    if (*tags)
        table_fact(facts, "Tags", "%s", tags);
}

static void add_time(Table *facts, const char *name, const json_t *summary)
{
    if (!summary)
        return;
    Short median = short_number(number_at(summary, "median"));
    if (number_at(summary, "min") == number_at(summary, "max"))
        table_fact(facts, name, "%s ms", median.text);
    else
        table_fact(facts, name, "%s ms (95%%: %s), min %s, p99 %s", median.text,
                   short_interval(json_at(summary, "ci95")).text,
                   short_number(number_at(summary, "min")).text,
                   short_number(number_at(summary, "p99")).text);
}

static void add_energy(Table *facts, const json_t *conditions)
{
    if (json_at(conditions, "energy_per_run_mj"))
        table_fact(facts, "Energy", "%s mJ a run",
                   short_number(number_at(conditions, "energy_per_run_mj")).text);
    if (json_at(conditions, "energy_above_idle_mj"))
        table_fact(facts, "Above idle", "%s mJ a run, with %s W at idle",
                   short_number(number_at(conditions, "energy_above_idle_mj")).text,
                   short_number(number_at(conditions, "idle_power_w")).text);
    if (json_at(conditions, "power_sensor"))
        table_fact(facts, "Power", "%s W on %s",
                   short_number(number_at(conditions, "during/power_w/mean")).text,
                   string_at(conditions, "power_sensor"));
}

static void add_timing(Table *facts, const json_t *result)
{
    add_llm_facts(facts, json_at(result, "llm"));
    add_time(facts, "Wall time", json_at(result, "timing/wall_ms"));
    add_time(facts, "Device time", json_at(result, "timing/device_ms"));
    table_fact(facts, "Runs", "%.0f, stopped by %s", number_at(result, "timing/runs"),
               string_at(result, "timing/stopped_by"));
    table_fact(facts, "Set-up", "%s ms (compile %s, tune %s)",
               short_number(number_at(result, "setup_ms/total")).text,
               short_number(number_at(result, "setup_ms/compile")).text,
               short_number(number_at(result, "setup_ms/tune")).text);
    const json_t *roofline = json_at(result, "roofline");
    if (json_at(roofline, "efficiency"))
        table_fact(facts, "Roofline", "%.0f%% of the %s bound, %s GFLOP/s, %s GB/s",
                   100 * number_at(roofline, "efficiency"), string_at(roofline, "bound"),
                   short_number(number_at(roofline, "gflops")).text,
                   short_number(number_at(roofline, "gbs")).text);
    if (json_at(result, "sustained"))
        table_fact(facts, "Sustained", "%s ms at first, %s ms at last",
                   short_number(number_at(result, "sustained/first_ms")).text,
                   short_number(number_at(result, "sustained/last_ms")).text);
    add_energy(facts, json_at(result, "conditions"));
    if (json_at(result, "counters"))
        table_fact(facts, "Counters", "from %s%s", string_at(result, "counters/source"),
                   json_is_true(json_at(result, "counters/untried_on_hardware"))
                       ? ", untried on hardware"
                       : "");
}

static double megabytes(const json_t *memory, const char *name)
{
    return number_at(memory, name) / 1e6;
}

static void add_memory(Table *facts, const json_t *memory)
{
    if (memory)
        table_fact(facts, "Memory", "%s MB (weights %s, activations %s, scratch %s)",
                   short_number(megabytes(memory, "total_bytes")).text,
                   short_number(megabytes(memory, "weights_bytes")).text,
                   short_number(megabytes(memory, "activations_bytes")).text,
                   short_number(megabytes(memory, "scratch_bytes")).text);
}

static void add_warnings(Table *facts, const json_t *result)
{
    size_t index;
    json_t *item;
    json_array_foreach (json_at(result, "warnings"), index, item)
        table_fact(facts, "Warning", "%s: %s", string_at(item, "code"), string_at(item, "detail"));
}

static void add_outputs(Table *facts, const json_t *result)
{
    table_fact(facts, "Verify", "%s", string_at(result, "verify/status"));
    size_t index;
    json_t *item;
    json_array_foreach (json_at(result, "outputs"), index, item)
        table_fact(facts, "Output", "%s %s %s, checksum %.*s", string_at(item, "name"),
                   short_shape(json_at(item, "shape")).text, string_at(item, "dtype"),
                   CHECKSUM_DIGITS, string_at(item, "canonical_sha256"));
    json_array_foreach (json_at(result, "top"), index, item)
        table_fact(facts, index ? "" : "Top", "%s  %s (%.0f)",
                   short_number(number_at(item, "score")).text, string_at(item, "label"),
                   number_at(item, "index"));
    add_warnings(facts, result);
    json_array_foreach (json_at(result, "profile/findings"), index, item)
        table_fact(facts, "Finding", "%s", string_at(item, "detail"));
}

static char *difference_text(const json_t *output)
{
    if (json_at(output, "shapes"))
        return must_format("not comparable: %s and %s",
                           short_shape(json_at(output, "shapes/0")).text,
                           short_shape(json_at(output, "shapes/1")).text);
    if (number_at(output, "differing") == 0)
        return must_strdup("identical to A's");
    if (!json_at(output, "max_abs_error"))
        return must_format("%.0f of %.0f values differ from A's, some by not being finite",
                           number_at(output, "differing"), number_at(output, "elements"));
    return must_format("%.0f of %.0f values differ from A's, by up to %.3g; signal to noise %s dB",
                       number_at(output, "differing"), number_at(output, "elements"),
                       number_at(output, "max_abs_error"),
                       short_number(number_at(output, "snr_db")).text);
}

static void add_side_b(Table *facts, const json_t *job)
{
    const json_t *versus = json_at(job, "result/versus"), *result = json_at(versus, "result");
    CLEANUP(json_decref) json_t *changes = json_object();
    const char *key;
    json_t *value;
    json_object_foreach (json_at(job, "request/versus"), key, value)
        if (!json_is_null(value))
            json_object_set(changes, key, value);
    CLEANUP(free) char *changed = json_print(changes);
    CLEANUP(free) char *title = job_title(versus);
    CLEANUP(free) char *ratio = ratio_text(versus);
    table_fact(facts, "Side B", "%s, which is A with %s", title, changed);
    add_time(facts, "Wall time", json_at(result, "timing/wall_ms"));
    table_fact(facts, "B over A", "%s", ratio);
    add_phase_facts(facts, "", json_at(versus, "phases"));
    add_memory(facts, json_at(result, "memory"));
    table_fact(facts, "Verify", "%s", string_at(result, "verify/status"));
    const json_t *match = json_at(versus, "outputs_match");
    if (match)
        table_fact(facts, "Outputs", "%s", json_is_true(match) ? "match A's" : "do not match A's");
    size_t index;
    json_array_foreach (json_at(versus, "differences"), index, value) {
        CLEANUP(free) char *text = difference_text(value);
        table_fact(facts, "Output", "%s: %s", string_at(value, "name"), text);
    }
    add_warnings(facts, result);
}

/* A build log has many lines. */
static void add_error(Table *facts, const json_t *error)
{
    CLEANUP(free)
    char *detail = must_format("%s: %s", string_at(error, "title"), string_at(error, "detail"));
    for (char *rest = detail, *line; (line = strsep(&rest, "\n"));)
        table_fact(facts, line == detail ? "Error" : "", "%s", line);
}

static void add_counter_row(Table *table, const char *name, const json_t *counters)
{
    static const struct {
        const char *member;
        double scale;
        bool is_share;
    } FIGURES[] = {
        {"busy_cycles", 1e-3},         {"busy_ms", 1},
        {"arithmetic_use", 100, true}, {"load_store_use", 100, true},
        {"texture_use", 100, true},    {"memory_read_bytes", 1e-6},
        {"memory_write_bytes", 1e-6},
    };
    table_text(table, name);
    for (size_t i = 0; i < COUNT_OF(FIGURES); i++) {
        double value = FIGURES[i].scale * number_at(counters, FIGURES[i].member);
        if (isnan(value))
            table_text(table, "");
        else if (FIGURES[i].is_share)
            table_cell(table, "%.1f%%", value);
        else
            table_text(table, short_number(value).text);
    }
}

static void add_counters(Output *output, const json_t *result)
{
    CLEANUP(table_done) Table table = {0};
    table_header(
        &table,
        "Counters|>Busy kcycles|>Busy ms|>Arithmetic|>Load/store|>Texture|>MB read|>MB written");
    add_counter_row(&table, "Whole run", json_at(result, "counters"));
    size_t index;
    json_t *layer;
    json_array_foreach (json_at(result, "layers"), index, layer)
        if (json_at(layer, "counters"))
            add_counter_row(&table, string_at(layer, "name"), json_at(layer, "counters"));
    output_table(output, &table);
}

void job_view(Output *output, const json_t *job)
{
    CLEANUP(table_done) Table facts = {0};
    const json_t *result = json_at(job, "result");
    add_state(&facts, job);
    if (result) {
        add_timing(&facts, result);
        add_memory(&facts, json_at(result, "memory"));
        add_accuracy_facts(&facts, json_at(result, "accuracy"));
        add_kernel_facts(&facts, result, "");
        add_kernel_facts(&facts, json_at(result, "versus/result"), "Side B: ");
        add_outputs(&facts, result);
    }
    if (json_at(job, "error"))
        add_error(&facts, json_at(job, "error"));
    output_table(output, &facts);
    add_lossy_layers(output, json_at(result, "accuracy"));
    if (json_at(result, "versus")) {
        CLEANUP(table_done) Table side_b = {0};
        add_side_b(&side_b, job);
        add_accuracy_facts(&side_b, json_at(result, "versus/result/accuracy"));
        output_table(output, &side_b);
    }
    add_kernel_candidates(output, result, "");
    add_kernel_candidates(output, json_at(result, "versus/result"), "Side B: ");
    if (json_at(result, "profile"))
        profile_view(output, result);
    if (json_at(result, "counters"))
        add_counters(output, result);
}
