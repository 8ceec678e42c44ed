/* The structs that kernels take by value. This file is both C and OpenCL C, so every member is an
 * int or a float. */
#ifndef KERNEL_ARGUMENTS_H
#define KERNEL_ARGUMENTS_H

/* Two images, and the window that slides over the first. A matrix is an image of one column. */
typedef struct {
    int batch, in_h, in_w, in_c, out_h, out_w, out_c;
    int kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w;
    int pad_top, pad_left, pad_bottom, pad_right;
    int groups, in_zero, weight_zero;
} Window;

/* What an activation leaves: reals for the float types, codes for the 8-bit ones. */
typedef struct {
    float low, high;
    int zero, low_code, high_code;
} Bounds;

typedef struct {
    int fraction, exponent;
} Factor;

/* How a sum of products becomes its root's result. The addend is gemm's C. */
typedef struct {
    Bounds bounds;
    float gain, addend_gain;
    int table_length; /* of each row of the table of channels */
    int addend_zero;
    Factor addend_factor;
} Finish;

/* What a division by 2 or more multiplies by and then shifts; see `quotient` in access.cl. */
typedef struct {
    int factor, shift;
} Divisor;

/* With `causal`, query i sees the keys up to i + keys - queries. */
typedef struct {
    int matrices, queries, keys;
    int depth, width; /* of a key, and of a value */
    int causal;
    float scale;

    /* On a cache, each of `tokens` has `group` neighbouring queries. `keys` is the cache's room,
     * until the kernel has read the first token's position. */
    int tokens, group, position;
    Divisor twice_group; /* since a group may be 1 */
    int interleaved;     /* RoPE pairs neighbouring elements */
} Attention;

/* Repacked weights keep this many output channels side by side: 64 bytes, one cache line. */
#define WEIGHT_BLOCK 16

/* The sizes of a tensor's axes, from the last to the first. */
#define MOST_AXES 6
typedef struct {
    int sizes[MOST_AXES];
} Axes;

#endif
