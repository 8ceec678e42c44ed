/* The models of rounding that operators' `bound` hooks are made of.
 *
 * A bound comes from an element's own operands, not from its result: a sum that cancels to nearly
 * zero, or is then clamped, was still rounded at the size of its terms. Independent rounding errors
 * grow with the square root of their number, and the models cover about six standard deviations. */
#pragma once

#include <float.h>

#include "ops/operators/support/span.h"

#define FLOAT_ROUNDING 0x1p-24
#define FLUSHED (4 * FLT_MIN) /* devices may flush subnormal floats to zero */

/* The error of a sum of the first input's elements, relative to its largest partial sum. */
double summation_error(const Evaluation *evaluation, int64_t terms);

/* For an output that is a sum of so many terms, as the operator's reference adds them. */
bool bound_sum(const Bounding *bounding, int64_t terms, Error *error);

/* Adds what the carried errors become, by running the node on the ends of each input's range. For
 * an operator that only moves or selects values, that is the whole bound. */
bool bound_by_corners(const Bounding *bounding, Error *error);

/* Adds the rounding of storing each output. */
void bound_storing(const Bounding *bounding);
