/* Padding and nearest-neighbour resizing: copies COLUMNS vectors of a row per work-item. `sources`
 * has a table for each axis, last axis first. That first table maps an output column to an input
 * column, and each other maps an output index to its part of the input's row number. An entry of -1
 * means that the output is `fill`. */
__kernel void remap(Axes axes, int rows, __global const int *restrict sources, Value fill,
                     OPERAND_PARAMETERS)
{
    int first = get_global_id(PLANAR) * COLUMNS * V, row = get_global_id(1 - PLANAR);
    if (first >= axes.sizes[0] || row >= rows)
        return;
    __global const int *from_columns = sources;
    int from_row = 0, signs = 0;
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
    UNROLL for (int i = 0; i < COLUMNS; i++)
    {
        int column = first + i * V;
        if (column >= axes.sizes[0])
            return;
        Values values = fill;
        if ((signs | from_columns[column]) >= 0)
            values = load_input(0, 0, from_row, from_columns[column], V);
        store_output(values, 0, 0, row, column, V);
    }
}
