/* Picks each node's variant and work-group by measurement, within a time budget.
 *
 * Compiling costs far more than measuring, and programs take sizes as arguments, so one program
 * serves many layers. The tuner therefore times every layer's default, spends half its budget
 * compiling the programs that promise most for the slowest layers, and lets each layer try whatever
 * was built. A winner must agree with the reference. */
#pragma once

#include "kernels/plan.h"
#include "kernels/plan/storage.h"
#include "kernels/tuner/choice.h"

/* Tunes the choices that follow no record yet, and stores one for each. `*ret_tuned` says whether
 * there were any. */
bool tune_choices(Storage *storage, NodeChoice *choices, const PlanOptions *options,
                  json_t *warnings, bool *ret_tuned, Error *error);

/* Compiles, side by side, what the chosen variants need. */
bool build_chosen_programs(Device *device, const NodeChoice *choices, int count,
                           const PlanOptions *options, Error *error);
