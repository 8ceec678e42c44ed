/* Softmax of rows of `length` elements. */
#define load_at(place) load_input(0, 0, row, place, V)

#if QUANTIZED
#define LOWEST (-128)
/* The sum of exponentials saturates here, to avoid overflow. With a sum this large, every output
 * rounds to the lowest code anyway. */
#define FULL_SUM (1 << 28)
#define add_up(a, b) ((a) + (b) < FULL_SUM ? (a) + (b) : FULL_SUM)
#else
#define LOWEST (-INFINITY)
#define add_up(a, b) ((a) + (b))
#endif

INLINE Value merge(Value a, Value b, bool summing)
{
    return summing ? add_up(a, b) : a > b ? a : b;
}

#include "shared_row.cl"

INLINE Values exponential(Values x, Value largest, float beta, __global const int *restrict table)
{
#if QUANTIZED
    Lanes lanes = {largest - x};
    UNROLL for (int i = 0; i < V; i++)
        lanes.lane[i] = table[lanes.lane[i]];
    return lanes.all;
#else
    return exp(beta * (x - largest));
#endif
}

#if QUANTIZED
INLINE int high_product(int a, int b)
{
    return (int)(((long)a * b + (1L << 30)) >> 31);
}

/* 1 / sum in fixed point, by Newton's method, as in the reference. */
INLINE Factor reciprocal_of(int sum)
{
    int zeros = clz(sum), halved = (uint)sum << zeros >> 1;
    int estimate = 1515870810 + high_product(halved, -1010580540);
    for (int i = 0; i < 3; i++)
        estimate += 4 * high_product(estimate, (1 << 29) - high_product(halved, estimate));
    Factor factor = {sum < FULL_SUM ? add_sat(estimate, estimate) : 0, max(zeros - 35, -31)};
    return factor;
}
#endif

__kernel void softmax(int rows, int length, float beta, __global const int *restrict table,
                      OPERAND_PARAMETERS)
{
    FIND_ROW(rows)
#if HELD
    Values kept[HELD];
    EACH_VECTOR(i) kept[i] = load_at(place_of(i));
#endif
    Values largest_ones = LOWEST;
    EACH_VECTOR(i)
    {
        Values x = value_of(i);
        largest_ones = x > largest_ones ? x : largest_ones;
    }
    Value largest = join(largest_ones, false, lane, first_join);

    Values partial = 0;
    EACH_VECTOR(i)
    {
        Values e = exponential(value_of(i), largest, beta, table);
#if HELD
        kept[i] = e;
#endif
#if QUANTIZED
        e = CONVERT(int, (CONVERT(uint, e) + (1u << 11)) >> 12);
#endif
        partial = add_up(partial, e);
    }
    Value sum = join(partial, true, lane, second_join);

#if QUANTIZED
    Factor factor = reciprocal_of(max(sum, 1));
    uint shift = -factor.exponent;
#else
    float factor = 1 / sum;
#endif
    EACH_VECTOR(i)
    {
        Values e = HELD ? value_of(i) : exponential(value_of(i), largest, beta, table);
#if QUANTIZED
        /* Nothing here is negative, so adding a half and shifting rounds correctly. */
        e = CONVERT(int, (CONVERT(uint, high_multiply(e, factor.fraction)) + (1u << shift >> 1)) >>
                             shift);
#if I8
        e = min(e, (Ints)255) - 128;
#else
        e = min(e, (Ints)255);
#endif
#else
        e *= factor;
#endif
        store_output(e, 0, 0, row, place_of(i), V);
    }
}
