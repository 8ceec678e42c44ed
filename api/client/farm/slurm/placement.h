/* Decides which boards a run goes to. */
#pragma once

#include "api/client/command.h"

/* --on, --to, --partition and --shards. */
extern const OptionGroup PLACEMENT_OPTIONS;

/* An array of groups. Each runs every job once, as one job array of Slurm's:
 * {"label", "shards", "options": [sbatch's]}. */
bool place_run(const Invocation *invocation, size_t job_count, json_t **ret, Error *error);
