#include "compare/compare.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/difference.h"
#include "compare/variation.h"

/* Interleaving cancels drift, but each side still has its own place in memory. */
#define INTERLEAVED_FLOOR 0.005

static const json_t *result_of(const json_t *job)
{
    return json_object_get(job, "result");
}

static bool has_timing(const json_t *job)
{
    return strcmp(json_get_string(job, "state"), "done") == 0 &&
           !isnan(job_time(job, "wall_ms").value);
}

/* A variation that was observed has the error within a job in it already. */
static Estimate widen(Estimate time, double variation)
{
    return (Estimate){time.value, fmax(variation, hypot(time.error, VARIATION_FLOOR))};
}

static Estimate compare_times(const json_t *a, const json_t *b, const char *clock,
                              double variation_a, double variation_b)
{
    return estimate_difference(widen(job_time(a, clock), variation_a),
                               widen(job_time(b, clock), variation_b));
}

static Estimate layer_time(const json_t *layer, double variation)
{
    Estimate time =
        estimate_from(json_get_number(layer, "time_ms", NAN), json_object_get(layer, "ci95"));
    return (Estimate){time.value, hypot(time.error, variation)};
}

/* Either layer may be missing, since one side may have fused it or have no need of it. */
static json_t *compare_layer(const json_t *a, const json_t *b, double variation_a,
                             double variation_b)
{
    const json_t *either = a ? a : b;
    json_t *row =
        json_pack("{s:s, s:s, s:O?, s:O?, s:O?, s:O?}", "name", json_get_string(either, "name"),
                  "op", json_get_string(either, "op"), "a_ms", json_object_get(a, "time_ms"),
                  "b_ms", json_object_get(b, "time_ms"), "a_variant", json_object_get(a, "variant"),
                  "b_variant", json_object_get(b, "variant"));
    json_object_update_new(row, difference_json(estimate_difference(layer_time(a, variation_a),
                                                                    layer_time(b, variation_b))));
    return row;
}

/* {name: layer} of those with a time, in order. */
static json_t *timed_layers(const json_t *result)
{
    json_t *by_name = json_object(), *layer;
    size_t index;
    json_array_foreach (json_object_get(result, "layers"), index, layer)
        if (json_is_number(json_object_get(layer, "time_ms")))
            json_object_set(by_name, json_get_string(layer, "name"), layer);
    return by_name;
}

static void add_layers(json_t *comparison, const json_t *result_a, const json_t *result_b,
                       double variation_a, double variation_b)
{
    CLEANUP(json_decref) json_t *layers_a = timed_layers(result_a);
    CLEANUP(json_decref) json_t *layers_b = timed_layers(result_b);
    if (json_object_size(layers_a) == 0 || json_object_size(layers_b) == 0)
        return;
    json_t *rows = json_array(), *layer;
    const char *name;
    json_object_foreach (layers_a, name, layer)
        json_array_append_new(
            rows, compare_layer(layer, json_object_get(layers_b, name), variation_a, variation_b));
    json_object_foreach (layers_b, name, layer)
        if (!json_object_get(layers_a, name))
            json_array_append_new(rows, compare_layer(NULL, layer, variation_a, variation_b));
    json_object_set_new(comparison, "layers", rows);
}

static json_t *describe_side(const json_t *job, double variation, size_t observations)
{
    return json_pack("{s:O?, s:f, s:f, s:I}", "id", json_object_get(job, "id"), "median_ms",
                     job_median_ms(job), "variation", variation, "observations",
                     (json_int_t)observations);
}

static bool check_timing(const json_t *job, Error *error)
{
    if (has_timing(job))
        return true;
    return fail(error, ERROR_CONFLICT,
                "job %.0f is %s, and only a job that is done can be compared",
                json_get_number(job, "id", 0), json_get_string(job, "state"));
}

bool compare_jobs(const json_t *a, const json_t *b, const json_t *history_a,
                  const json_t *history_b, json_t **ret, Error *error)
{
    if (!check_timing(a, error) || !check_timing(b, error))
        return false;
    size_t observations_a, observations_b;
    double variation_a = variation_between_jobs(a, b, history_a, &observations_a);
    double variation_b = variation_between_jobs(b, a, history_b, &observations_b);

    json_t *comparison = difference_json(compare_times(a, b, "wall_ms", variation_a, variation_b));
    Estimate on_device = compare_times(a, b, "device_ms", variation_a, variation_b);
    bool same_workload = json_equal(json_object_get(result_of(a), "workload"),
                                    json_object_get(result_of(b), "workload"));
    json_object_update_new(
        comparison, json_pack("{s:b, s:b, s:o, s:o, s:o, s:o}", "outputs_match",
                              results_match(result_of(a), result_of(b)), "same_workload",
                              same_workload, "a", describe_side(a, variation_a, observations_a),
                              "b", describe_side(b, variation_b, observations_b), "device_ms",
                              isnan(on_device.value) ? json_null() : difference_json(on_device),
                              "changes", job_changes(a, b)));
    add_layers(comparison, result_of(a), result_of(b), variation_a, variation_b);
    *ret = comparison;
    return true;
}

json_t *compare_interleaved(const json_t *result_a, const json_t *result_b, const double *ratios,
                            size_t count)
{
    Summary summary = summarize(ratios, count);
    CLEANUP(json_decref) json_t *ci95 = json_pack("[f, f]", summary.ci95.low, summary.ci95.high);
    Estimate ratio = estimate_for_runs(estimate_from(summary.median, ci95), (double)count);
    ratio.error = hypot(ratio.error, INTERLEAVED_FLOOR);
    json_t *comparison = difference_json(ratio);
    json_object_set_new(comparison, "outputs_match",
                        json_boolean(results_match(result_a, result_b)));
    add_layers(comparison, result_a, result_b, VARIATION_FLOOR, VARIATION_FLOOR);
    return comparison;
}

/* The index in `jobs_b` of each job's partner, or -1. Jobs pair by workload, in order; in suites of
 * one size the rest pair by position, as for the same layers in two types. */
static long *find_partners(const json_t *jobs_a, const json_t *jobs_b, bool *taken)
{
    CLEANUP(json_decref) json_t *waiting = json_object(); /* {workload: indexes, last first} */
    for (size_t i = json_array_size(jobs_b); i-- > 0;) {
        const char *workload = json_get_string(result_of(json_array_get(jobs_b, i)), "workload");
        if (workload[0] && !json_object_get(waiting, workload))
            json_object_set_new(waiting, workload, json_array());
        json_array_append_new(json_object_get(waiting, workload), json_integer((json_int_t)i));
    }
    size_t count = json_array_size(jobs_a);
    long *partners = must_calloc(count + 1, sizeof *partners);
    for (size_t i = 0; i < count; i++) {
        json_t *indexes = json_object_get(
            waiting, json_get_string(result_of(json_array_get(jobs_a, i)), "workload"));
        size_t left = json_array_size(indexes);
        partners[i] = left > 0 ? (long)json_integer_value(json_array_get(indexes, left - 1)) : -1;
        if (left > 0) {
            json_array_remove(indexes, left - 1);
            taken[partners[i]] = true;
        }
    }
    for (size_t i = 0; i < count && count == json_array_size(jobs_b); i++) {
        if (partners[i] < 0 && !taken[i]) {
            partners[i] = (long)i;
            taken[i] = true;
        }
    }
    return partners;
}

typedef struct {
    json_t *pairs, *unpaired_a, *unpaired_b;
    double sum, own_variance, shared_error;
    bool outputs_match;
} SuiteTotals;

static void add_pair(SuiteTotals *totals, const json_t *a, const json_t *b)
{
    double variation_a = variation_assumed(a), variation_b = variation_assumed(b);
    Estimate difference = compare_times(a, b, "wall_ms", variation_a, variation_b);
    bool match = results_match(result_of(a), result_of(b));
    totals->sum += difference.value;
    totals->own_variance += difference.error * difference.error;
    totals->shared_error += hypot(variation_a, variation_b);
    totals->outputs_match &= match;

    json_t *pair = json_pack("{s:O?, s:O?, s:f, s:f, s:b}", "a", json_object_get(a, "id"), "b",
                             json_object_get(b, "id"), "a_ms", job_median_ms(a), "b_ms",
                             job_median_ms(b), "outputs_match", match);
    json_object_update_new(pair, difference_json(difference));
    json_array_append_new(totals->pairs, pair);
}

static void pair_up(SuiteTotals *totals, const json_t *jobs_a, const json_t *jobs_b)
{
    CLEANUP(free) bool *taken = must_calloc(json_array_size(jobs_b) + 1, sizeof *taken);
    CLEANUP(free) long *partners = find_partners(jobs_a, jobs_b, taken);
    size_t index;
    const json_t *job;
    json_array_foreach (jobs_a, index, job) {
        const json_t *partner =
            partners[index] < 0 ? NULL : json_array_get(jobs_b, (size_t)partners[index]);
        if (has_timing(job) && has_timing(partner)) {
            add_pair(totals, job, partner);
            continue;
        }
        json_array_append(totals->unpaired_a, json_object_get(job, "id"));
        if (partner)
            taken[partners[index]] = false;
        /* A job that failed verification has outputs, though no time worth comparing. */
        if (json_is_object(result_of(job)) && json_is_object(result_of(partner)))
            totals->outputs_match &= results_match(result_of(job), result_of(partner));
    }
    json_array_foreach (jobs_b, index, job)
        if (!taken[index])
            json_array_append(totals->unpaired_b, json_object_get(job, "id"));
}

bool compare_suites(const json_t *jobs_a, const json_t *jobs_b, json_t **ret, Error *error)
{
    SuiteTotals totals = {json_array(), json_array(), json_array(), .outputs_match = true};
    pair_up(&totals, jobs_a, jobs_b);
    CLEANUP(json_decref)
    json_t *lists =
        json_pack("{s:b, s:o, s:{s:o, s:o}}", "outputs_match", totals.outputs_match, "pairs",
                  totals.pairs, "unpaired", "a", totals.unpaired_a, "b", totals.unpaired_b);
    double count = (double)json_array_size(totals.pairs);
    if (count == 0)
        return fail(error, ERROR_CONFLICT,
                    "the suites have no two done jobs to compare: jobs pair by workload, or by "
                    "position in suites of one size");

    /* The ratio is a geometric mean. What slows one job of a suite, such as heat, may slow them
     * all, so the variation between jobs is not taken to average out. */
    Estimate mean = {totals.sum / count,
                     fmax(sqrt(totals.own_variance) / count, totals.shared_error / count)};
    *ret = difference_json(mean);
    json_object_update(*ret, lists);
    return true;
}
