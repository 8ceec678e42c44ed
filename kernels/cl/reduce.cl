/* Reductions. The input is counted as [outer, terms, inner], and the output as [outer, inner]. With
 * ALONG_TERMS `inner` is 1, and a load takes WIDTH terms; otherwise it takes V outputs. */
#if ALONG_TERMS
#define load_terms(term) load_input(0, 0, outer, term, WIDTH)
#else
#define load_terms(term) load_input(0, outer, term, inner, WIDTH)
#endif

#if KERNEL_mean
#define combine(a, b) ((a) + (b))
#include "sharing.cl"

/* With SPLIT, a work-group's items along one dimension share each sum. Those along the first are
 * neighbours in memory. */
#define LANE_DIMENSION (ALONG_TERMS ? 0 : 1)
#define SEAT_DIMENSION (1 - LANE_DIMENSION)

__kernel void mean(int outers, int terms, int inners, int in_zero, Factor factor, Bounds bounds,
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
    WIDE(VALUE, WIDTH) sums = 0;
#pragma unroll 8
    for (int term = exists ? lane * step : terms; term < terms; term += lanes * step)
        sums += load_terms(term);
#if ALONG_TERMS
    Values sum = 0;
    SUM_LANES(sum, WIDTH, sums)
#else
    Values sum = sums;
#endif
#if SPLIT
    sum = share(sum, exchange, get_local_id(SEAT_DIMENSION), get_local_size(SEAT_DIMENSION), lane,
                lanes);
#endif
    if (!exists || lane > 0)
        return;
#if QUANTIZED
    store_output(to_code(rescale_by(sum - terms * in_zero, factor), bounds), 0, 0, outer, inner, V);
#else
    store_output(sum / (float)terms, 0, 0, outer, inner, V);
#endif
}
#endif

#if KERNEL_arg_max
__kernel void arg_max(int outers, int terms, int last_on_tie, OPERAND_PARAMETERS)
{
    int outer = get_global_id(0), index = 0;
    if (outer >= outers)
        return;
    Value largest = load_terms(0);
    for (int i = 1; i < terms; i++) {
        Value x = load_terms(i);
        if (x > largest || (last_on_tie && x == largest)) {
            largest = x;
            index = i;
        }
    }
    store_output(index, 0, 0, outer, 0, 1);
}
#endif
