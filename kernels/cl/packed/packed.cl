/* Matrix product with block-quantized (GGUF) weights, read straight from global memory. Each
 * work-item computes ROWS x COLUMNS sums and unpacks each weight once. With SPLIT, a team of that
 * many work-items along the first dimension divides a row's pieces among it, and DOWN teams make a
 * work-group. */
#include "terms.cl"

#define TILE (ROWS * COLUMNS)

__kernel void packed(int rows, int columns, int depth, int row_bytes,
                     __global const uchar *restrict weights, INPUT_PARAMETERS OPERAND_PARAMETERS)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0;
    int column = get_global_id(SPLIT > 1) * COLUMNS, row = get_global_id(1 + (SPLIT > 1)) * ROWS;
    int pieces = column < columns && row < rows ? depth / (2 * RUN) : 0;
    Sum sums[TILE];
    UNROLL for (int i = 0; i < TILE; i++)
        sums[i] = 0;

#define LOAD_COLUMN(j) w[j] = weight_term(weights + min(column + j, columns - 1) * row_bytes, start, part)
#define ADD_ROW(i)                                                                                 \
    {                                                                                              \
        Term x = input_term(min(row + i, rows - 1), depth, start, part,                            \
                            INPUT_ARGUMENTS OPERAND_ARGUMENTS);                                    \
        UNROLL for (int j = 0; j < COLUMNS; j++)                                                   \
            sums[i * COLUMNS + j] = add_product(sums[i * COLUMNS + j], x, w[j]);                   \
    }
#define ADD_PART(which)                                                                            \
    {                                                                                              \
        const int part = which;                                                                    \
        Term w[COLUMNS];                                                                           \
        REPEAT(COLUMNS, LOAD_COLUMN)                                                               \
        REPEAT(ROWS, ADD_ROW)                                                                      \
    }
    /* A desktop GPU needs several loads in flight to saturate its memory bus. */
#if SPLIT > 1 && !MALI
#pragma unroll 2
#endif
    for (int piece = lane; piece < pieces; piece += SPLIT) {
        uint start = piece_start(piece);
        ADD_PART(0)
#if TERMS_IN_PIECE == 2
        ADD_PART(1)
#endif
    }

#if SPLIT > 1
    __local float exchange[DOWN][TILE][SPLIT + 1];
    int team = get_local_id(1);
    UNROLL for (int i = 0; i < TILE; i++)
        exchange[team][i][lane] = total_of(sums[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = lane; i < TILE; i += SPLIT) {
        float total = 0;
        for (int other = 0; other < SPLIT; other++)
            total += exchange[team][i][other];
        if (row + i / COLUMNS < rows && column + i % COLUMNS < columns)
            store_output(total, 0, 0, row + i / COLUMNS, column + i % COLUMNS, 1);
    }
#else
#define STORE_ROW(i)                                                                               \
    if (row + i < rows && column < columns) {                                                      \
        Lanes totals;                                                                              \
        UNROLL for (int j = 0; j < COLUMNS; j++)                                                   \
            totals.lane[j] = total_of(sums[i * COLUMNS + j]);                                      \
        store_output(totals.all, 0, 0, row + i, column, columns - column);                         \
    }
    REPEAT(ROWS, STORE_ROW)
#endif
}
