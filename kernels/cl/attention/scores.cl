/* What both attention kernels share. They go through the keys a few at a time, and rescale their sums
 * whenever a larger score turns up, so the scores are never stored. Operands are counted as
 * [matrix, row, element]; queries and keys are loaded DEPTH elements at a time. */
typedef WIDE(float, DEPTH) Terms;

#define EACH_ROW(r) UNROLL for (int r = 0; r < ROWS; r++)

/* The keys that the ROWS queries from `first` on can see. */
INLINE int keys_seen(Attention a, int first)
{
    return a.causal ? clamp(first + ROWS + a.keys - a.queries, 0, a.keys) : a.keys;
}

INLINE float score_of(float product, int matrix, int query, int key, Attention a, OPERAND_PARAMETERS)
{
    if (key >= a.keys || (a.causal && key > query + a.keys - a.queries))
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
