/* The parameters of a node: one struct for each operator, or for a few that are alike.
 * docs/operators.md gives their meaning, and each operator's field table their defaults.
 *
 * Start from operator_defaults(). Axes and shapes are logical (N,H,W,C) in every layout, and a
 * negative axis counts from the end. A size of 0 or an empty list is "not given": inference fills
 * it in where it can, such as `filters` and `kernel` from the weights. */
#pragma once

#include "ops/packed_type.h"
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

/* A window that slides over an image. */
typedef struct {
    Size2 kernel, stride, dilation;
    Padding pad;
    bool ceil;
} Sliding;

typedef struct {
    Sliding window;
    int32_t filters, groups;
    int32_t multiplier; /* depthwise */
    bool weights_chw;   /* depthwise weights are [1,c*multiplier,kh,kw], after permute_layer */
    Size2 size;         /* transposed: cuts or extends the output's bottom and right */
} ConvParams;

typedef struct {
    Sliding window;
    bool count_pad;
} PoolParams;

/* fully_connected, gemm, the matmuls and the recurrent layers. */
typedef struct {
    int32_t units; /* the output's columns */
    float alpha, beta;
    int32_t bits, block; /* of each packed weight, and the weights that share a scale */
    bool with_cells;     /* each of an LSTM's output rows goes on with its cells */
} MatrixParams;

/* packed_matmul(rows, weights) and packed_gather(indices, weights). */
typedef struct {
    PackedType type;
    int32_t rows, depth; /* of the matrix, in weights; inference takes them from it */
    DType to;            /* of the gathered rows */
} PackedParams;

typedef struct {
    float scale;
    bool causal;
    bool masked; /* whether a front end should make a mask */
} AttentionParams;

typedef struct {
    int32_t context, heads; /* of the key-value cache */
    bool interleaved;       /* RoPE pairs neighbours, and not the two halves of a head */
    int32_t usual_position; /* the mean of its runs', for counting work and for tuning */
} CacheParams;

/* The rows of the element-wise table. */
typedef struct {
    float a, b;        /* the numbers that its expressions call so */
    DType to;          /* the output's type, for a conversion */
    bool ties_to_even; /* quantize rounds as ONNX does */
} MapParams;

typedef struct {
    AxisList axes; /* non-negative after inference */
    bool keep_dims, last_on_tie;
    DType to;  /* of indices */
    int32_t k; /* top_k */
    bool smallest;
    bool exclusive, reverse; /* cumsum */
} ReduceParams;

typedef struct {
    int32_t groups;
    float epsilon;
} NormParams;

typedef struct {
    float beta;
} SoftmaxParams;

typedef struct {
    int32_t window; /* in channels */
    float alpha, beta, kappa;
} LrnParams;

typedef struct {
    Size2 size;
    float zoom_h, zoom_w; /* ONNX's scales, where positions must follow them and not `size` */
    Rounding rounding;
    Sampling sampling;
    Border border;
    float border_value; /* as stored */
    float cubic_a;
    bool exclude_outside;
} ResizeParams;

/* reshape, permute, slice and broadcast. */
typedef struct {
    Shape shape;          /* the result of all but permute */
    AxisList perm;        /* the input axis of each output axis, as in NumPy */
    AxisList begin, step; /* a step may be negative */
} ViewParams;

typedef struct {
    int32_t axis; /* non-negative after inference */
} ConcatParams;

typedef struct {
    int32_t axis; /* non-negative after inference */
} GatherParams;

typedef struct {
    AxisList before, after;
    Fill fill;
    float fill_value; /* a real value */
} PadParams;

typedef struct {
    Activation activation; /* clamps the result, for the operators that have this field */
    bool bias;       /* whether a front end should make one; the node's inputs have the last word */
    bool keeps_sums; /* an 8-bit product gives its sums as i32, and does not rescale them */
    union {
        Sliding window; /* the start of both `conv` and `pool` */
        ConvParams conv;
        PoolParams pool;
        MatrixParams matrix;
        PackedParams packed;
        AttentionParams attention;
        CacheParams cache;
        MapParams map;
        ReduceParams reduce;
        SoftmaxParams softmax;
        NormParams norm;
        LrnParams lrn;
        ResizeParams resize;
        ViewParams view;
        ConcatParams concat;
        GatherParams gather;
        PadParams pad;
    };
} Params;
