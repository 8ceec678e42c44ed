#include "walk_arguments.h"

/* The two offsets of a position. `rank` is the walk's, as a constant, so that the loop unrolls. */
INLINE int2 walk_offsets(Walk walk, int rank, uint position)
{
    int2 offsets = 0;
    UNROLL for (int axis = 0; axis < WALK_RANK; axis++)
    {
        if (axis < rank) {
            uint outer = axis == rank - 1 ? 0 : position / walk.sizes[axis];
            int index = position - outer * walk.sizes[axis];
            offsets += index * (int2)(walk.first_strides[axis], walk.second_strides[axis]);
            position = outer;
        }
    }
    return offsets;
}
