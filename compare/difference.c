#include "compare/difference.h"

#include <math.h>

#include "compare/phases.h"

#define NORMAL_95 1.96
/* The verdict is "same" when the ratio's whole 95% interval is within this share of 1. */
#define SAME_WITHIN 0.07

/* With fewer runs than this, their own spread is not trusted, and the error is at least
 * SINGLE_RUN_ERROR divided by their number. */
#define FEWEST_RUNS 6
#define SINGLE_RUN_ERROR 0.2

Estimate estimate_from(double median, const json_t *ci95)
{
    if (!(median > 0))
        return (Estimate){NAN, NAN};
    double low = json_number_value(json_array_get(ci95, 0));
    double high = json_number_value(json_array_get(ci95, 1));
    double width = low > 0 ? log(high / low) : high / median;
    return (Estimate){log(median), width / (2 * NORMAL_95)};
}

Estimate estimate_for_runs(Estimate estimate, double runs)
{
    if (runs < FEWEST_RUNS)
        estimate.error = fmax(estimate.error, SINGLE_RUN_ERROR / MAX(runs, 1));
    return estimate;
}

static const json_t *timing_of(const json_t *job)
{
    return json_object_get(json_object_get(job, "result"), "timing");
}

Estimate job_time(const json_t *job, const char *clock)
{
    if (is_phase(clock))
        return phase_time(json_object_get(job, "result"), clock);
    const json_t *summary = json_object_get(timing_of(job), clock);
    Estimate time =
        estimate_from(json_get_number(summary, "median", NAN), json_object_get(summary, "ci95"));
    return estimate_for_runs(time, json_get_number(timing_of(job), "runs", 1));
}

double job_median_ms(const json_t *job)
{
    return json_get_number(json_object_get(timing_of(job), "wall_ms"), "median", NAN);
}

Estimate estimate_difference(Estimate a, Estimate b)
{
    return (Estimate){b.value - a.value, hypot(a.error, b.error)};
}

bool difference_is_real(Estimate difference)
{
    return fabs(difference.value) > NORMAL_99 * difference.error;
}

json_t *difference_json(Estimate difference)
{
    double reach = NORMAL_95 * difference.error;
    const char *verdict = "unsure";
    if (difference_is_real(difference))
        verdict = difference.value > 0 ? "slower" : "faster";
    else if (fabs(difference.value) + reach <= log1p(SAME_WITHIN))
        verdict = "same";
    return json_pack("{s:o, s:[o, o], s:s}", "ratio", json_number_or_null(exp(difference.value)),
                     "ci95", json_number_or_null(exp(difference.value - reach)),
                     json_number_or_null(exp(difference.value + reach)), "verdict", verdict);
}
