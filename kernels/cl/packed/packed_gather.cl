/* Unpacks one piece per work-item of the rows that the indices name. */
#include "pieces.cl"

__kernel void packed_gather(int count, int rows, int depth,
                            __global const uchar *restrict weights, OPERAND_PARAMETERS)
{
    int piece = get_global_id(0), place = get_global_id(1);
    if (piece >= depth / (2 * RUN) || place >= count)
        return;
    int index = load_input(0, 0, 0, place, 1), start = piece_start(piece);
    Piece fetched;
    fetch_piece(weights, rows, depth, clamp(index < 0 ? index + rows : index, 0, rows - 1), start,
                &fetched);
    store_output(weights_of(&fetched, start, 0), 0, 0, place, start, RUN);
    store_output(weights_of(&fetched, start, 1), 0, 0, place, start + 16, RUN);
}
