/* Bilinear resizing of TILE_W pixels of V channels per work-item. `taps` has a ResizeTaps of
 * ops/operators/resize.h for each output row, and then for each column. */
INLINE Values tap_at(Position at, int y, int x, Value border, OPERAND_PARAMETERS)
{
#if CONSTANT_BORDER
    if (y < 0 || x < 0)
        return border;
#endif
    return load_input(at.n, y, x, at.c, V);
}

__kernel void resize(Window w, __global const int4 *restrict taps, float border, OPERAND_PARAMETERS)
{
    Position at = tile_position(w, 1, TILE_W);
    if (!at.exists)
        return;
    int4 down = taps[at.y];
    Values results[TILE_W];
    UNROLL for (int i = 0; i < TILE_W; i++)
    {
        int4 across = taps[w.out_h + min(at.x + i, w.out_w - 1)];
        Values top_left = tap_at(at, down.s0, across.s0, border, OPERAND_ARGUMENTS);
        Values top_right = tap_at(at, down.s0, across.s1, border, OPERAND_ARGUMENTS);
        Values bottom_left = tap_at(at, down.s1, across.s0, border, OPERAND_ARGUMENTS);
        Values bottom_right = tap_at(at, down.s1, across.s1, border, OPERAND_ARGUMENTS);
#if QUANTIZED
        Value one = 1 << WEIGHT_BITS, fy = down.s3, fx = across.s3;
#else
        Value one = 1, fy = as_float(down.s2), fx = as_float(across.s2);
#endif
        Values sum = top_left * ((one - fy) * (one - fx)) + top_right * ((one - fy) * fx) +
                     bottom_left * (fy * (one - fx)) + bottom_right * (fy * fx);
#if QUANTIZED
        sum += one * one / 2;
#if I8
        sum += (sum - one * one / 2) >> 31; /* halves go away from zero */
#endif
        sum >>= 2 * WEIGHT_BITS;
#endif
        results[i] = sum;
    }
    UNROLL for (int i = 0; i < TILE_W; i++)
        if (at.x + i < w.out_w)
            store_output(results[i], at.n, at.y, at.x + i, at.c, V);
}
