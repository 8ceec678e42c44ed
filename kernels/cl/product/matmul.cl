/* V neighbouring outputs of one matrix of a batch per work-item. The window has the batch's sizes
 * as images of one column. */
#include "finish.cl"

__kernel void matmul(Window w, FINISH_PARAMETERS)
{
    Position at = tile_position(w, 1, 1);
    if (!at.exists)
        return;
    Values sum = 0;
    for (int k = 0; k < w.in_c; k++)
        sum += (load_input(0, at.n, at.y, k, 1) - w.in_zero) *
               (load_second(0, at.n, k, at.c, V) - (Value)w.weight_zero);
    finish_at(sum, at.n, at.y, 0, at.c, V, FINISH_ARGUMENTS);
}
