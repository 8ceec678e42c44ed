/* The table that describes a chain to its kernel. This file is both C and OpenCL C. */
#ifndef KERNEL_CHAIN_ARGUMENTS_H
#define KERNEL_CHAIN_ARGUMENTS_H

#define MAX_LINKS 8
#define MEAN_SIDE 0

/* Along one axis, tile t of the chain's output needs `span` positions from t * step - lead on. */
typedef struct {
    int size, step, lead, span;
} Reach;

/* One layer. Channels are counted in quads, of four. */
typedef struct {
    Reach y, x;
    int quads, slice_quads; /* of its output: all, and those that one work-group computes */
    int place;              /* of its patch in local memory */
    int channels;
    int side; /* of its window: 1, 3 or 5 for a depthwise layer, or MEAN_SIDE */
    int tail; /* which of the prelude's, or 0 for none */
    int stride_h, stride_w, pad_top, pad_left;
    int in_zero, weight_zero;
    int lane_bits, share; /* 1 << lane_bits work-items take `share` quads of each sum */
    int weights, table;   /* in the constants, counted in 16 bytes */
    Finish finishing;
} Link;

typedef struct {
    int in_h, in_w, in_quads, in_channels;
    int tile_rows;
    int link_count;
    int exchange; /* its place in local memory, counted in 16 bytes */
} Chain;

#endif
