/* Attention from registers and global memory alone. A work-item takes ROWS queries and VECTORS * V
 * columns of their results, and so computes again the scores that its neighbours need too. */
#include "scores.cl"

#define EACH_KEY(j) UNROLL for (int j = 0; j < KEYS; j++)
#define EACH_VECTOR(c) UNROLL for (int c = 0; c < VECTORS; c++)

INLINE void find_scores(float scores[ROWS][KEYS], int matrix, int first, int key, Attention a,
                        OPERAND_PARAMETERS)
{
    Terms sums[ROWS][KEYS];
    EACH_ROW(r) EACH_KEY(j) sums[r][j] = 0;
    for (int k = 0; k < a.depth; k += DEPTH) {
        Terms keys[KEYS];
        EACH_KEY(j) keys[j] = load_keys(0, matrix, min(key + j, a.keys - 1), k, DEPTH);
        EACH_ROW(r)
        {
            Terms query = load_queries(0, matrix, min(first + r, a.queries - 1), k, DEPTH);
            EACH_KEY(j) sums[r][j] += query * keys[j];
        }
    }
    EACH_ROW(r) EACH_KEY(j)
    {
        float product = 0;
        SUM_LANES(product, DEPTH, sums[r][j])
        scores[r][j] = score_of(product, matrix, first, r, key + j, a, OPERAND_ARGUMENTS);
    }
}

__kernel void attention(Attention a, OPERAND_PARAMETERS)
{
    int column = get_global_id(0) * VECTORS * V, first = get_global_id(1) * ROWS;
    int matrix = get_global_id(2);
    if (column >= a.width || first >= a.queries || matrix >= a.matrices)
        return;
    stop_at_position(a);
    Values sums[ROWS][VECTORS];
    float largest[ROWS], totals[ROWS];
    EACH_ROW(r)
    {
        largest[r] = -INFINITY;
        totals[r] = 0;
        EACH_VECTOR(c) sums[r][c] = 0;
    }
    for (int key = 0; key < keys_seen(a, first); key += KEYS) {
        float shares[ROWS][KEYS];
        find_scores(shares, matrix, first, key, a, OPERAND_ARGUMENTS);
        EACH_ROW(r)
        {
            float before = largest[r];
            EACH_KEY(j) largest[r] = larger(largest[r], shares[r][j]);
            float origin = origin_for(largest[r]);
            float fading = largest[r] > before ? exp(before - origin) : 1;
            totals[r] *= fading;
            EACH_VECTOR(c) sums[r][c] *= fading;
            EACH_KEY(j) totals[r] += shares[r][j] = exp(shares[r][j] - origin);
        }
        EACH_KEY(j) EACH_VECTOR(c)
        {
            Values value = load_values(0, matrix, min(key + j, a.keys - 1),
                                       min(column + c * V, a.width - V), V);
            EACH_ROW(r) sums[r][c] += shares[r][j] * value;
        }
    }
    EACH_ROW(r) EACH_VECTOR(c)
    {
        if (first + r < a.queries && column + c * V < a.width)
            store_result(sums[r][c] * reciprocal_of(totals[r]), matrix, first + r, column + c * V);
    }
}
