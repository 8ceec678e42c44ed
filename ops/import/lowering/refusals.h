/* Collects the layers of a model that cannot run, so that one error can name them all. */
#pragma once

#include "base/memory.h"

/* The layers that are refused for one cause. */
typedef struct {
    char *cause; /* the operator, and why if other uses of it can run */
    const char **layers;
    int layer_count;
} Refusal;

typedef struct {
    Refusal *causes;
    int count;
} Refusals;

void refusals_done(Refusals *refusals);

/* `reason` is NULL for an operator that never runs. `layer` is borrowed. */
void refusals_add(Refusals *refusals, const char *op, const char *layer, const char *reason);

/* Deals with a layer that failed with `error`. True if it was unsupported and is now on the list;
 * otherwise the error gets the layer's name. */
bool refusals_absorb(Refusals *refusals, const char *op, const char *layer, Error *error);

/* Fails with the list, unless it is empty. */
bool refusals_check(const Refusals *refusals, Error *error);
