/* Copies one Unit per work-item. `offsets` has a list for each axis, innermost first:
 * what each index along it adds to the input's offset, or -1 where the output is `fill`. */
#include "walk_arguments.h"

typedef WIDE(STORED, V) Unit;

__kernel void gather(__global const Unit *restrict input, __global Unit *restrict output, Walk walk,
                     __global const int *restrict offsets, Unit fill)
{
    uint position = get_global_id(0), rest = position;
    if (position >= walk.count)
        return;
    int from = 0, signs = 0;
    UNROLL for (int axis = 0; axis < RANK; axis++)
    {
        uint outer = axis == RANK - 1 ? 0 : rest / walk.sizes[axis];
        int offset = offsets[rest - outer * walk.sizes[axis]];
        from += offset;
        signs |= offset;
        offsets += walk.sizes[axis];
        rest = outer;
    }
    Unit unit = fill;
    if (signs >= 0)
        unit = input[from];
    output[position] = unit;
}
