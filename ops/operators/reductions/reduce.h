/* What mean and arg_max read. */
#pragma once

#include "ops/operator.h"
#include "ops/quant.h"

/* With its axes in this order, the input is a matrix with a row of `terms` for each output. */
typedef struct {
    AxisList order;
    int32_t outputs, terms;
} Reduction;

Reduction reduction_of(const Graph *graph, const Node *node);

/* An 8-bit mean is the output's zero_point + rescale(the sum of x - zero_point, this). */
Multiplier mean_multiplier(const Graph *graph, const Node *node);

extern const Choice INDEX_TYPES[];

/* A `mixed_axes` hook for an operator with `reduce.axes`. */
unsigned reduced_axes(const Graph *graph, const Node *node, int slot);

static inline bool seeks_smallest(const Operator *op)
{
    return op == &op_reduce_min || op == &op_arg_min;
}
