/* V outputs per work-item, which the prelude either computes or copies from one view to another.
 * With TABLE, each copied code is translated on its way. */
__kernel void map(int elements, __global const STORED *restrict table, OPERAND_PARAMETERS)
{
    int position = get_global_id(0) * V;
    if (position >= elements)
        return;
    Lanes values = {0};
#if HAS_input
    values.all = load_input(0, 0, 0, position, V);
#endif
#if TABLE
    EACH_LANE(i, V, V) values.lane[i] = table[values.lane[i] & 255];
#endif
    store_output(values.all, 0, 0, 0, position, V);
}
