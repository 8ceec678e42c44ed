#include "compare/variation.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/difference.h"

/* A device that runs on the CPU shares it with every other program. */
#define ASSUMED_ON_GPU 0.015
#define ASSUMED_ON_CPU 0.10
#define ASSUMPTION_WEIGHT 3.0 /* in observations */

/* Of a normal variable's magnitude, in standard deviations. */
#define NORMAL_90TH_PERCENTILE 1.645
/* Lower than a normal variable's, since a busy CPU's next step may well be its largest yet. */
#define LARGEST_OF_FEW 1.6

bool job_ran_on_gpu(const json_t *job)
{
    const json_t *environment = json_object_get(json_object_get(job, "result"), "environment");
    return strcmp(json_get_string(environment, "device_type"), "gpu") == 0;
}

Estimate time_widened(Estimate time, double variation)
{
    /* A variation that was observed has the error within a job in it already. */
    return (Estimate){time.value, fmax(variation, hypot(time.error, VARIATION_FLOOR))};
}

Estimate job_time_widened(const json_t *job, const char *clock, double variation)
{
    return time_widened(job_time(job, clock), variation);
}

double variation_assumed(const json_t *job)
{
    /* Whatever stretches the slow runs of one job can stretch most runs of the next. */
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
    /* A few observations may understate the truth, so the doubt always counts upwards. */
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

/* The size of each step between neighbouring repeats, but for the largest between the two jobs. */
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

    /* Timings have long tails, so the large steps set the scale; on a CPU, the very largest. */
    double spread = job_ran_on_gpu(job) ? quantile_of(steps, count, 0.9) / NORMAL_90TH_PERCENTILE
                                        : quantile_of(steps, count, 1) / LARGEST_OF_FEW;
    return variation_blend(job, spread / M_SQRT2, count);
}
