#include "compare/variation.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/difference.h"

/* The variation assumed without a history. It is larger on a CPU, which is shared with every other
 * program. */
#define ASSUMED_ON_GPU 0.015
#define ASSUMED_ON_CPU 0.10
#define ASSUMPTION_WEIGHT 3.0 /* in observations */

/* The 90th percentile of a standard normal variable's absolute value. */
#define NORMAL_90TH_PERCENTILE 1.645
/* How many standard deviations the largest observed difference is taken to be. It is lower than for
 * a normal variable, since a busy CPU's next difference may well be its largest yet. */
#define LARGEST_OF_FEW 1.6

bool job_ran_on_gpu(const json_t *job)
{
    const json_t *environment = json_object_get(json_object_get(job, "result"), "environment");
    return strcmp(json_get_string(environment, "device_type"), "gpu") == 0;
}

Estimate time_widened(Estimate time, double variation)
{
    /* An observed variation already includes the sampling error within a job, so the two are not
     * added. */
    return (Estimate){time.value, fmax(variation, hypot(time.error, VARIATION_FLOOR))};
}

Estimate job_time_widened(const json_t *job, const char *clock, double variation)
{
    return time_widened(job_time(job, clock), variation);
}

double variation_assumed(const json_t *job)
{
    /* A job with a long tail (p90 over median) is assumed to vary more: whatever slowed some of its
     * runs may slow most runs of the next. */
    const json_t *timing = json_object_get(json_object_get(job, "result"), "timing");
    const json_t *wall = json_object_get(timing, "wall_ms");
    double tail = log(json_get_number(wall, "p90", NAN) / json_get_number(wall, "median", NAN));
    return job_ran_on_gpu(job) ? fmax(ASSUMED_ON_GPU, tail / 4) : fmax(ASSUMED_ON_CPU, tail / 2);
}

double variation_blend(const json_t *job, double observed, size_t observations)
{
    double assumed = variation_assumed(job);
    if (observations == 0)
        return assumed;
    double doubt = ASSUMPTION_WEIGHT / ((double)observations + ASSUMPTION_WEIGHT);
    /* A few observations may understate the truth, so an observed variation above the assumed one
     * is raised further, not pulled back. */
    if (observed > assumed)
        return observed + 2 * doubt * (observed - assumed);
    return fmax(VARIATION_FLOOR,
                sqrt(doubt * assumed * assumed + (1 - doubt) * observed * observed));
}

static double job_id(const json_t *job)
{
    return json_get_number(job, "id", NAN);
}

static bool is_repeat(const json_t *job, const json_t *candidate)
{
    return job_has_plain_timing(candidate) && jobs_ran_alike(job, candidate);
}

/* Collects the absolute log ratios of consecutive repeats, except the largest one between the two
 * jobs. Returns how many there are. */
static size_t collect_steps(const json_t *job, const json_t *other, const json_t *history,
                            double *ret_steps)
{
    double first = fmin(job_id(job), job_id(other)), last = fmax(job_id(job), job_id(other));
    bool share_history = is_repeat(job, other);
    size_t count = 0, largest_between = SIZE_MAX, index;
    const json_t *previous = NULL, *next;
    json_array_foreach (history, index, next) {
        if (job_id(next) == first || job_id(next) == last || !is_repeat(job, next))
            continue;
        if (previous) {
            ret_steps[count] = fabs(log(job_median_ms(next) / job_median_ms(previous)));
            if (share_history && job_id(next) > first && job_id(previous) < last &&
                (largest_between == SIZE_MAX || ret_steps[count] > ret_steps[largest_between]))
                largest_between = count;
            count++;
        }
        previous = next;
    }
    if (largest_between != SIZE_MAX)
        ret_steps[largest_between] = ret_steps[--count];
    return count;
}

double variation_between_jobs(const json_t *job, const json_t *other, const json_t *history,
                              size_t *ret_observations)
{
    CLEANUP(free) double *steps = must_calloc(json_array_size(history) + 1, sizeof *steps);
    size_t count = collect_steps(job, other, history, steps);
    *ret_observations = count;
    if (count == 0)
        return variation_assumed(job);

    /* Timings have long tails, so the spread is estimated from the large differences: the 90th
     * percentile on a GPU, and the maximum on a CPU. */
    double spread = job_ran_on_gpu(job) ? quantile_of(steps, count, 0.9) / NORMAL_90TH_PERCENTILE
                                        : quantile_of(steps, count, 1) / LARGEST_OF_FEW;
    return variation_blend(job, spread / M_SQRT2, count);
}
