/* Chooses a graph's chains by measurement, once each node has its own variant.
 *
 * Every possible chain is timed alone. What a launch costs beside its kernel cannot be measured so,
 * since the host and the device work side by side. So the graph is cut for each of several guesses
 * at that cost, and the cuts race as whole graphs, against no chains at all. */
#pragma once

#include "kernels/plan.h"
#include "kernels/plan/storage.h"
#include "kernels/tuner/fusion.h"

/* The storage must be placed for `horizons`. Stores the winner under `key`. Only a lost device or a
 * cancel is an error: after any other failure, the record has no chains, and a "failure". */
bool tune_fusion(Storage *storage, const NodeChoice *choices, const int *horizons, const char *key,
                 const PlanOptions *options, json_t *warnings, Error *error);
