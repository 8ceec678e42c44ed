/* Attention on a cache for few queries, where reading the cache is all the cost. A work-group takes
 * ROWS queries. A team of LANES work-items reads a key and its value, eight elements each, and has a
 * softmax of its own over the keys that it reads. The teams are joined only at the end.
 *
 * With SPLITS, `parts` work-groups share the keys, and join_parts joins what they found. */
#define DEPTH 8
#if KERNEL_join_parts
#define ROWS 1
#endif
#include "scores.cl"

/* Each part has its sums, then their largest score and their total. */
#define part_at(matrix, query, part) (found + (((matrix)*a.queries + (query)) * parts + (part)) * (a.depth + 2))

#if KERNEL_attention_teams
#define TEAMS (ITEMS / LANES)
#define EXCHANGED (ROWS * KEYS > DEPTH ? ROWS * KEYS : DEPTH)
#define EACH_KEY(j) UNROLL for (int j = 0; j < KEYS; j++)

/* Halves stay packed until they are used, which takes half of the registers. */
#if RAW_cache
typedef uint4 Fetched;
#define fetch(which, key) (*(__global const uint4 *)cache_at(which, matrix, key, element))
#define both_halves(word) widen_half(word), widen_half((word) >> 16)
#define widened(words)                                                                             \
    (Terms)(both_halves(words.x), both_halves(words.y), both_halves(words.z), both_halves(words.w))
#else
typedef Terms Fetched;
#define fetch(which, key) load_cache(which, matrix, key, element, DEPTH)
#define widened(values) (values)
#endif

INLINE float sum_of_products(Terms a, Terms b)
{
    return a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3 + a.s4 * b.s4 + a.s5 * b.s5 +
           a.s6 * b.s6 + a.s7 * b.s7;
}

INLINE float sum_over_lanes(__local const float4 *fours)
{
    float4 sums = fours[0];
    UNROLL for (int i = 1; i < LANES / 4; i++)
        sums += fours[i];
    return (sums.x + sums.y) + (sums.z + sums.w);
}

/* Joins the teams' results for one query, and stores them. */
INLINE void join_teams(Terms sums, float largest, float total, int query, __local float4 *exchange,
                       __local float *by_team, Attention a, int parts, __global float *found,
                       OPERAND_PARAMETERS)
{
    int item = get_local_id(0), team = item / LANES, matrix = get_global_id(2);
    if (item % LANES == 0)
        by_team[team] = largest;
    barrier(CLK_LOCAL_MEM_FENCE);
    float most = largest;
#pragma unroll 8
    for (int other = 0; other < TEAMS; other++)
        most = larger(most, by_team[other]);
    float fading = exp(largest - origin_for(most));
    exchange[2 * item] = sums.lo * fading;
    exchange[2 * item + 1] = sums.hi * fading;
    if (item % LANES == 0)
        by_team[TEAMS + team] = total * fading;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int element = item; element < a.depth && query < a.queries; element += ITEMS) {
        float sum = total = 0;
#pragma unroll 8
        for (int other = 0; other < TEAMS; other++) {
            sum += ((__local float *)exchange)[other * LANES * DEPTH + element];
            total += by_team[TEAMS + other];
        }
#if SPLITS
        __global float *own = part_at(matrix, query, group_index(0));
        own[element] = sum;
        if (element == 0)
            own[a.depth] = most, own[a.depth + 1] = total;
#else
        store_result(sum * reciprocal_of(total), matrix, query, element);
#endif
    }
}

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
attention_teams(Attention a, int parts, __global float *restrict found, OPERAND_PARAMETERS)
{
    __local float4 exchange[EXCHANGED * ITEMS / 4];
    __local Terms queries[ROWS][LANES];
    __local float by_team[2 * TEAMS];
    int item = get_local_id(0), lane = (uint)item % LANES, team = (uint)item / LANES;
    int first = get_global_id(1) * ROWS, matrix = get_global_id(2);
    int element = min(lane * DEPTH, a.depth - DEPTH);
    stop_at_position(a);

    for (uint i = item; i < ROWS * LANES * DEPTH; i += ITEMS) {
        int query = min(first + (int)(i / (LANES * DEPTH)), a.queries - 1), at = i % (LANES * DEPTH);
        ((__local float *)queries)[i] = at < a.depth ? load_queries(0, matrix, query, at, 1) : 0;
    }
    Terms sums[ROWS];
    float largest[ROWS], totals[ROWS];
    EACH_ROW(r)
    {
        sums[r] = totals[r] = 0;
        largest[r] = -INFINITY;
    }

    int end = keys_seen(a, first);
    for (int block = group_index(0) * TEAMS * KEYS; block < end; block += parts * TEAMS * KEYS) {
#define key_of(j) (block + j * TEAMS + team)
        Fetched keys[KEYS], values[KEYS];
        EACH_KEY(j) keys[j] = fetch(0, min(key_of(j), end - 1));
        EACH_KEY(j) values[j] = fetch(1, min(key_of(j), end - 1));
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_KEY(j)
        {
            Terms key = widened(keys[j]);
            EACH_ROW(r)
            ((__local float *)exchange)[(r * KEYS + j) * ITEMS + item] = sum_of_products(queries[r][lane], key);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        float shares[ROWS][KEYS];
        EACH_ROW(r)
        {
            float before = largest[r];
            EACH_KEY(j)
            {
                float product = sum_over_lanes(exchange + ((r * KEYS + j) * ITEMS + team * LANES) / 4);
                shares[r][j] = score_of(product, matrix, first, r, key_of(j), a, OPERAND_ARGUMENTS);
                largest[r] = larger(largest[r], shares[r][j]);
            }
            float origin = origin_for(largest[r]);
            float fading = largest[r] > before ? exp(before - origin) : 1;
            totals[r] *= fading;
            sums[r] *= fading;
            EACH_KEY(j) totals[r] += shares[r][j] = exp(shares[r][j] - origin);
        }
        EACH_KEY(j)
        {
            Terms value = widened(values[j]);
            EACH_ROW(r) sums[r] += shares[r][j] * value;
        }
    }
#define JOIN_ROW(r)                                                                                \
    join_teams(sums[r], largest[r], totals[r], first + r, exchange, by_team, a, parts, found,      \
               OPERAND_ARGUMENTS)
    REPEAT(ROWS, JOIN_ROW)
}
#else
__kernel void join_parts(Attention a, int parts, __global const float *restrict found,
                         OPERAND_PARAMETERS)
{
    int element = get_global_id(0), query = get_global_id(1), matrix = get_global_id(2);
    if (element >= a.depth || query >= a.queries || matrix >= a.matrices)
        return;
    float most = -INFINITY, sum = 0, total = 0;
#pragma unroll 4
    for (int part = 0; part < parts; part++)
        most = larger(most, part_at(matrix, query, part)[a.depth]);
#pragma unroll 4
    for (int part = 0; part < parts; part++) {
        __global const float *own = part_at(matrix, query, part);
        float fading = exp(own[a.depth] - origin_for(most));
        sum += own[element] * fading;
        total += own[a.depth + 1] * fading;
    }
    store_result(sum * reciprocal_of(total), matrix, query, element);
}
#endif
