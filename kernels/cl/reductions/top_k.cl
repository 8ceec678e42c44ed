/* Top-k, with SPLIT work-items sharing a row. They find the k-th element's rank (see rank_of) by
 * binary search, collect the elements up to that rank, and place each by counting those that
 * precede it. */

/* An element's sort key, or rank: its value in the high bits and its index in the low ones,
 * arranged so that the element to be output first has the smallest key. */
INLINE ulong rank_of(int row, int index, int index_bits, OPERAND_PARAMETERS)
{
    Value x = load_input(0, 0, row, index, 1);
#if F32 || F16
    uint bits = as_uint(x) << 1 ? as_uint(x) : 0;
    bits ^= bits >> 31 ? ~0u : 0x80000000u;
#else
    uint bits = (uint)x ^ 0x80000000u;
#endif
    return (ulong)(SMALLEST ? bits : ~bits) << index_bits | index;
}

#define EACH_INDEX(index, count) for (int index = lane; index < (count); index += SPLIT)

__kernel void top_k(int rows, int length, int k, int index_bits, __global ulong *chosen,
                    OPERAND_PARAMETERS)
{
    int lane = SPLIT > 1 ? get_local_id(0) : 0, row = get_global_id(SPLIT > 1);
#if SPLIT > 1
    __local int counts[64];
    EACH_INDEX(i, 64) counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#else
    if (row >= rows)
        return;
#endif
    /* Find the k-th smallest rank one bit at a time: it is the greatest number with fewer than k
     * ranks below it. */
    ulong last = 0;
    for (int bit = 31 + index_bits; bit >= 0; bit--) {
        ulong limit = last | 1ul << bit;
        int below = 0;
        EACH_INDEX(i, length) below += rank_of(row, i, index_bits, OPERAND_ARGUMENTS) < limit;
#if SPLIT > 1
        if (below)
            atomic_add(&counts[bit], below);
        barrier(CLK_LOCAL_MEM_FENCE);
        below = counts[bit];
#endif
        last = below < k ? limit : last;
    }

    chosen += (size_t)row * k;
    int taken = 0;
    EACH_INDEX(i, length)
    {
        ulong rank = rank_of(row, i, index_bits, OPERAND_ARGUMENTS);
#if SPLIT > 1
        if (rank <= last)
            chosen[atomic_inc(&counts[63])] = rank;
#else
        if (rank <= last)
            chosen[taken++] = rank;
#endif
    }
#if SPLIT > 1
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    EACH_INDEX(i, k)
    {
        ulong rank = chosen[i];
        int place = 0;
        for (int other = 0; other < k; other++)
            place += chosen[other] < rank;
        store_output((int)(rank & ((1ul << index_bits) - 1)), 0, 0, row, place, 1);
    }
}
