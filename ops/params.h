/* The parameters of a node. Each operator's field table names the members that it uses. */
#pragma once

#include "ops/tensor.h"

typedef enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU6, ACTIVATION_RELU1 } Activation;
typedef enum { PAD_EXPLICIT, PAD_SAME, PAD_VALID } PadMode;
typedef enum { SAMPLING_HALF_PIXEL, SAMPLING_ALIGN_CORNERS, SAMPLING_ASYMMETRIC } Sampling;
typedef enum { BORDER_REPLICATE, BORDER_CONSTANT, BORDER_UNDEFINED } Border;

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
    int32_t units; /* fully_connected, lstm; gemm's n */

    float alpha, beta; /* gemm, lrn; softmax's beta */
    float kappa;       /* lrn */
    int32_t window;    /* lrn, in channels */

    /* Resizing. */
    Size2 size;
    Sampling sampling;
    Border border;
    float border_value;

    Shape shape;   /* reshape's result */
    AxisList perm; /* permute: the input axis of each output axis, as in NumPy */
    int32_t axis;  /* concat; inference makes it non-negative */
} Params;
