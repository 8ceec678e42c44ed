/* Copies units of UNIT bytes between two strided views of RANK axes. With TABLE, a unit is one
 * byte and is translated on its way. */
#if UNIT == 1
typedef uchar Unit;
#elif UNIT == 2
typedef ushort Unit;
#elif UNIT == 4
typedef uint Unit;
#elif UNIT == 8
typedef uint2 Unit;
#else
typedef uint4 Unit;
#endif

__kernel void copy(__global const Unit *restrict source, __global Unit *restrict target, Copy view,
                   __global const uchar *restrict table)
{
    uint rest = get_global_id(0);
    if (rest >= view.count)
        return;
    int from = view.from_offset, to = view.to_offset;
    UNROLL for (int axis = 0; axis < RANK; axis++)
    {
        uint outer = axis == RANK - 1 ? 0 : rest / view.sizes[axis];
        int position = rest - outer * view.sizes[axis];
        from += position * view.from_strides[axis];
        to += position * view.to_strides[axis];
        rest = outer;
    }
#if TABLE
    target[to] = table[source[from]];
#else
    target[to] = source[from];
#endif
}
