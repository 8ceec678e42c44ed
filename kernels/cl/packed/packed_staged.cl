/* Matrix product of many rows with block-quantized (GGUF) weights, through local memory. A
 * work-group of ACROSS x DOWN items unpacks STAGE pieces of each of its columns once, and each item
 * adds them to ROWS x COLUMNS sums. An item's columns lie ACROSS apart, so that neighbouring items
 * access neighbouring memory. The next stage is loaded into registers during the arithmetic. */
#include "terms.cl"

#define WIDTH (ACROSS * COLUMNS)
#define HEIGHT (DOWN * ROWS)
#define ITEMS (ACROSS * DOWN)
#define TERMS (STAGE * TERMS_IN_PIECE)

/* Local memory for one stage. To avoid bank conflicts, each member of a Term has its own array, and
 * each row is padded by one element. */
#if DOT
#define DECLARE(name, count)                                                                       \
    __local Words name##_first[TERMS][count + 1], name##_second[TERMS][count + 1];                 \
    __local float2 name##_factors[TERMS][count + 1];
#define PUT(name, t, i, term)                                                                      \
    name##_first[t][i] = term.first, name##_second[t][i] = term.second,                            \
    name##_factors[t][i] = term.factors
#define GET(name, t, i) ((Term){name##_first[t][i], name##_second[t][i], name##_factors[t][i]})
#else
#define DECLARE(name, count) __local Term name[TERMS][count + 1];
#define PUT(name, t, i, term) name[t][i] = term
#define GET(name, t, i) name[t][i]
#endif

/* The columns or rows whose piece this work-item brings to each stage. */
#define EACH_TURN(line, count)                                                                     \
    UNROLL for (int turn = 0, line = item / STAGE; turn < DIV_UP(count * STAGE, ITEMS);            \
                turn++, line += ITEMS / STAGE) if (count * STAGE % ITEMS == 0 || line < count)
#define EACH_PART UNROLL for (int part = 0; part < TERMS_IN_PIECE; part++)
#define start_in(first) piece_start(min(first + item % STAGE, pieces - 1))

#define FETCH_STAGE(first)                                                                         \
    {                                                                                              \
        EACH_TURN(j, WIDTH)                                                                        \
        fetch_column(j / (ACROSS * OUTPUTS), left + j % (ACROSS * OUTPUTS), start_in(first),       \
                     &next_weights[turn]);                                                         \
        EACH_TURN(i, HEIGHT) EACH_PART next_inputs[turn][part] =                                   \
            input_term(min(top + i, rows - 1), depth, start_in(first), part,                       \
                       INPUT_ARGUMENTS OPERAND_ARGUMENTS);                                         \
    }

__kernel void packed_staged(MATRIX_PARAMETERS INPUT_PARAMETERS OPERAND_PARAMETERS)
{
    DECLARE(staged_weights, WIDTH)
    DECLARE(staged_inputs, HEIGHT)
    int across = get_local_id(0), down = get_local_id(1), item = down * ACROSS + across;
    int left = group_index(0) * ACROSS * OUTPUTS, top = group_index(1) * HEIGHT;
    int pieces = depth / (2 * RUN);
    float sums[ROWS][COLUMNS];
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
        sums[i / COLUMNS][i % COLUMNS] = 0;

    Piece next_weights[DIV_UP(WIDTH * STAGE, ITEMS)];
    Term next_inputs[DIV_UP(HEIGHT * STAGE, ITEMS)][TERMS_IN_PIECE];
    FETCH_STAGE(0)
    for (int first = 0; first < pieces; first += STAGE) {
        EACH_TURN(j, WIDTH) EACH_PART
        {
            Term w = weight_term(&next_weights[turn], start_in(first), part);
            PUT(staged_weights, part * STAGE + item % STAGE, j, w);
        }
        EACH_TURN(i, HEIGHT) EACH_PART
        {
            PUT(staged_inputs, part * STAGE + item % STAGE, i, next_inputs[turn][part]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (first + STAGE < pieces)
            FETCH_STAGE(first + STAGE)
        /* The last stage may be partial, but only with DOT: a float stage is exactly one group of
         * 32 weights. */
#pragma unroll 1
        for (int t = 0; t < min(TERMS, (pieces - first) * TERMS_IN_PIECE); t++) {
            Term w[COLUMNS];
            UNROLL for (int j = 0; j < COLUMNS; j++)
                w[j] = GET(staged_weights, t, j * ACROSS + across);
            UNROLL for (int i = 0; i < ROWS; i++)
            {
                Term x = GET(staged_inputs, t, i * DOWN + down);
                UNROLL for (int j = 0; j < COLUMNS; j++)
                    sums[i][j] = add_product(sums[i][j], x, w[j]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLL for (int seat = 0; seat < ROWS * OUTPUTS; seat++)
    {
        int i = seat / OUTPUTS, j = seat % OUTPUTS;
        int row = top + i * DOWN + down, column = left + j * ACROSS + across;
        LANES_OF(float, MATRICES) totals;
        UNROLL for (int m = 0; m < MATRICES; m++)
            totals.lane[m] = sums[i][m * OUTPUTS + j];
        if (row < rows && column < columns)
            store_output(totals.all, 0, 0, row, column, 1);
    }
}
