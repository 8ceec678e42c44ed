/* The least time that a device's peaks allow, and which of them sets it. */
#pragma once

#include "kernels/device.h"
#include "ops/graph.h"

typedef enum { BOUND_MEMORY, BOUND_COMPUTE, BOUND_LAUNCH, BOUND_COUNT } Bound;

/* For one layer, only the bound that is tightest has a time; a graph's is its layers' sum. */
typedef struct {
    double ms[BOUND_COUNT];
} Roofline;

Roofline roofline_of_step(const Peaks *peaks, Work work, bool quantized, int launches);
void roofline_add(Roofline *total, Roofline step, int runs);

/* Sets "bound", "ideal_ms" and "efficiency", which is null if `measured_ms` is NAN. */
void roofline_describe(Roofline roofline, double measured_ms, json_t *target);

json_t *peaks_json(const Peaks *peaks);
