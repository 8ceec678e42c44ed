/* Where pad reads. */
#pragma once

#include "ops/graph.h"

#define FILLED (-1)

/* The input index that an output index copies along an axis, or FILLED. */
int32_t pad_source(const Params *params, int axis, int32_t input_size, int32_t output_index);

/* The constant fill as an element of the output: its first dtype_size() bytes. */
uint64_t pad_element(const Graph *graph, const Node *node);
