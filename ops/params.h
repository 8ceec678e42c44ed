/* The parameters of a node. Each operator's field table names the members that it uses.
 *
 * Start from operator_defaults(). Axes and shapes are logical (N,H,W,C) in every layout, and a
 * negative axis counts from the end. A size of 0 or an empty list is "not given": inference fills
 * it in where it can, such as `filters` and `kernel` from the weights. x is the first input, [ ]
 * marks an optional one, and all inputs have x's type, except that an 8-bit bias is int32.
 *
 * conv2d            x, weights [filters,kh,kw,c/groups], [bias], [residual]
 *                   filters, kernel, stride, dilation, pad, groups, activation
 * depthwise_conv2d  x, weights [1,kh,kw,c*multiplier], [bias]
 *                   multiplier, kernel, stride, dilation, pad, activation, weights_chw
 * transpose_conv2d  x, weights [filters,kh,kw,c/groups], [bias]
 *                   as conv2d, and size. Input row i and tap k add to output row
 *                   i*stride + k*dilation - pad.top; `size` cuts or extends the bottom and right
 * fully_connected   x [n,...], weights [units,k], [bias] -> [n,units]; units, activation
 * gemm              x [m,k], weights [k,n], [input2 [m,n]]; units, alpha, beta
 * matmul            x [...,m,k], input2 [...,k,n], with the leading axes broadcast
 * lstm              x [T,B,in], weights [4H,in], [bias [4H]], recurrent_weights [4H,H] -> [T,B,H]
 *                   units. Gates i,f,g,o; the state starts at zero. Float only
 * avg_pool2d, max_pool2d   kernel, stride, pad, ceil; count_pad (average), dilation (maximum),
 *                   activation
 * mean              axes, keep_dims
 * arg_max           axis, keep_dims, last_on_tie, to (DTYPE_I32 or DTYPE_I64)
 * softmax           over the last axis; beta. It fixes an 8-bit output's quantization
 * lrn               over the last axis: x / (kappa + alpha/window * sum of squares)^beta
 * resize_bilinear   size, zoom, sampling, border, border_value (as stored)
 * resize_nearest    size, zoom, sampling, rounding
 * add, sub, mul, div, maximum, minimum   x, input2, broadcast as in NumPy; activation
 * prelu             x, weights (the slopes), broadcast likewise. div is float only
 * relu, relu6, logistic, tanh, hard_swish
 * exp               float only
 * leaky_relu        alpha
 * hard_sigmoid      clip(alpha*x + beta, 0, 1)
 * clip              low, high (real values, which may be infinite)
 * quantize          float or 8-bit x; to, ties_to_even
 * dequantize        8-bit x; to (a float type)
 *
 * These only move elements, and take the integer types too:
 * reshape           shape
 * permute           perm
 * concat            1 to MAX_NODE_INPUTS inputs; axis. An 8-bit input whose quantization is not
 *                   the output's is converted as TensorFlow Lite does
 * pad               before, after, fill, fill_value (a real value)
 * slice             element i along an axis is x[begin + i*step]; begin, step, shape */
#pragma once

#include "ops/tensor.h"

typedef enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU6, ACTIVATION_RELU1 } Activation;
typedef enum { PAD_EXPLICIT, PAD_SAME, PAD_VALID } PadMode;
typedef enum { SAMPLING_HALF_PIXEL, SAMPLING_ALIGN_CORNERS, SAMPLING_ASYMMETRIC } Sampling;
typedef enum { BORDER_REPLICATE, BORDER_CONSTANT, BORDER_UNDEFINED } Border;
typedef enum { FILL_CONSTANT, FILL_EDGE, FILL_REFLECT, FILL_SYMMETRIC, FILL_WRAP } Fill;

/* How resize_nearest turns a position into an index. ROUNDING_AUTO is TensorFlow Lite's rule. */
typedef enum {
    ROUNDING_AUTO,
    ROUNDING_FLOOR,
    ROUNDING_CEIL,
    ROUNDING_HALF_DOWN,
    ROUNDING_HALF_UP,
} Rounding;

typedef struct {
    int32_t h, w;
} Size2;

/* Shape inference turns "same" and "valid" into the four amounts. */
typedef struct {
    PadMode mode;
    int32_t top, bottom, left, right;
} Padding;

typedef struct {
    int count;
    int32_t values[MAX_RANK];
} AxisList;

typedef struct {
    /* Convolutions and pooling. */
    Size2 kernel, stride, dilation;
    Padding pad;
    int32_t filters, groups, multiplier;
    bool ceil, count_pad;
    bool weights_chw; /* depthwise weights are [1,c*multiplier,kh,kw], after permute_layer */

    bool bias; /* whether a front end should make one; the node's inputs have the last word */
    Activation activation;
    int32_t units; /* fully_connected, lstm; n of gemm and matmul */

    float alpha, beta;
    float kappa;    /* lrn */
    int32_t window; /* lrn, in channels */

    /* Resizing. */
    Size2 size;
    float zoom_h, zoom_w; /* ONNX's scales, where positions must follow them and not `size` */
    Rounding rounding;
    Sampling sampling;
    Border border;
    float border_value;

    Shape shape;   /* the result of reshape and slice */
    AxisList perm; /* permute: the input axis of each output axis, as in NumPy */
    int32_t axis;  /* concat, arg_max; inference makes it non-negative */
    AxisList axes; /* mean; likewise */
    bool keep_dims, last_on_tie;

    AxisList begin, step;   /* slice; a step may be negative */
    AxisList before, after; /* pad */
    Fill fill;
    float fill_value;

    float low, high;   /* clip */
    DType to;          /* the output's type */
    bool ties_to_even; /* quantize rounds as ONNX does */
} Params;
