/* The memory plan: which buffer holds each computed tensor. Tensors whose lives do not overlap
 * share one. */
#pragma once

#include "kernels/recipe.h"

#define NO_BUFFER (-1)

typedef struct {
    int buffer;                            /* NO_BUFFER for inputs and constants */
    int32_t first_channel, total_channels; /* the tensor's part of each pixel of the buffer */
} Place;

typedef struct {
    Place *places;  /* by tensor */
    bool *absorbed; /* by node: its output is there already, so nothing runs */
    uint64_t *buffer_bytes;
    int buffer_count;
} Placement;

/* With `in_place`, a reshape that moves nothing stays in its input's buffer, and convolutions write
 * straight into the concat that they feed. */
Placement placement_of(const Graph *graph, bool in_place);

/* In place, and with each node's inputs held until the node that `horizons` gives for it has run:
 * a chain still reads its input while it writes its output. */
Placement placement_holding(const Graph *graph, const int *horizons);

void placement_done(Placement *placement);
uint64_t placement_bytes(const Placement *placement);

Site site_of(const Traits *device, const Graph *graph, const Placement *placement, int node);

/* Whether a tensor's stored order is its logical order. */
bool is_stored_logically(const Graph *graph, const Tensor *tensor);
