/* The table that describes a chain to its kernel. This file is both C and OpenCL C. */
#ifndef KERNEL_CHAIN_ARGUMENTS_H
#define KERNEL_CHAIN_ARGUMENTS_H

#define MAX_LINKS 8
#define MEAN_SIDE 0

/* The region of a layer that a tile needs, along one axis: tile t covers `span` positions starting
 * at t * step - lead, clipped to the layer's `size`. */
typedef struct {
    int size, step, lead, span;
} Reach;

/* One layer. Channels are counted in quads, of four. */
typedef struct {
    Reach y, x;
    int quads, slice_quads; /* output quads: in all, and per work-group */
    int place;              /* its patch's offset in local memory, in quads */
    int channels;
    int side; /* window size: 1 for pointwise, 3 or 5 for depthwise, or MEAN_SIDE */
    int tail; /* its case in apply_tail_of, or 0 for none */
    int stride_h, stride_w, pad_top, pad_left;
    int in_zero, weight_zero;
    int lane_bits, share; /* 1 << lane_bits work-items take `share` quads of each sum */
    int weights, table;   /* offsets into the constants, in units of 16 bytes */
    Finish finishing;
} Link;

typedef struct {
    int in_h, in_w, in_quads, in_channels;
    int tile_rows;
    int link_count;
    int exchange; /* offset in local memory of the partial sums, in units of 16 bytes */
} Chain;

#endif
