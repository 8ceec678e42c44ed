/* Which integers or bools make sense in an input, judged by what the graph does with it. */
#pragma once

#include "ops/graph.h"

typedef struct {
    int32_t low, high;
} WholeRange;

int32_t usual_largest(DType dtype);

/* Token ids span their table, and a network's mask is all ones, so that it hides nothing. */
WholeRange valid_whole_numbers(const Graph *graph, int tensor);
