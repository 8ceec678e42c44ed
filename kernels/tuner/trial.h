/* Runs one node's variants apart from the rest of the graph, to time and check them. */
#pragma once

#include "kernels/family.h"
#include "kernels/plan/step.h"
#include "ops/verify.h"

typedef struct {
    Storage *storage;
    const Site *site;
    Evaluation reference;        /* its output is computed when first needed */
    void *made[MAX_NODE_INPUTS]; /* stand-ins for inputs that earlier nodes would compute */
    Tolerance tolerance;
} Trial;

/* Overwrites the node's computed inputs on the device. Call trial_done even after a failure. */
bool trial_begin(Storage *storage, const Site *site, Trial *ret, Error *error);
void trial_done(Trial *trial);

/* A variant that is far slower than `to_beat_ms` is run only once. */
bool trial_time(Trial *trial, const Variant *variant, GroupShape shape, double to_beat_ms,
                double *ret_ms, Error *error);

/* Fails with ERROR_WRONG_OUTPUT if the variant disagrees with the reference. */
bool trial_check(Trial *trial, const Variant *variant, GroupShape shape, Error *error);
