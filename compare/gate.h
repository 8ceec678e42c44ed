/* The gate: whether a comparison of B with its baseline A passes or fails. The daemon and nnbench
 * both use this, so that they agree. */
#pragma once

#include "base/json.h"

#define DEFAULT_THRESHOLD "5"

typedef struct {
    double threshold_percent;
    bool ignores_outputs;
    bool is_strict; /* also fail on unpaired jobs, and outputs that could not be compared */
} GateRules;

/* Adds "gate" to a comparison of jobs or suites, and "regression" to each of its "groups". */
void gate_judge(json_t *comparison, const GateRules *rules);

/* [{"ids", "median_ms", "budget_ms"}] for each job that takes longer than its `budget_ms`, by the
 * median of its repeats. Unless it is 0, `default_ms` is the budget of those that have none. */
json_t *find_over_budget(const json_t *jobs, double default_ms);
