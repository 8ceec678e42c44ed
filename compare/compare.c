#include "compare/compare.h"

#include <math.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/difference.h"
#include "compare/gate.h"
#include "compare/outputs.h"
#include "compare/phases.h"
#include "compare/variation.h"

/* The least error of an interleaved ratio, as a standard deviation of its logarithm. Interleaving
 * cancels drift, but not the effect of where each side's buffers lie in memory. */
#define INTERLEAVED_FLOOR 0.005

static const json_t *result_of(const json_t *job)
{
    return json_object_get(job, "result");
}

static Estimate compare_times(const json_t *a, const json_t *b, const char *clock,
                              double variation_a, double variation_b)
{
    return estimate_difference(job_time_widened(a, clock, variation_a),
                               job_time_widened(b, clock, variation_b));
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
    if (job_has_timing(job))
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
        comparison, json_pack("{s:b, s:o, s:o, s:o, s:o}", "same_workload", same_workload, "a",
                              describe_side(a, variation_a, observations_a), "b",
                              describe_side(b, variation_b, observations_b), "device_ms",
                              isnan(on_device.value) ? json_null() : difference_json(on_device),
                              "changes", job_changes(a, b)));
    add_output_comparison(comparison, result_of(a), result_of(b));
    CLEANUP(json_decref) json_t *only_b = json_pack("[O]", b);
    json_object_set_new(comparison, "over_budget", find_over_budget(only_b, 0));
    add_layers(comparison, result_of(a), result_of(b), variation_a, variation_b);
    add_phases(comparison, result_of(a), result_of(b), variation_a, variation_b);
    *ret = comparison;
    return true;
}

json_t *compare_ratios(const double *ratios, size_t count)
{
    Summary summary = summarize(ratios, count);
    CLEANUP(json_decref) json_t *ci95 = json_pack("[f, f]", summary.ci95.low, summary.ci95.high);
    Estimate ratio = estimate_for_runs(estimate_from(summary.median, ci95), (double)count);
    ratio.error = hypot(ratio.error, INTERLEAVED_FLOOR);
    return difference_json(ratio);
}

json_t *compare_interleaved(const json_t *result_a, const json_t *result_b, const double *ratios,
                            size_t count)
{
    json_t *comparison = compare_ratios(ratios, count);
    add_output_comparison(comparison, result_a, result_b);
    add_layers(comparison, result_a, result_b, VARIATION_FLOOR, VARIATION_FLOOR);
    add_phases(comparison, result_a, result_b, VARIATION_FLOOR, VARIATION_FLOOR);
    return comparison;
}
