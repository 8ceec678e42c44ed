/* Products whose second operand is read as it is stored: ROWS x V outputs of one matrix of a batch per
 * work-item, DEPTH terms at a time. The window has the batch's sizes as images of one column.
 *
 * ALONG_DEPTH: the second operand is counted as [batch, column, term], not [batch, term, column].
 * BITS: it is packed, with a scale for each `block` terms.
 * SPLIT: so many work-items along the first dimension share each sum. */
#include "finish.cl"
#define combine(a, b) ((a) + (b))
#include "sharing.cl"

typedef WIDE(VALUE, DEPTH) Terms;

#if BITS
INLINE Terms column_terms(int matrix, int column, int k, int block, OPERAND_PARAMETERS)
{
#if BITS == 8
    Terms codes = CONVERT_WIDE(float, DEPTH, load_second(0, 0, column, k, DEPTH));
#elif DEPTH == 8
#if IMAGE_second
    uint word = pack_codes(1, load_second(0, 0, column, k / 2, 4));
#else
    uint word = *(__global const uint *)second_at(0, 0, column, k / 2);
#endif
    Terms codes = convert_float8((uint8)word >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 15);
#else
    Terms codes = load_second(0, 0, column, k / 2, 1) >> k % 2 * 4 & 15;
#endif
    int index = (uint)k / (uint)block;
#if HAS_zero_points
    float zero = load_zero_points(0, 0, column, index, 1);
#else
    float zero = 1 << (BITS - 1);
#endif
    return (codes - zero) * load_scales(0, 0, column, index, 1);
}
#else
#define column_terms(matrix, column, k, block, operands) load_second(0, matrix, column, k, DEPTH)
#endif

__kernel void matmul(Window w, int block, FINISH_PARAMETERS
#if SPLIT > 1
                     ,
                     __local Values *exchange
#endif
)
{
#if SPLIT > 1
    uint tiles_down = DIV_UP(w.in_h, ROWS);
    int lane = get_local_id(0), column = get_global_id(1) * V, matrix = get_global_id(2) / tiles_down;
    int row = (get_global_id(2) - matrix * tiles_down) * ROWS;
#else
    int lane = 0, column = get_global_id(0) * V, row = get_global_id(1) * ROWS;
    int matrix = get_global_id(2);
#endif
    bool exists = column < w.out_c && row < w.in_h && matrix < w.batch;
    Values sums[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++)
        sums[i] = 0;
#pragma unroll 2
    for (int k = exists ? lane * DEPTH : w.in_c; k < w.in_c; k += SPLIT * DEPTH) {
        Lanes second[DEPTH];
#if ALONG_DEPTH
        UNROLL for (int j = 0; j < V; j++)
        {
            int own = min(column + j, w.out_c - 1);
            LANES_OF(VALUE, DEPTH) terms = {column_terms(matrix, own, k, block, OPERAND_ARGUMENTS)};
            UNROLL for (int term = 0; term < DEPTH; term++)
                second[term].lane[j] = terms.lane[term];
        }
#else
        UNROLL for (int term = 0; term < DEPTH; term++)
            second[term].all = load_second(0, matrix, k + term, column, w.out_c - column);
#endif
        UNROLL for (int i = 0; i < ROWS; i++)
        {
            LANES_OF(VALUE, DEPTH) first = {load_input(0, matrix, min(row + i, w.in_h - 1), k, DEPTH)};
            UNROLL for (int term = 0; term < DEPTH; term++)
#if QUANTIZED
                sums[i] += (first.lane[term] - w.in_zero) * (second[term].all - w.weight_zero);
#else
                sums[i] += first.lane[term] * second[term].all;
#endif
        }
    }
    UNROLL for (int i = 0; i < ROWS; i++)
    {
#if SPLIT > 1
        int seats = get_local_size(1);
        sums[i] = share(sums[i], exchange + i * SPLIT * seats, get_local_id(1), seats, lane, SPLIT);
#endif
        if (exists && lane == 0 && row + i < w.in_h)
            finish_at(sums[i], 0, matrix, row + i, column, w.out_c - column, FINISH_ARGUMENTS);
    }
}
