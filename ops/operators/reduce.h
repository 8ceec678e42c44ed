/* What mean and arg_max read. */
#pragma once

#include "ops/quant.h"

/* Two views of the input, each with the other's axes set to 1: one position for each output, and
 * one for each of the elements that make an output. */
typedef struct {
    Shape kept, reduced;
} Reduction;

Reduction reduction_of(const Graph *graph, const Node *node);

/* An 8-bit mean is the output's zero_point + rescale(the sum of x - zero_point, this). */
Multiplier mean_multiplier(const Graph *graph, const Node *node);
