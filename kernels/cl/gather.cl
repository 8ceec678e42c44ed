/* Copies V elements per work-item from the place that an index names. The input is counted as
 * [outer, size, inner], and the output as [outer, count, inner]. With ONE_BY_ONE each output has an
 * index of its own. */
__kernel void gather(int outers, int size, int count, int inners, OPERAND_PARAMETERS)
{
    int inner = get_global_id(0) * V, place = get_global_id(1), outer = get_global_id(2);
    if (inner >= inners || place >= count || outer >= outers)
        return;
    long index = ONE_BY_ONE ? load_indices(0, outer, place, inner, 1) : load_indices(0, 0, place, 0, 1);
    int from = (int)clamp(index < 0 ? index + size : index, 0L, size - 1L);
    store_output(load_input(0, outer, from, inner, V), 0, outer, place, inner, V);
}
