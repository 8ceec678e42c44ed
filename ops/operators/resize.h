/* Where a resize reads. The reference and the kernels share these answers. */
#pragma once

#include "ops/params.h"

#define BORDER_TAP (-1) /* reads `border_value`, which is a stored value */

/* Along one axis, an output is (1 - weight) * x[low] + weight * x[high]. */
typedef struct {
    int32_t low, high;
    float weight;
    int32_t fixed_weight; /* for 8-bit types: from 0 to 1 << resize_weight_bits() */
} ResizeTaps;

/* `params` are a node's, after inference; `axis` is AXIS_H or AXIS_W. */
ResizeTaps resize_taps(const Params *params, DType dtype, int axis, int32_t input_size,
                       int32_t output_index);

/* An 8-bit output is the sum of four stored codes, each times both of its fixed weights, which
 * fits in int32, shifted right by twice these bits. Halves go away from zero, which for qasymm8 is
 * up. */
int resize_weight_bits(DType dtype);

/* The input index that resize_nearest copies. */
int32_t resize_nearest_index(const Params *params, int axis, int32_t input_size,
                             int32_t output_index);

/* The four inputs around a position along one axis, and their weights. */
typedef struct {
    int32_t places[4];
    float weights[4];
} CubicTaps;

CubicTaps cubic_taps(const Params *params, int axis, int32_t input_size, int32_t output_index);

/* Keys's cubic convolution kernel, with the coefficient `a`. */
double cubic_weight(double distance, double a);
