/* Decides whether a device's output agrees with the reference's. */
#pragma once

#include "ops/operator.h"

/* An element passes when |actual - expected| <= absolute + relative * |expected|. */
typedef struct {
    double absolute, relative;
} Tolerance;

typedef struct {
    bool passed;
    double max_abs_error;
    int64_t wrong_count, first_wrong;
} Comparison;

/* For one node, whose reference result is in `expected->output`. Zero for integer types. For floats
 * it allows any order of summation and Winograd's transforms, but not one dropped term. */
Tolerance node_tolerance(const Evaluation *expected);

/* A value that is not finite never passes. */
Comparison compare_tensors(const Tensor *tensor, const void *expected, const void *actual,
                           Tolerance tolerance);
