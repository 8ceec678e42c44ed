/* What rotates rows outside attention's own kernel. A work-item takes one element. */
#include "rotation.cl"

#if KERNEL_cache_append
/* The cache is counted as [keys or values, head, position, element]. Where the output is not the
 * cache itself, the launch covers every position, and copies the others. */
__kernel void cache_append(int tokens, int heads, int depth, int context, int interleaved,
                           OPERAND_PARAMETERS)
{
    int element = get_global_id(0), head = get_global_id(1), token = get_global_id(2);
    int first = first_position(tokens, context);
#if HAS_cache
    token -= first;
#endif
    int position = first + token;
    if (element >= depth || head >= heads || position >= context)
        return;
    float key, value;
    if ((uint)token < (uint)tokens) {
        key = rotated(token, head, 0, element, position, depth, interleaved, OPERAND_ARGUMENTS);
        value = load_values(token, head, 0, element, 1);
    } else {
#if HAS_cache
        key = load_cache(0, head, position, element, 1);
        value = load_cache(1, head, position, element, 1);
#else
        return;
#endif
    }
    store_output(key, 0, head, position, element, 1);
    store_output(value, 1, head, position, element, 1);
}
#else
/* Stores the queries as attention counts them, for the variants that load each one many times. */
__kernel void rotate_queries(Attention a, OPERAND_PARAMETERS)
{
    int element = get_global_id(0), query = get_global_id(1), matrix = get_global_id(2);
    if (element >= a.depth || query >= a.queries || matrix >= a.matrices)
        return;
    int token = query / a.group, position = first_position(a.tokens, a.keys) + token;
    store_output(rotated(token, matrix, query - token * a.group, element, position, a.depth,
                         a.interleaved, OPERAND_ARGUMENTS),
                 0, matrix, query, element, 1);
}
#endif
