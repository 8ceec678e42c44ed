#include "compare/phases.h"

#include <math.h>
#include <string.h>

#include "compare/variation.h"

const char *const PHASE_NAMES[PHASE_COUNT] = {"prefill", "decode"};

bool is_phase(const char *clock)
{
    for (size_t i = 0; i < PHASE_COUNT; i++)
        if (strcmp(clock, PHASE_NAMES[i]) == 0)
            return true;
    return false;
}

Estimate phase_time(const json_t *result, const char *phase)
{
    const json_t *summary = json_object_get(json_object_get(result, "llm"), phase);
    Estimate rate = estimate_from(json_get_number(summary, "tokens_per_s", NAN),
                                  json_object_get(summary, "ci95"));
    double runs = json_get_number(json_object_get(result, "timing"), "runs", 1);
    return estimate_for_runs((Estimate){log(1000) - rate.value, rate.error},
                             json_get_number(summary, "runs", runs));
}

void add_phase(json_t *comparison, const char *phase, double a_ms, double b_ms, Estimate difference)
{
    if (!isfinite(a_ms) || !isfinite(b_ms))
        return;
    json_t *row = json_pack("{s:s, s:f, s:f}", "name", phase, "a_ms", a_ms, "b_ms", b_ms);
    json_object_update_new(row, difference_json(difference));
    if (!json_object_get(comparison, "phases"))
        json_object_set_new(comparison, "phases", json_array());
    json_array_append_new(json_object_get(comparison, "phases"), row);
}

void add_phases(json_t *comparison, const json_t *result_a, const json_t *result_b,
                double variation_a, double variation_b)
{
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        Estimate a = time_widened(phase_time(result_a, PHASE_NAMES[i]), variation_a);
        Estimate b = time_widened(phase_time(result_b, PHASE_NAMES[i]), variation_b);
        add_phase(comparison, PHASE_NAMES[i], exp(a.value), exp(b.value),
                  estimate_difference(a, b));
    }
}
