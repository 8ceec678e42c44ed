/* Bicubic resizing of V channels per work-item. `taps` has a CubicTaps of ops/operators/resize.h for
 * each output row, and then for each column. */
__kernel void bicubic(Window w, __global const int4 *restrict taps, OPERAND_PARAMETERS)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    LANES_OF(int, 4) rows = {taps[2 * at.y]}, columns = {taps[2 * (w.out_h + at.x)]};
    LANES_OF(float, 4) down = {as_float4(taps[2 * at.y + 1])};
    LANES_OF(float, 4) across = {as_float4(taps[2 * (w.out_h + at.x) + 1])};
    Values sum = 0;
    UNROLL for (int tap = 0; tap < 16; tap++)
        sum += down.lane[tap / 4] * across.lane[tap % 4] *
               load_input(at.n, rows.lane[tap / 4], columns.lane[tap % 4], at.c, V);
    store_output(sum, at.n, at.y, at.x, at.c, V);
}
