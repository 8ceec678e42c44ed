/* Says whether a difference between results is real. JSON in, JSON out: every `job` is as the API
 * serves it, and every array of jobs is oldest first. docs/results.md shows the answers. */
#pragma once

#include "base/json.h"

/* How many of a workload's latest jobs on a device are worth passing as its history. */
#define COMPARE_HISTORY_JOBS 30

/* Gives {"ratio", "ci95", "verdict", "outputs_match", "layers", ...}. Each history holds the latest
 * done jobs with that job's `result.workload` and `device`, with or without the job itself, and may
 * be NULL. Fails with ERROR_CONFLICT if a job has no valid timing. */
bool compare_jobs(const json_t *a, const json_t *b, const json_t *history_a,
                  const json_t *history_b, json_t **ret, Error *error);

/* Pairs the jobs of two suites. Gives "ratio", "ci95", "verdict" and "outputs_match" for the whole,
 * with "groups" of pooled repeats and their single "pairs". Fails with ERROR_CONFLICT if no pair
 * has timings. */
bool compare_suites(const json_t *jobs_a, const json_t *jobs_b, json_t **ret, Error *error);

/* Gives {"ratio", "ci95", "verdict"} for two things whose runs were interleaved. `ratios` has the
 * ratio of each pair of runs. */
json_t *compare_ratios(const double *ratios, size_t count);

/* Like compare_ratios, for the two results of an A/B job, with "outputs_match" and "layers"
 * added. */
json_t *compare_interleaved(const json_t *result_a, const json_t *result_b, const double *ratios,
                            size_t count);

/* Takes the finished jobs of one workload or name (`layers` may be left out), on any devices. Gives
 * an array of {"device", "points", "flags"}, with a flag wherever the latency moved to a new level
 * or the output changed. */
json_t *history_series(const json_t *jobs);

/* A copy of a job with only the fields that compare_suites, or a history, reads. It keeps memory
 * small, since they take thousands of jobs at once. */
json_t *compare_outline(const json_t *job, bool for_history);
