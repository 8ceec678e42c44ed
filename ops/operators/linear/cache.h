/* The two operators on a key-value cache. It is f16 [2 * heads, context, depth]: each head's keys,
 * and then each one's values. Both take rows [tokens, heads, depth] from a position on, which is
 * known only when they run, and both apply the rotary position embedding (RoPE) to those rows. */
#pragma once

#include "ops/operator.h"

enum { INPUT_CACHE = 1, INPUT_POSITION, INPUT_ROTATIONS, INPUT_NEW_VALUES };

typedef struct {
    int32_t tokens, depth, context;
    int32_t heads; /* of the cache */
    int32_t group; /* the first input's heads for each of those */
} Caching;

Caching caching_of(const Graph *graph, const Node *node);
