/* Collects the layers of a model that cannot run, so that one error can name them all. */
#pragma once

#include "base/memory.h"

/* The layers of one operator that are refused. */
typedef struct {
    char *op;
    char *reasons; /* the first few, if other uses of it can run; else NULL */
    const char **layers;
    int layer_count;
} Refusal;

typedef struct {
    Refusal *causes;
    int count;
    Error other; /* the first failure of another kind, which must not hide the list */
} Refusals;

void refusals_done(Refusals *refusals);

/* `reason` is NULL for an operator that never runs. `layer` is borrowed. */
void refusals_add(Refusals *refusals, const char *op, const char *layer, const char *reason);

/* Keeps a failure that belongs to no layer, so that reading can go on. */
void refusals_postpone(Refusals *refusals, Error *error);

/* Deals with a layer or an input that failed with `error`, so that reading can go on. */
void refusals_absorb(Refusals *refusals, const char *op, const char *layer, Error *error);

/* Fails with the list and the other failure, if there is either. */
bool refusals_check(const Refusals *refusals, Error *error);
