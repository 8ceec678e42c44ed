/* Depthwise convolution with a multiplier of 1: TILE_H x TILE_W pixels of V channels per work-item.
 * Each input is loaded once and added to every output that it touches. BY_ROWS keeps one row of taps
 * in registers at a time, and so loads an input once for each row of outputs. */
#include "finish.cl"

#define TAPS (KERNEL_H * KERNEL_W)
#define SPAN_H ((TILE_H - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H + 1)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1)
#define is_tap(offset, dilation, count)                                                            \
    ((offset) >= 0 && (offset) % (dilation) == 0 && (offset) / (dilation) < (count))

/* Loads an input pixel, or `otherwise` in the padding. For 8-bit types the selection is made on
 * packed words, which takes a quarter of the instructions. */
#if QUANTIZED && V >= 4 && RAW_input
#define load_or(y, x, otherwise)                                                                   \
    unpack(is_inside(w, y, x) ? *(__global const Packed *)input_at(at.n, y, x, at.c)               \
                              : (Packed)((otherwise & 255) * 0x01010101u))
#else
#define load_or(y, x, otherwise)                                                                   \
    (is_inside(w, y, x) ? load_input(at.n, y, x, at.c, V) : (Values)(otherwise))
#endif

/* In both versions of sum_taps, padding reads as the input's zero point, and that zero point's
 * contribution is subtracted once per sum. */
#if BY_ROWS
INLINE void sum_taps(Values sums[TILE_H][TILE_W], Position at, Window w, FINISH_PARAMETERS)
{
    Value zero = QUANTIZED ? w.in_zero : 0, weight_zero = QUANTIZED ? w.weight_zero : 0;
    Values all_taps = 0;
    UNROLL for (int i = 0; i < TILE_H * TILE_W; i++)
        sums[i / TILE_W][i % TILE_W] = 0;

    int top = at.y * STRIDE_H - w.pad_top, left = at.x * STRIDE_W - w.pad_left;
    /* The bound is a run-time value, not KERNEL_H, so that no compiler unrolls this loop. */
    for (int ky = 0; ky < w.kernel_h; ky++) {
        Values taps[KERNEL_W];
        UNROLL for (int kx = 0; kx < KERNEL_W; kx++)
        {
            taps[kx] = load_weights(ky, kx, 0, at.c, V) - weight_zero;
            all_taps += taps[kx];
        }
        UNROLL for (int i = 0; i < TILE_H; i++)
            UNROLL for (int x = 0; x < SPAN_W; x++)
            {
                Values input = load_or(top + i * STRIDE_H + ky * DILATION_H, left + x, zero);
                UNROLL for (int j = 0; j < TILE_W; j++)
                    if (is_tap(x - j * STRIDE_W, DILATION_W, KERNEL_W))
                        sums[i][j] += input * taps[(x - j * STRIDE_W) / DILATION_W];
            }
    }
    Values rest = channels_at(at.c, V, FINISH_ARGUMENTS).bias;
    if (QUANTIZED)
        rest -= zero * all_taps;
    UNROLL for (int i = 0; i < TILE_H * TILE_W; i++)
        sums[i / TILE_W][i % TILE_W] += rest;
}
#else
INLINE void sum_taps(Values sums[TILE_H][TILE_W], Position at, Window w, FINISH_PARAMETERS)
{
    Value zero = QUANTIZED ? w.in_zero : 0, weight_zero = QUANTIZED ? w.weight_zero : 0;
    Values taps[TAPS], start = channels_at(at.c, V, FINISH_ARGUMENTS).bias;
    UNROLL for (int i = 0; i < TAPS; i++)
    {
        taps[i] = load_weights(i / KERNEL_W, i % KERNEL_W, 0, at.c, V) - weight_zero;
        if (QUANTIZED)
            start -= zero * taps[i];
    }
    UNROLL for (int i = 0; i < TILE_H * TILE_W; i++)
        sums[i / TILE_W][i % TILE_W] = start;

    int top = at.y * STRIDE_H - w.pad_top, left = at.x * STRIDE_W - w.pad_left;
    UNROLL for (int y = 0; y < SPAN_H; y++)
    {
        Values line[SPAN_W];
        UNROLL for (int x = 0; x < SPAN_W; x++)
            line[x] = load_or(top + y, left + x, zero);
        UNROLL for (int i = 0; i < TILE_H; i++)
        {
            int dy = y - i * STRIDE_H;
            if (!is_tap(dy, DILATION_H, KERNEL_H))
                continue;
            UNROLL for (int j = 0; j < TILE_W; j++)
                UNROLL for (int kx = 0; kx < KERNEL_W; kx++)
                    sums[i][j] +=
                        line[j * STRIDE_W + kx * DILATION_W] * taps[dy / DILATION_H * KERNEL_W + kx];
        }
    }
}
#endif

__kernel void depthwise(Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, TILE_H, TILE_W);
    if (!at.exists)
        return;
    Values sums[TILE_H][TILE_W];
    sum_taps(sums, at, w, FINISH_ARGUMENTS);

    Channels own = channels_at(at.c, V, FINISH_ARGUMENTS);
#define STORE_PIXEL(i)                                                                             \
    if (at.y + i / TILE_W < w.out_h && at.x + i % TILE_W < w.out_w)                                \
    store_output(finish(sums[i / TILE_W][i % TILE_W], 0, own, finishing), at.n, at.y + i / TILE_W, \
                 at.x + i % TILE_W, at.c, V)
    REPEAT(TILE_H * TILE_W, STORE_PIXEL)
}
