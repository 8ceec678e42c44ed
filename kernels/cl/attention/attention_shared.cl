/* Attention through local memory. A work-group takes ROWS queries. For the scores, each of its ITEMS
 * work-items takes one key of a block. For the results, each takes V columns and a share of the
 * block's keys. ROWS is a multiple of 4. */
#include "scores.cl"

/* Beside a cache's position, a Mali has no registers to hold a work-item's scores in. */
#if MALI && HAS_position
#define HOLDS_SCORES 0
#else
#define HOLDS_SCORES 1
#endif

INLINE void find_scores(float *scores, __local const Terms *queries, int matrix, int first, int key,
                        Attention a, OPERAND_PARAMETERS)
{
    EACH_ROW(r) scores[r] = 0;
#pragma unroll 4
    for (int k = key < a.keys ? 0 : a.depth; k < a.depth; k += DEPTH) {
        LANES_OF(float, DEPTH) own = {load_keys(0, matrix, key, k, DEPTH)};
        EACH_ROW(r)
        {
            LANES_OF(float, DEPTH) query = {queries[(uint)k / DEPTH * ROWS + r]};
            UNROLL for (int i = 0; i < DEPTH; i++)
                scores[r] += query.lane[i] * own.lane[i];
        }
    }
    EACH_ROW(r) scores[r] = score_of(scores[r], matrix, first, r, key, a, OPERAND_ARGUMENTS);
}

typedef union {
    float4 fours[ROWS / 4];
    float of[ROWS];
} ByRow;

#define EACH_FOUR(i) UNROLL for (int i = 0; i < ROWS / 4; i++)

/* `scores` is [key][row], and `parts` has a place for each work-item. */
INLINE void raise_largest(__local const float *scores, __local float *parts, __local float *largest,
                          int item)
{
    float most = scores[item];
    UNROLL for (int i = 1; i < ROWS; i++)
        most = larger(most, scores[item + i * ITEMS]);
    parts[item] = most;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < ROWS) {
        most = largest[item];
#pragma unroll 8
        for (int part = 0; part < ITEMS / ROWS; part++)
            most = larger(most, parts[part * ROWS + item]);
        largest[item] = most;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Joins the lanes' sums of four rows and stores them. `totals` is [lane][row]. */
INLINE void store_four(const Values *sums, __local const float *totals, __local Values *exchange,
                       int first, Attention a, OPERAND_PARAMETERS)
{
    uint item = get_local_id(0), vectors = (uint)a.width / V, lanes = ITEMS / vectors;
    uint lane = item / vectors, seat = item - lane * vectors;
    UNROLL for (int r = 0; r < 4; r++)
        exchange[r * ITEMS + item] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint r = lane; r < 4 && lane < lanes && first + r < a.queries; r += lanes) {
        Values sum = 0;
        float total = 0;
#pragma unroll 4
        for (uint other = 0; other < lanes; other++) {
            sum += exchange[r * ITEMS + other * vectors + seat];
            total += totals[other * ROWS + r];
        }
        store_result(sum * reciprocal_of(total), get_global_id(2), first + r, seat * V);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
attention_shared(Attention a, __local Terms *queries, OPERAND_PARAMETERS)
{
    __local float4 shares[ITEMS * ROWS / 4];
    __local Values exchange[4 * ITEMS];
    __local float parts[ITEMS], largest[ROWS];
    uint item = get_local_id(0), vectors = (uint)a.width / V, lanes = ITEMS / vectors;
    uint lane = item / vectors, seat = item - lane * vectors;
    int first = get_global_id(1) * ROWS, matrix = get_global_id(2);
    stop_at_position(a);
#if HAS_rotations
    for (uint i = item; i < (uint)a.depth * ROWS; i += ITEMS)
        ((__local float *)queries)[i] =
            load_queries(0, matrix, min(first + (int)(i / DEPTH % ROWS), a.queries - 1),
                         i / (DEPTH * ROWS) * DEPTH + i % DEPTH, 1);
#else
    for (uint i = item; i < (uint)a.depth / DEPTH * ROWS; i += ITEMS)
        queries[i] = load_queries(0, matrix, min(first + (int)(i % ROWS), a.queries - 1),
                                  i / ROWS * DEPTH, DEPTH);
#endif
    if (item < ROWS)
        largest[item] = -INFINITY;

    Values sums[ROWS];
    ByRow totals, before, own;
    EACH_ROW(r)
    {
        sums[r] = 0;
        totals.of[r] = 0;
        before.of[r] = -INFINITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    int end = keys_seen(a, first);
#if HAS_position
    a.keys = end; /* which leaves a Mali one more register */
#endif
    for (int block = 0; block < end; block += ITEMS) {
        find_scores(own.of, queries, matrix, first, block + item, a, OPERAND_ARGUMENTS);
        EACH_FOUR(i) shares[item * (ROWS / 4) + i] = own.fours[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        raise_largest((__local float *)shares, parts, largest, item);
        EACH_ROW(r)
        {
            float most = largest[r], origin = origin_for(most);
            float fading = most > before.of[r] ? exp(before.of[r] - origin) : 1;
            sums[r] *= fading;
            totals.of[r] *= fading;
            before.of[r] = most;
            __local float *share = (__local float *)shares + item * ROWS + r;
            if (HOLDS_SCORES)
                own.of[r] = exp(own.of[r] - origin);
            else
                *share = exp(*share - origin);
        }
        if (HOLDS_SCORES)
            EACH_FOUR(i) shares[item * (ROWS / 4) + i] = own.fours[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        int count = lane < lanes ? min(end - block, ITEMS) : 0;
#pragma unroll 4
        for (int key = lane; key < count; key += lanes) {
            Values value = load_values(0, matrix, block + key, seat * V, V);
            EACH_FOUR(i) own.fours[i] = shares[key * (ROWS / 4) + i];
            EACH_ROW(r)
            {
                sums[r] += own.of[r] * value;
                totals.of[r] += own.of[r];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (seat == 0)
        EACH_FOUR(i) shares[lane * (ROWS / 4) + i] = totals.fours[i];
#define STORE_FOUR(four)                                                                           \
    store_four(sums + 4 * four, (__local float *)shares + 4 * four, exchange, first + 4 * four, a, \
               OPERAND_ARGUMENTS)
    REPEAT(ROWS / 4, STORE_FOUR)
}
