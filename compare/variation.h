/* How much a job's median differs from its repeats'. That is more than its own samples suggest:
 * memory lands elsewhere, the scheduler picks other cores, and the board is warmer or cooler. */
#pragma once

#include "compare/difference.h"

/* The least that a job on its own is believed to vary, as a standard deviation of the logarithm.
 * Only repeats on both sides can show less: see pooling.h. */
#define VARIATION_FLOOR 0.014

bool job_ran_on_gpu(const json_t *job);

/* A time, with the error that such a variation gives it. */
Estimate time_widened(Estimate time, double variation);
Estimate job_time_widened(const json_t *job, const char *clock, double variation);

/* What is assumed of a job whose workload has no history. */
double variation_assumed(const json_t *job);

/* Gives way from the assumed variation to an observed one as `observations` grow. */
double variation_blend(const json_t *job, double observed, size_t observations);

/* From the steps between neighbours in `history`, which a lasting change touches only once. The
 * largest between `job` and `other` is not counted, since it may be the change in question. */
double variation_between_jobs(const json_t *job, const json_t *other, const json_t *history,
                              size_t *ret_observations);
