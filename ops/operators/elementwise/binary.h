/* The operators of two broadcast inputs: add, sub, mul, div, maximum, minimum and prelu. */
#pragma once

#include "ops/quant.h"

/* With a' and b' the inputs less their zero points, an 8-bit output is its zero point plus:
 *   add, sub           add_rescaled(a', b' or -b')
 *   mul                rescale(a' * b', sum)
 *   maximum, minimum   the larger or smaller of rescale(a', first) and rescale(b', second)
 *   prelu              rescale(a', first) where a' >= 0, else rescale(a' * b', sum) */
AddScaling binary_scaling(const Graph *graph, const Node *node);
