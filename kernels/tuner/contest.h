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

/* Times a site's variants, sets `choice` to the fastest, and gives its time (infinite if none ran).
 * It stops early if the first few all take longer than `hopeless_ms`. For a single step, the winner
 * must also agree with the reference, and its tuning record is stored. */
bool hold_contest(const Workshop *workshop, StepChoice *choice, double allowed_ms,
                  double hopeless_ms, double *ret_ms, Error *error);
