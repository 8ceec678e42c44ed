/* The arithmetic of comparing times. It works on logarithms, where a ratio is a difference and
 * "twice as fast" and "twice as slow" are equally far from none. */
#pragma once

#include "base/json.h"

/* The normal distribution's two-sided 99% point. Verdicts use it because, at 95%, one comparison of
 * identical jobs in twenty would be called faster or slower. */
#define NORMAL_99 2.58

/* The median absolute value of a standard normal variable. */
#define NORMAL_MEDIAN 0.6745

/* The logarithm of a time or of a ratio, with its standard error. */
typedef struct {
    double value, error;
} Estimate;

/* The median of a job's "wall_ms" or "device_ms", or of one of phases.h, with the error that its
 * own samples show. The value is NAN if the job has no such time. */
Estimate job_time(const json_t *job, const char *clock);

double job_median_ms(const json_t *job);

/* From a median and the JSON array of its 95% interval. */
Estimate estimate_from(double median, const json_t *ci95);

/* Widens an estimate that comes from too few runs. */
Estimate estimate_for_runs(Estimate estimate, double runs);

Estimate estimate_difference(Estimate a, Estimate b);

/* Whether the difference is significant at the 1% level. */
bool difference_is_real(Estimate difference);

/* {"ratio", "ci95", "verdict"} */
json_t *difference_json(Estimate difference);
