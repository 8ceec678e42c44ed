/* V neighbouring outputs per work-item. The walk finds the start of their row and column. */
#include "walk.cl"

__kernel void matmul(INPUT(first), INPUT(second), OUTPUT(output), Walk walk, int depth,
                     int first_step, int second_step, Addition scaling)
{
    int position = get_global_id(0) * V;
    if (position >= walk.count)
        return;
    int2 at = walk_offsets(walk, RANK, position);
    Values sum = 0;
    for (int k = 0; k < depth; k++)
        sum += (load_one(first, at.x + k * first_step) - (Value)scaling.first_zero) *
               (load(second, at.y + k * second_step) - (Value)scaling.second_zero);
#if QUANTIZED
    sum = to_code(rescale(sum, scaling.sum.fraction, scaling.sum.exponent), scaling.bounds);
#endif
    store(output, position, sum);
}
