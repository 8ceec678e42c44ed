/* Rounds each group of 32 elements to 8-bit codes, as ops/operators/support/block_rounding.h says.
 * `steps` gets the group's step, and the sum of its rounded elements. */
__kernel void round_rows(int rows, int groups, __global uint4 *restrict codes,
                         __global float2 *restrict steps, OPERAND_PARAMETERS)
{
    int group = get_global_id(0), row = get_global_id(1);
    if (group >= groups || row >= rows)
        return;
    float4 values[8], sizes = 0, poison = 0;
#define LOAD_FOUR(i)                                                                               \
    {                                                                                              \
        values[i] = load_input(0, 0, row, 32 * group + 4 * i, 4);                                  \
        sizes = fmax(sizes, fabs(values[i]));                                                      \
        poison += values[i] * 0;                                                                   \
    }
    REPEAT(8, LOAD_FOUR)
    float largest = fmax(fmax(sizes.x, sizes.y), fmax(sizes.z, sizes.w));
    float inverse = largest > 1e-30f ? 127 / largest : 0;

    uint words[8];
    int4 totals = 0;
#define ROUND_FOUR(i)                                                                              \
    {                                                                                              \
        int4 rounded = convert_int4(rint(values[i] * inverse));                                    \
        totals += rounded;                                                                         \
        words[i] = as_uint(convert_char4(rounded));                                                \
    }
    REPEAT(8, ROUND_FOUR)
    int at = row * groups + group;
    codes[2 * at] = (uint4)(words[0], words[1], words[2], words[3]);
    codes[2 * at + 1] = (uint4)(words[4], words[5], words[6], words[7]);
    /* `poison` is NaN if any input was NaN or infinite, and else 0. It carries a NaN to the result,
     * which fmax would drop. */
    float step = largest / 127 + (poison.x + poison.y + poison.z + poison.w);
    steps[at] = (float2)(step, step * (totals.x + totals.y + totals.z + totals.w));
}
