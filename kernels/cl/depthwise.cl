/* Depthwise convolution with a multiplier of 1: TILE_H x TILE_W pixels of V channels per work-item.
 * Each input is loaded once and added to every output that it touches. Weights are [tap][channel]
 * in NHWC and [channel][tap] in NCHW. */
#include "epilogue.cl"

#define TAPS (KERNEL_H * KERNEL_W)
#define SPAN_H ((TILE_H - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H + 1)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W + 1)
#define is_tap(offset, dilation, count)                                                            \
    ((offset) >= 0 && (offset) % (dilation) == 0 && (offset) / (dilation) < (count))

__kernel void depthwise(INPUT(input), INPUT(weights), __global const Value *restrict bias, Window w,
                        EPILOGUE_PARAMETERS)
{
    Position at = tile_position(w, TILE_H, TILE_W);
    if (!at.exists)
        return;
    Value zero = QUANTIZED ? w.in_zero : 0, weight_zero = QUANTIZED ? w.weight_zero : 0;

    /* Padding reads as the zero point, whose share of the sum is taken off once. */
    Values taps[TAPS], start = *(__global const Values *)(bias + at.c);
    UNROLL for (int i = 0; i < TAPS; i++)
    {
        taps[i] = load(weights, NCHW ? at.c * TAPS + i : i * w.out_c + at.c) - weight_zero;
        if (QUANTIZED)
            start -= zero * taps[i];
    }
    Values sums[TILE_H][TILE_W];
    UNROLL for (int i = 0; i < TILE_H * TILE_W; i++)
        sums[i / TILE_W][i % TILE_W] = start;

    int top = at.y * STRIDE_H - w.pad_top, left = at.x * STRIDE_W - w.pad_left;
    int pixel_step = NCHW ? 1 : w.out_c;
    input += input_index(w, at.n, top, left, at.c);
    UNROLL for (int y = 0; y < SPAN_H; y++)
    {
        Values line[SPAN_W];
        UNROLL for (int x = 0; x < SPAN_W; x++)
            line[x] = load_or(input, x * pixel_step, is_inside(w, top + y, left + x), zero);
        input += w.in_w * pixel_step;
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

    Scaling scaling = scaling_at(factors, at.c, epilogue);
    output += output_index(w, at.n, at.y, at.x, at.c);
    UNROLL for (int i = 0; i < TILE_H; i++)
    {
        UNROLL for (int j = 0; j < TILE_W; j++)
            if (at.y + i < w.out_h && at.x + j < w.out_w)
                store(output, j * pixel_step, finish(sums[i][j], 0, scaling, epilogue));
        output += w.out_w * pixel_step;
    }
}
