/* Finds one node's fastest correct variant and work-group, among the programs that are built. */
#pragma once

#include "kernels/plan.h"
#include "kernels/plan/storage.h"
#include "kernels/tuner/choice.h"

/* Sets the choice, and stores its record. */
bool hold_contest(Storage *storage, NodeChoice *choice, const PlanOptions *options,
                  double allowed_ms, json_t *warnings, Error *error);
