/* Why a plan is as slow as it is, by the GPU's counters. They are read in runs of their own, since
 * each reading waits for the GPU. */
#pragma once

#include "daemon/counters/source.h"
#include "kernels/plan.h"

/* Means over the runs. */
typedef struct {
    const char *source; /* NULL if there are no counters */
    int runs;
    Counts whole;
    Counts *steps; /* NULL unless they were asked for */
} Counters;

typedef struct {
    const char *sysfs_root;
    const json_t *device; /* its description */
    bool each_step;
    double max_seconds;
    const Cancellation *cancellation;
    json_t *warnings; /* gains the cause if there are no counters */
} CounterOptions;

/* Fails only if the plan does, or the job is cancelled. */
bool counters_take(Plan *plan, const CounterOptions *options, Counters *ret, Error *error);
void counters_done(Counters *counters);

/* A result's "counters", and a layer's. Either is null where there are none. */
json_t *counters_json(const Counters *counters);
json_t *step_counters_json(const Counters *counters, int step);
