/* Copies V elements of a row per work-item. `sources` has a list for each axis, the last first: the
 * input column that each index along it reads, or what it adds to the input's row. It has -1 where
 * the output is `fill`. */
__kernel void remap(Axes axes, int rows, __global const int *restrict sources, Value fill,
                     OPERAND_PARAMETERS)
{
    int column = get_global_id(PLANAR) * V, row = get_global_id(1 - PLANAR);
    if (column >= axes.sizes[0] || row >= rows)
        return;
    int from_column = sources[column], from_row = 0, signs = from_column;
    uint rest = row;
    UNROLL for (int axis = 1; axis < RANK; axis++)
    {
        sources += axes.sizes[axis - 1];
        uint outer = axis == RANK - 1 ? 0 : rest / axes.sizes[axis];
        int source = sources[rest - outer * axes.sizes[axis]];
        from_row += source;
        signs |= source;
        rest = outer;
    }
    Values values = fill;
    if (signs >= 0)
        values = load_input(0, 0, from_row, from_column, V);
    store_output(values, 0, 0, row, column, V);
}
