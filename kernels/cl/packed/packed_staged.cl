/* Matrix product of many rows with block-quantized (GGUF) weights, through local memory. A
 * work-group of ACROSS x DOWN items unpacks STAGE pieces of each of its columns once, and each item
 * adds them to ROWS x COLUMNS sums. An item's columns lie ACROSS apart, so that neighbouring items
 * access neighbouring memory. */
#include "terms.cl"

#define WIDTH (ACROSS * COLUMNS)
#define HEIGHT (DOWN * ROWS)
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

__kernel void packed_staged(int rows, int columns, int depth, int row_bytes,
                            __global const uchar *restrict weights,
                            INPUT_PARAMETERS OPERAND_PARAMETERS)
{
    DECLARE(staged_weights, WIDTH)
    DECLARE(staged_inputs, HEIGHT)
    int across = get_local_id(0), down = get_local_id(1), item = down * ACROSS + across;
    int left = group_index(0) * WIDTH, top = group_index(1) * HEIGHT, pieces = depth / (2 * RUN);
    float sums[ROWS][COLUMNS];
    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
        sums[i / COLUMNS][i % COLUMNS] = 0;

    for (int first = 0; first < pieces; first += STAGE) {
        int own = item % STAGE;
        uint start = piece_start(min(first + own, pieces - 1));
        UNROLL for (int turn = 0; turn < DIV_UP(WIDTH * STAGE, ACROSS * DOWN); turn++)
        {
            int j = (item + turn * ACROSS * DOWN) / STAGE;
            UNROLL for (int part = 0; part < TERMS_IN_PIECE; part++) if (j < WIDTH)
            {
                Term w = weight_term(weights + min(left + j, columns - 1) * row_bytes, start, part);
                PUT(staged_weights, part * STAGE + own, j, w);
            }
        }
        UNROLL for (int turn = 0; turn < DIV_UP(HEIGHT * STAGE, ACROSS * DOWN); turn++)
        {
            int i = (item + turn * ACROSS * DOWN) / STAGE;
            UNROLL for (int part = 0; part < TERMS_IN_PIECE; part++) if (i < HEIGHT)
            {
                Term x = input_term(min(top + i, rows - 1), depth, start, part,
                                    INPUT_ARGUMENTS OPERAND_ARGUMENTS);
                PUT(staged_inputs, part * STAGE + own, i, x);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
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

    UNROLL for (int i = 0; i < ROWS * COLUMNS; i++)
    {
        int row = top + i / COLUMNS * DOWN + down, column = left + i % COLUMNS * ACROSS + across;
        if (row < rows && column < columns)
            store_output(sums[i / COLUMNS][i % COLUMNS], 0, 0, row, column, 1);
    }
}
