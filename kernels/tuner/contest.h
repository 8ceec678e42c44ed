/* Finds one site's fastest variant and work-group, among the programs that are built. */
#pragma once

#include "kernels/runtime/storage.h"
#include "kernels/tuner/choice.h"

/* What every part of the tuner works with. */
typedef struct {
    Storage *storage;
    const PlanOptions *options;
    json_t *warnings;
} Workshop;

/* Sets the choice, and gives its time; that is infinite if no variant ran. It gives up early on a
 * site whose best guesses all take longer than `hopeless_ms`. For a single step the winner must
 * also agree with the reference, and its record is stored. */
bool hold_contest(const Workshop *workshop, StepChoice *choice, double allowed_ms,
                  double hopeless_ms, double *ret_ms, Error *error);
