/* Softmax of rows of `classes` elements. SPLIT work-items share a row. Each keeps its HELD
 * vectors in registers, or with HELD 0 reads them three times. */
#if HELD
#define EACH_VECTOR(i) UNROLL for (int i = 0; i < HELD; i++) if (class_of(i) < classes)
#define value_of(i) kept[i]
#else
#define EACH_VECTOR(i) for (int i = 0; class_of(i) < classes; i++)
#define value_of(i) load_input(0, 0, row, class_of(i), V)
#endif
#define class_of(i) (((i)*SPLIT + lane) * V)

#if QUANTIZED
#define LOWEST (-128)
/* From this sum on, no class reaches half a code; stopping here avoids overflow. */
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

/* Over a vector's lanes, and then over the work-items of the row. */
INLINE Value reduce(Values values, bool summing, int lane, __local Value *exchange)
{
    Lanes lanes = {values};
    Value result = lanes.lane[0];
    UNROLL for (int i = 1; i < V; i++)
        result = merge(result, lanes.lane[i], summing);
#if SPLIT > 1
#define FAN (SPLIT > 16 ? 16 : SPLIT > 8 ? 4 : SPLIT)
    exchange[lane] = result;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < FAN) {
        UNROLL for (int i = FAN; i < SPLIT; i += FAN)
            result = merge(result, exchange[lane + i], summing);
        exchange[lane] = result;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    result = exchange[0];
    UNROLL for (int i = 1; i < FAN; i++)
        result = merge(result, exchange[i], summing);
#endif
    return result;
}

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

/* Newton's method, as in the reference. */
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

__kernel void softmax(int rows, int classes, float beta, __global const int *restrict table,
                      OPERAND_PARAMETERS)
{
#if SPLIT > 1
    __local Value memory[DOWN][2][SPLIT];
    __local Value *maxima = memory[get_local_id(1)][0], *sums = memory[get_local_id(1)][1];
    int lane = get_local_id(0), row = get_global_id(1);
#else
    __local Value *maxima = 0, *sums = 0;
    int lane = 0, row = get_global_id(0);
#endif
    /* A work-item with no row still has to reach the barriers. */
    classes = row < rows ? classes : 0;

#if HELD
    Values kept[HELD];
    EACH_VECTOR(i) kept[i] = load_input(0, 0, row, class_of(i), V);
#endif
    Values largest_ones = LOWEST;
    EACH_VECTOR(i)
    {
        Values x = value_of(i);
        largest_ones = x > largest_ones ? x : largest_ones;
    }
    Value largest = reduce(largest_ones, false, lane, maxima);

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
    Value sum = reduce(partial, true, lane, sums);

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
        /* Nothing here is negative, so the rounding is a plain one. */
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
        store_output(e, 0, 0, row, class_of(i), V);
    }
}
