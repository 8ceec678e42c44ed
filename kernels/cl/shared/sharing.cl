/* A reduction through local memory. A work-group computes `seats` results, each shared by `lanes`
 * work-items, whose values are merged with `combine`. Every work-item must call it, and lane 0 gets
 * the result. */
#define FAN_IN 16

INLINE Values share(Values total, __local Values *exchange, int seat, int seats, int lane, int lanes)
{
    exchange += seat;
    exchange[lane * seats] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < FAN_IN && lanes > FAN_IN) {
#pragma unroll 4
        for (int other = lane + FAN_IN; other < lanes; other += FAN_IN)
            total = combine(total, exchange[other * seats]);
        exchange[lane * seats] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (int other = 1; lane == 0 && other < min(lanes, FAN_IN); other++)
        total = combine(total, exchange[other * seats]);
    return total;
}
