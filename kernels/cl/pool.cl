/* Pooling of V channels per work-item: the average if AVERAGE, else the maximum. Where KERNEL_H and
 * KERNEL_W are defined the window is unrolled. */
#ifdef KERNEL_H
#define UNROLL_WINDOW UNROLL
#else
#define UNROLL_WINDOW
#define KERNEL_H w.kernel_h
#define KERNEL_W w.kernel_w
#endif

#if AVERAGE
#define NEUTRAL 0
#define combine(a, b) ((a) + (b))
#elif QUANTIZED
#define NEUTRAL (-128)
#define combine max
#else
#define NEUTRAL (-INFINITY)
#define combine fmax
#endif

#define POOL_PARAMETERS Window w, Bounds bounds, int count_pad, OPERAND_PARAMETERS
#define POOL_ARGUMENTS w, bounds, count_pad, OPERAND_ARGUMENTS

INLINE Values tap_at(Position at, int ky, int kx, POOL_PARAMETERS)
{
    int y = at.y * w.stride_h - w.pad_top + ky * w.dilation_h;
    int x = at.x * w.stride_w - w.pad_left + kx * w.dilation_w;
    return is_inside(w, y, x) ? load_input(at.n, y, x, at.c, V) : (Values)NEUTRAL;
}

INLINE void store_pooled(Values total, Position at, POOL_PARAMETERS)
{
#if AVERAGE
    /* The divisor. With count_pad it includes the padding, but never the overhang that `ceil` adds
     * beyond it. */
    int top = at.y * w.stride_h - w.pad_top, left = at.x * w.stride_w - w.pad_left;
    int inside = (min(top + w.kernel_h, w.in_h) - max(top, 0)) *
                 (min(left + w.kernel_w, w.in_w) - max(left, 0));
    int count = count_pad ? min(w.kernel_h, w.in_h + w.pad_bottom - top) *
                                min(w.kernel_w, w.in_w + w.pad_right - left)
                          : inside;
#if QUANTIZED
    total += (count - inside) * bounds.zero;
    Ints size = CONVERT(int, (abs(total) + (uint)count / 2) / (uint)count);
    total = total < 0 ? -size : size;
#else
    total /= (float)count;
#endif
#endif
    store_output(activate(total, bounds), at.n, at.y, at.x, at.c, V);
}

#if KERNEL_pool
__kernel void pool(POOL_PARAMETERS)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    Values total = NEUTRAL;
    UNROLL_WINDOW for (int ky = 0; ky < KERNEL_H; ky++)
    {
        Values line = NEUTRAL;
        UNROLL_WINDOW for (int kx = 0; kx < KERNEL_W; kx++)
            line = combine(line, tap_at(at, ky, kx, POOL_ARGUMENTS));
        total = combine(total, line);
    }
    store_pooled(total, at, POOL_ARGUMENTS);
}
#endif

#if KERNEL_pool_shared
#include "sharing.cl"

/* For large windows with few outputs: the work-items along the second dimension share one
 * window. */
__kernel void pool_shared(POOL_PARAMETERS, __local Values *exchange)
{
    int lane = get_local_id(1), lanes = get_local_size(1), seats = get_local_size(0);
    int pixel = get_global_id(2), line = pixel / w.out_w;
    Position at = {line / w.out_h, line % w.out_h, pixel % w.out_w, get_global_id(0) * V};
    Values total = NEUTRAL;
#pragma unroll 4
    for (uint tap = lane; tap < w.kernel_h * w.kernel_w && at.c < w.out_c; tap += lanes)
        total = combine(total, tap_at(at, tap / w.kernel_w, tap % w.kernel_w, POOL_ARGUMENTS));
    total = share(total, exchange, get_local_id(0), seats, lane, lanes);
    if (lane == 0 && at.c < w.out_c)
        store_pooled(total, at, POOL_ARGUMENTS);
}
#endif
