/* The roofline model: the least time that a device's peak rates allow, and which of them is the
 * limit. */
#pragma once

#include "kernels/device.h"
#include "ops/graph.h"

typedef enum { BOUND_MEMORY, BOUND_COMPUTE, BOUND_LAUNCH, BOUND_COUNT } Bound;

/* Ideal time, by what limits it. For one step, only the tightest bound is not 0; a graph's times
 * are the sums of its steps'. */
typedef struct {
    double ms[BOUND_COUNT];
} Roofline;

Roofline roofline_of_step(const Peaks *peaks, Work work, bool quantized, int launches);
void roofline_add(Roofline *total, Roofline step, int runs);

/* Sets "bound", "ideal_ms" and "efficiency", which is null if `measured_ms` is NAN. */
void roofline_describe(Roofline roofline, double measured_ms, json_t *target);

json_t *peaks_json(const Peaks *peaks);
