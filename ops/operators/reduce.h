/* What mean and arg_max read. */
#pragma once

#include "ops/quant.h"

/* With its axes in this order, the input is a matrix with a row of `terms` for each output. */
typedef struct {
    AxisList order;
    int32_t outputs, terms;
} Reduction;

Reduction reduction_of(const Graph *graph, const Node *node);

/* An 8-bit mean is the output's zero_point + rescale(the sum of x - zero_point, this). */
Multiplier mean_multiplier(const Graph *graph, const Node *node);
