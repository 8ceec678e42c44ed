/* Matrix product with block-quantized (GGUF) weights, read straight from global memory. Each
 * work-item computes ROWS x COLUMNS sums and unpacks each weight once. With SPLIT, a team of that
 * many work-items along the first dimension divides a row's pieces among it, and DOWN teams make a
 * work-group.
 *
 * With PREPARES, a work-group first prepares its one row of input in local memory, which saves a
 * launch. The norm's gain is known only once the whole row is read, so it scales the sums. */
#include "terms.cl"

#define TILE (ROWS * COLUMNS)
#define ITEMS (SPLIT * DOWN)

#if PREPARES && HAS_gains
#define DEFERS_GAIN 1
#else
#define DEFERS_GAIN 0
#endif

/* A desktop GPU needs the next loads in flight to saturate its memory bus. A Mali has no registers
 * for them. */
#define FETCHES_AHEAD (SPLIT > 1 && !MALI)

#if SPLIT > 1
INLINE float total_over_team(__local const float *shares)
{
    float total = 0;
#pragma unroll 16
    for (int lane = 0; lane < SPLIT; lane++)
        total += shares[lane];
    return total;
}
#endif

__kernel void packed(MATRIX_PARAMETERS float epsilon, INPUT_PARAMETERS OPERAND_PARAMETERS)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0, team = get_local_id(1);
    int column = get_global_id(SPLIT > 1) * OUTPUTS, row = get_global_id(1 + (SPLIT > 1)) * ROWS;
    int pieces = column < columns && row < rows ? depth / (2 * RUN) : 0;
#define FETCH(j, start, ret) fetch_column(j / OUTPUTS, column + j % OUTPUTS, start, ret)
#if FETCHES_AHEAD
    Piece next[COLUMNS];
    if (lane < pieces)
        UNROLL for (int j = 0; j < COLUMNS; j++)
            FETCH(j, piece_start(lane), &next[j]);
#endif

#if PREPARES
    float squares = 0;
    for (int group = team * SPLIT + lane; group < depth / 32; group += ITEMS)
        squares += prepare_group(0, depth / 32, group, 1, INPUT_ARGUMENTS OPERAND_ARGUMENTS);
#if DEFERS_GAIN
    __local float all_squares[DOWN][SPLIT];
    all_squares[team][lane] = squares;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
#endif

    Sum sums[TILE];
    UNROLL for (int i = 0; i < TILE; i++)
        sums[i] = 0;
#define LOAD_COLUMN(j)                                                                             \
    {                                                                                              \
        if (!FETCHES_AHEAD)                                                                        \
            FETCH(j, start, &current[j]);                                                          \
        w[j] = weight_term(&current[j], start, part);                                              \
    }
#define ADD_ROW(i)                                                                                 \
    {                                                                                              \
        Term x = input_term(PREPARES ? 0 : min(row + i, rows - 1), depth, start, part,             \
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
    for (int piece = lane; piece < pieces; piece += SPLIT) {
        uint start = piece_start(piece);
        Piece current[COLUMNS];
#if FETCHES_AHEAD
        UNROLL for (int j = 0; j < COLUMNS; j++)
            current[j] = next[j];
        if (piece + SPLIT < pieces)
            UNROLL for (int j = 0; j < COLUMNS; j++)
                FETCH(j, piece_start(piece + SPLIT), &next[j]);
#endif
        ADD_PART(0)
#if TERMS_IN_PIECE == 2
        ADD_PART(1)
#endif
    }

#if SPLIT > 1
    __local float exchange[DOWN][TILE + DEFERS_GAIN][SPLIT + 1];
    UNROLL for (int i = 0; i < TILE; i++)
        exchange[team][i][lane] = total_of(sums[i]);
#if DEFERS_GAIN
    squares = 0;
    for (int other = 0; other < DOWN; other++)
        squares += all_squares[other][lane];
    exchange[team][TILE][lane] = squares;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int seat = lane; seat < ROWS * OUTPUTS; seat += SPLIT) {
        int i = seat / OUTPUTS, j = seat % OUTPUTS;
        LANES_OF(float, MATRICES) totals;
        UNROLL for (int m = 0; m < MATRICES; m++)
            totals.lane[m] = total_over_team(exchange[team][i * COLUMNS + m * OUTPUTS + j]);
#if DEFERS_GAIN
        totals.all *= rsqrt(total_over_team(exchange[team][TILE]) / depth + epsilon);
#endif
        if (row + i < rows && column + j < columns)
            store_output(totals.all, 0, 0, row + i, column + j, 1);
    }
#else
#define STORE_ROW(i)                                                                               \
    if (row + i < rows && column < columns) {                                                      \
        LANES_OF(float, COLUMNS) totals;                                                           \
        UNROLL for (int j = 0; j < COLUMNS; j++)                                                   \
            totals.lane[j] = total_of(sums[i * COLUMNS + j]);                                      \
        store_output(totals.all, 0, 0, row + i, column, columns - column);                         \
    }
    REPEAT(ROWS, STORE_ROW)
#endif
}
