#pragma once

#include "ops/operator.h"

/* packed_matmul's matrix may be given as several inputs, whose rows follow each other. */
#define MOST_STACKED 3

/* The weights in one of them, or 0 if it is left out. */
int64_t packed_weight_count(const Graph *graph, const Node *node, int slot);
