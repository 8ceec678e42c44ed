#pragma once

#include "ops/operator.h"

/* The input is [items, pixels, groups, width], and each item's group is normalized as one. */
typedef struct {
    int32_t items, pixels, groups, width;
    bool centres;
} Norm;

Norm norm_of(const Graph *graph, const Node *node);
