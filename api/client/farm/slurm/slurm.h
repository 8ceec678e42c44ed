/* Slurm, through its commands: unlike its library, they stay the same from release to release. */
#pragma once

#include "base/json.h"

/* Every node has this feature, and one that starts with the prefix, equal on like boards. */
#define FEATURE_OF_ALL "nnbench"
#define KIND_PREFIX "kind-"

/* Runs a command, whose words end with NULL. `input` and `ret_output` may be NULL. It does not get
 * the NNBENCH_* variables: sbatch would copy them, tokens too, to Slurm and the boards. */
bool slurm_call(const char *const *words, const char *input, char **ret_output, Error *error);

/* An array of {"name", "state", "partition", "features", "reason"}, with a row for each partition
 * of a node. Features are space-separated. `option` is one more for sinfo, or NULL. */
bool slurm_nodes(const char *option, json_t **ret, Error *error);

/* An array of {"id", "state", "node", "reason", "comment"}, with those that ended lately. */
bool slurm_tasks(const char *job_name, json_t **ret, Error *error);
