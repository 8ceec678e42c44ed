/* Reductions. The input is counted as [outer, terms, inner], and the output as [outer, inner]. With
 * ALONG_TERMS `inner` is 1, and a load takes WIDTH terms; otherwise it takes V outputs. */
#if ALONG_TERMS
#define load_terms(term) load_input(0, 0, outer, term, WIDTH)
#else
#define load_terms(term) load_input(0, outer, term, inner, WIDTH)
#endif

#if KERNEL_reduce
#if PRODUCT
#define combine(a, b) ((a) * (b))
#elif EXTREME
#define combine(a, b) ((SMALLEST ? (b) < (a) : (b) > (a)) ? (b) : (a))
#else
#define combine(a, b) ((a) + (b))
#endif
#include "sharing.cl"

/* With SPLIT, a work-group's items along one dimension share each sum. Those along the first are
 * neighbours in memory. */
#define LANE_DIMENSION (ALONG_TERMS ? 0 : 1)
#define SEAT_DIMENSION (1 - LANE_DIMENSION)

__kernel void reduce(int outers, int terms, int inners, int in_zero, Factor factor, Bounds bounds,
                     OPERAND_PARAMETERS
#if SPLIT
                     ,
                     __local Values *exchange
#endif
)
{
    int lane = SPLIT ? get_local_id(LANE_DIMENSION) : 0;
    int lanes = SPLIT ? get_local_size(LANE_DIMENSION) : 1;
    int outer = get_global_id(ALONG_TERMS ? 1 : 2), inner = ALONG_TERMS ? 0 : get_global_id(0) * V;
    bool exists = outer < outers && inner < inners;
    int step = ALONG_TERMS ? WIDTH : 1;
    WIDE(VALUE, WIDTH) sums = PRODUCT;
    if (EXTREME && exists)
        sums = load_terms(0);
#pragma unroll 8
    for (int term = exists ? lane * step : terms; term < terms; term += lanes * step) {
        WIDE(VALUE, WIDTH) next = load_terms(term);
        sums = combine(sums, next);
    }
#if ALONG_TERMS
    LANES_OF(VALUE, WIDTH) parts = {sums};
    Values sum = parts.lane[0];
    UNROLL for (int i = 1; i < WIDTH; i++)
        sum = combine(sum, parts.lane[i]);
#else
    Values sum = sums;
#endif
#if SPLIT
    sum = share(sum, exchange, get_local_id(SEAT_DIMENSION), get_local_size(SEAT_DIMENSION), lane,
                lanes);
#endif
    if (!exists || lane > 0)
        return;
#if !MEAN
    store_output(sum, 0, 0, outer, inner, V);
#elif QUANTIZED
    store_output(to_code(rescale_by(sum - terms * in_zero, factor), bounds), 0, 0, outer, inner, V);
#else
    store_output(sum / (float)terms, 0, 0, outer, inner, V);
#endif
}
#endif

#if KERNEL_search
__kernel void search(int outers, int terms, int last_on_tie, OPERAND_PARAMETERS)
{
    int outer = get_global_id(0), index = 0;
    if (outer >= outers)
        return;
    Value best = load_terms(0);
    for (int i = 1; i < terms; i++) {
        Value x = load_terms(i);
        if ((SMALLEST ? x < best : x > best) || (last_on_tie && x == best)) {
            best = x;
            index = i;
        }
    }
    store_output(index, 0, 0, outer, 0, 1);
}
#endif

#if KERNEL_cumsum
__kernel void cumsum(int outers, int terms, int inners, int exclusive, int reverse,
                     OPERAND_PARAMETERS)
{
    int inner = get_global_id(0), outer = get_global_id(1);
    Value sum = 0;
    for (int i = 0; i < terms && inner < inners && outer < outers; i++) {
        int term = reverse ? terms - 1 - i : i;
        Value next = sum + load_input(0, outer, term, inner, 1);
        store_output(exclusive ? sum : next, 0, outer, term, inner, 1);
        sum = next;
    }
}
#endif
