/* What both attention kernels share. They go through the keys a few at a time, and rescale their sums
 * whenever a larger score turns up, so the scores are never stored. Operands are counted as
 * [matrix, row, element]; queries and keys are loaded DEPTH elements at a time. */
typedef WIDE(float, DEPTH) Terms;

#define EACH_ROW(r) UNROLL for (int r = 0; r < ROWS; r++)

#if HAS_position
/* On a cache, a matrix is one of its heads. The queries are those of all heads that share it, token
 * by token, so that one load of a key serves several heads. */
#define last_key(a, query) ((a).keys - (a).queries / (a).group + (query) / (a).group)
#define load_keys(zero, matrix, key, first, count) load_cache(0, matrix, key, first, count)
#define load_values(zero, matrix, key, first, count) load_cache(1, matrix, key, first, count)
#define store_result(values, matrix, query, column)                                                \
    store_output(values, (int)(query) / a.group, matrix, (int)(query) % a.group, column, V)
#define stop_at_position(a)                                                                        \
    (a).keys = clamp(load_position(0, 0, 0, 0, 1), 0, (a).keys - (a).queries / (a).group) +        \
               (a).queries / (a).group
#else
#define last_key(a, query) ((query) + (a).keys - (a).queries)
#define store_result(values, matrix, query, column) store_output(values, 0, matrix, query, column, V)
#define stop_at_position(a)
#endif

#if HAS_rotations
#include "rotation.cl"

INLINE Terms rotated_query(int matrix, int query, int first, Attention a, OPERAND_PARAMETERS)
{
    LANES_OF(float, DEPTH) terms;
    UNROLL for (int i = 0; i < DEPTH; i++)
        terms.lane[i] = rotated(query / a.group, matrix, query % a.group, first + i, last_key(a, query),
                                a.depth, a.interleaved, OPERAND_ARGUMENTS);
    return terms.all;
}
#define load_queries(zero, matrix, query, first, count) rotated_query(matrix, query, first, a, OPERAND_ARGUMENTS)
#endif

/* The keys that the ROWS queries from `first` on can see. */
INLINE int keys_seen(Attention a, int first)
{
    return a.causal ? clamp(last_key(a, first + ROWS - 1) + 1, 0, a.keys) : a.keys;
}

INLINE float score_of(float product, int matrix, int query, int key, Attention a, OPERAND_PARAMETERS)
{
    if (key >= a.keys || (a.causal && key > last_key(a, query)))
        return -INFINITY;
#if HAS_mask
    return product * a.scale + load_mask(0, matrix, min(query, a.queries - 1), key, 1);
#else
    return product * a.scale;
#endif
}

#define larger(a, b) ((b) > (a) ? (b) : (a))

/* Until a query has seen a key, its shares are exp(-inf), and not NaN. */
#define origin_for(largest) ((largest) == -INFINITY ? 0.0f : (largest))
#define reciprocal_of(total) ((total) == 0 ? 0.0f : 1 / (total))
