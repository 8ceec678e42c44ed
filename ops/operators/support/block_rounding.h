/* What SUM_OF_CODES does to a product's input. Each PACKED_GROUP elements become whole multiples of
 * one step, from -127 to 127, the largest of them taking an end. SUM_OF_WIDE_CODES has 256 times as
 * many steps. */
#pragma once

#include "ops/operator.h"

/* Gives by how much each element of the first input moves, and how far from there a kernel may put
 * it: its own input is only known to within the carried error, and a near tie may go either way. */
void round_in_groups(const Bounding *bounding, float *ret_moves, float *ret_doubts);
