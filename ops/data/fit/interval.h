/* Ranges of real values, and the quantization that covers them. Everything here is made of single
 * IEEE 754 operations, which give the same bits on every CPU. */
#pragma once

#include "base/statistics.h"
#include "ops/params.h"

/* An interval here starts from {0} and always holds 0, since 0 must have a code. */
void interval_include(Interval *interval, double value);
double interval_peak(Interval interval); /* the largest magnitude */
Interval interval_after(Interval interval, Activation activation);
Interval interval_of_quant(Quant quant, DType dtype);

/* Keeps a scale where products of two stay normal floats. */
float bounded_scale(double scale);

/* `zero_point` is NULL unless it is prescribed. */
Quant quant_covering(Interval interval, DType dtype, const int32_t *zero_point);

/* Stores real values as codes, or as an int32 bias, from element `first` on, `stride` apart. */
void encode_reals(const float *reals, Tensor *tensor, Quant quant, int64_t first, int64_t count,
                  int64_t stride);
