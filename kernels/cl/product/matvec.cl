/* A few rows times weights [columns][depth], which are read once and as they are stored.
 * With SPLIT, the work-items along the first dimension share each sum. V is 1; loads are WIDTH. */
#include "finish.cl"

typedef WIDE(VALUE, WIDTH) Run;

INLINE Value sum_of(Run run)
{
    Value sum = 0;
    SUM_LANES(sum, WIDTH, run)
    return sum;
}

__kernel void matvec(Window w, FINISH_PARAMETERS)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0;
    int column = get_global_id(SPLIT > 1), first_row = get_global_id(2) * ROWS;
    Run runs[ROWS];
    UNROLL for (int i = 0; i < ROWS; i++)
        runs[i] = 0;
#pragma unroll 4
    for (int k = lane * WIDTH; k < w.in_c; k += SPLIT * WIDTH) {
        Run weight = load_weights(0, 0, min(column, w.out_c - 1), k, WIDTH);
#if QUANTIZED
        weight -= w.weight_zero;
#endif
        UNROLL for (int i = 0; i < ROWS; i++)
        {
            Run x = load_input(0, 0, min(first_row + i, w.out_h - 1), k, WIDTH);
#if QUANTIZED
            x -= w.in_zero;
#endif
            runs[i] += x * weight;
        }
    }

#if SPLIT > 1
    __local Value exchange[ROWS][DOWN][SPLIT + 1];
    int seat = get_local_id(1);
    UNROLL for (int i = 0; i < ROWS; i++)
        exchange[i][seat][lane] = sum_of(runs[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane >= ROWS)
        return;
    Value sum = 0;
    for (int other = 0; other < SPLIT; other++)
        sum += exchange[lane][seat][other];
    if (first_row + lane < w.out_h && column < w.out_c)
        finish_at(sum, 0, 0, first_row + lane, column, 1, FINISH_ARGUMENTS);
#else
    UNROLL for (int i = 0; i < ROWS; i++)
        if (first_row + i < w.out_h && column < w.out_c)
            finish_at(sum_of(runs[i]), 0, 0, first_row + i, column, 1, FINISH_ARGUMENTS);
#endif
}
