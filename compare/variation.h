/* Estimates how much a job's median varies when the job is repeated. That is more than its own
 * samples suggest: memory lands elsewhere, the scheduler picks other cores, and the board is warmer
 * or cooler. A variation is a standard deviation of the log time, so 0.01 is about 1%. */
#pragma once

#include "compare/difference.h"

/* The least variation assumed for a single job. Only a comparison with repeats on both sides can
 * have a smaller error: see pooling.h. */
#define VARIATION_FLOOR 0.014

bool job_ran_on_gpu(const json_t *job);

/* A time, or a job's, with its error widened to at least `variation`. */
Estimate time_widened(Estimate time, double variation);
Estimate job_time_widened(const json_t *job, const char *clock, double variation);

/* The variation assumed for a job whose workload has no history. */
double variation_assumed(const json_t *job);

/* Blends the assumed variation with an observed one, trusting the latter more as `observations`
 * grows. */
double variation_blend(const json_t *job, double observed, size_t observations);

/* Estimates a job's variation from the differences between consecutive repeats in `history`; a
 * lasting change affects only one of those. The largest difference between `job` and `other` is
 * left out, since it may be the change being tested. */
double variation_between_jobs(const json_t *job, const json_t *other, const json_t *history,
                              size_t *ret_observations);
