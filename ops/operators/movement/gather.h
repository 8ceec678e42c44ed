#pragma once

#include "ops/operator.h"

/* The input is [outer, size, inner], and the output [outer, count, inner]. */
typedef struct {
    int32_t outer, size, count, inner;
} Gathering;

Gathering gathering_of(const Graph *graph, const Node *node);
