/* 8-bit lrn, in integers so that every device agrees. For each element, with x' = x - zero_point:
 *
 *   sum = the sum of x'^2 over channels c - (window - 1) / 2 to c + window / 2
 *   y   = the output's zero_point + rescale(x', table[lrn_table_index(sum)]) */
#pragma once

#include "ops/quant.h"

/* Sums that agree in their top ten bits share an entry. */
static inline int32_t lrn_table_index(int32_t sum)
{
    int dropped = sum < 1024 ? 0 : 22 - __builtin_clz((uint32_t)sum);
    return (dropped << 9) + (sum >> dropped);
}

/* The caller frees it. */
Multiplier *lrn_table(const Graph *graph, const Node *node, int32_t *ret_count);
