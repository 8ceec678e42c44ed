/* What SUM_OF_CODES does to a product's input. Each PACKED_GROUP elements become whole multiples of
 * one step, from -127 to 127, the largest of them taking an end. */
#pragma once

#include "ops/packed_type.h"

/* Gives by how much each element moves, and how far from there a kernel may put it: its own input
 * is only known to within `carried`, which may be NULL, and a near tie may go either way. */
void round_in_groups(const Tensor *input, const void *data, const float *carried, float *ret_moves,
                     float *ret_doubts);
