/* What the attention kernels share. They go through the keys a few at a time, and rescale their sums
 * whenever a larger score turns up, so the scores are never stored. Operands are counted as
 * [matrix, row, element]; queries and keys are loaded DEPTH elements at a time. */
typedef WIDE(float, DEPTH) Terms;

#define EACH_ROW(r) UNROLL for (int r = 0; r < ROWS; r++)

#if HAS_position
/* On a cache, a matrix is one of its heads. The queries are those of all heads that share it, token
 * by token, so that one load of a key serves several heads. */
#define token_of(a, query) (int)quotient(2 * (query), (a).twice_group.factor, (a).twice_group.shift)
#define member_of(a, query) ((query) - token_of(a, query) * (a).group)
#define last_key(a, query) ((a).position + token_of(a, query))
#define is_later(a, key, first, row) (max((key) - (a).position, 0) * (a).group - (first) > (row))
#define load_keys(zero, matrix, key, first, count) load_cache(0, matrix, key, first, count)
#define load_values(zero, matrix, key, first, count) load_cache(1, matrix, key, first, count)
#define store_result(values, matrix, query, column)                                                \
    store_output(values, token_of(a, query), matrix, member_of(a, query), column, V)
#define stop_at_position(a)                                                                        \
    (a).position = clamp(load_position(0, 0, 0, 0, 1), 0, (a).keys - (a).tokens),                  \
    (a).keys = (a).position + (a).tokens
#else
#define last_key(a, query) ((query) + (a).keys - (a).queries)
#define is_later(a, key, first, row) ((key) > last_key(a, (first) + (row)))
#define store_result(values, matrix, query, column) store_output(values, 0, matrix, query, column, V)
#define stop_at_position(a)
#endif

#if HAS_rotations
#include "rotation.cl"

/* It gives one element, so a kernel that loads several at a time must gather them itself. */
#define load_queries(zero, matrix, query, element, count)                                          \
    rotated(token_of(a, query), matrix, member_of(a, query), element, last_key(a, query), a.depth, \
            a.interleaved, OPERAND_ARGUMENTS)
#endif

/* The keys that the ROWS queries from `first` on can see. */
INLINE int keys_seen(Attention a, int first)
{
    return a.causal ? clamp(last_key(a, first + ROWS - 1) + 1, 0, a.keys) : a.keys;
}

INLINE float score_of(float product, int matrix, int first, int row, int key, Attention a,
                      OPERAND_PARAMETERS)
{
    if (key >= a.keys || (a.causal && is_later(a, key, first, row)))
        return -INFINITY;
#if HAS_mask
    return product * a.scale + load_mask(0, matrix, min(first + row, a.queries - 1), key, 1);
#else
    return product * a.scale;
#endif
}

#define larger(a, b) ((b) > (a) ? (b) : (a))

/* Until a query has seen a key, its shares are exp(-inf), and not NaN. */
#define origin_for(largest) ((largest) == -INFINITY ? 0.0f : (largest))
#define reciprocal_of(total) ((total) == 0 ? 0.0f : 1 / (total))
