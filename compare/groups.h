/* Which of a suite's jobs are repeats of one another, and which of another suite's they go with. */
#pragma once

#include "base/json.h"

/* A key for pairing jobs by name: a hash of the model or operator and its shapes, type and seed,
 * but not of its files' contents, so it survives retraining. It is "" for a JSON graph, which has
 * no name. The caller frees it. */
char *job_name_key(const json_t *job);

/* Gives an array of groups, in the order of their first jobs. A group is an array of the jobs with
 * one workload, device and way of running. */
json_t *group_repeats(const json_t *jobs);

typedef struct {
    const json_t *group; /* of B, or NULL */
    const char *paired_by;
} Partner;

/* Finds the partner in B of each of A's groups: by "workload", else by "name", else by "position"
 * if the suites are the same size, as when the same layers are run in two types. The caller frees
 * the list. */
Partner *find_partners(const json_t *groups_a, const json_t *groups_b);
