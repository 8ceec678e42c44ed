/* Support for kernels in which SPLIT work-items share a row, with DOWN rows per work-group. Each
 * work-item keeps its HELD vectors in `kept` or, if HELD is 0, reloads them for each pass. The
 * kernel must define `load_at` and `merge`. */
#if HELD
#define EACH_VECTOR(i) UNROLL for (int i = 0; i < HELD; i++) if (place_of(i) < length)
#define value_of(i) kept[i]
#else
#define EACH_VECTOR(i) for (int i = 0; place_of(i) < length; i++)
#define value_of(i) load_at(place_of(i))
#endif
#define place_of(i) (((i)*SPLIT + lane) * V)

/* Declares `lane`, `row`, and the local memory of two joins. A work-item with no row still has to
 * reach the barriers, so it gets a `length` of 0. */
#if SPLIT > 1
#define FIND_ROW(rows)                                                                             \
    __local Value memory[DOWN][2][SPLIT];                                                          \
    __local Value *first_join = memory[get_local_id(1)][0];                                        \
    __local Value *second_join = memory[get_local_id(1)][1];                                       \
    int lane = get_local_id(0), row = get_global_id(1);                                            \
    length = row < (rows) ? length : 0;
#else
#define FIND_ROW(rows)                                                                             \
    __local Value *first_join = 0, *second_join = 0;                                               \
    int lane = 0, row = get_global_id(0);                                                          \
    length = row < (rows) ? length : 0;
#endif

/* Reduces with `merge` over a vector's lanes, and then over the row's work-items. All of them get
 * the result. */
INLINE Value join(Values values, bool summing, int lane, __local Value *exchange)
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
