/* Unpacks one piece per work-item of the rows that the indices name. */
#include "pieces.cl"

__kernel void packed_gather(int count, int rows, int depth, int row_bytes,
                            __global const uchar *restrict weights, OPERAND_PARAMETERS)
{
    int piece = get_global_id(0), place = get_global_id(1);
    if (piece >= depth / (2 * RUN) || place >= count)
        return;
    int index = load_input(0, 0, 0, place, 1), start = piece_start(piece);
    Bytes row = weights + clamp(index < 0 ? index + rows : index, 0, rows - 1) * row_bytes;
    store_output(weights_at(row, start, 0), 0, 0, place, start, RUN);
    store_output(weights_at(row, start, 1), 0, 0, place, start + 16, RUN);
}
