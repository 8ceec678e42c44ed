/* Prepares a product's input: normalizes it if there are gains, and with DOT rounds it to codes; see
 * input_codes.cl. PREPARED is the results' address space. */
#include "input_codes.cl"

#if DOT
#define PREPARED_PARAMETERS PREPARED uint4 *restrict codes, PREPARED float2 *restrict steps,
#define PREPARED_ARGUMENTS codes, steps,
#else
#define PREPARED_PARAMETERS PREPARED float4 *restrict floats,
#define PREPARED_ARGUMENTS floats,
#endif

/* Stores one of a row's `groups`, times `gain`. Gives the sum of its inputs' squares. */
INLINE float prepare_group(int row, int groups, int group, float gain,
                           PREPARED_PARAMETERS OPERAND_PARAMETERS)
{
    float4 values[8];
    float squares = 0;
#if HAS_gains
#define gained(x, element) (x * load_gains(0, 0, 0, element, 4) * gain)
#else
#define gained(x, element) (x)
#endif
#define LOAD_FOUR(i)                                                                               \
    {                                                                                              \
        float4 x = load_input(0, 0, row, 32 * group + 4 * i, 4);                                   \
        squares += x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w;                                  \
        values[i] = gained(x, 32 * group + 4 * i);                                                 \
    }
    REPEAT(8, LOAD_FOUR)
#if DOT
    /* Sizes are compared by their bits, since fmax would drop a NaN. */
    uint4 sizes = 0;
#define WIDEN_SIZES(i) sizes = max(sizes, as_uint4(values[i]) & 0x7fffffffu)
    REPEAT(8, WIDEN_SIZES)
    float largest = as_float(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    float inverse = largest > 1e-30f ? LARGEST_CODE / largest : 0;

    uint words[8], low_words[8];
    int total = 0;
#define low_bytes(four) as_uint(convert_uchar4((four)&255))
#define ROUND_FOUR(i)                                                                              \
    {                                                                                              \
        int4 rounded = convert_int4_rte(values[i] * inverse);                                      \
        total += rounded.x + rounded.y + rounded.z + rounded.w;                                    \
        words[i] = low_bytes(CODE_BYTES == 2 ? (rounded + 128) >> 8 : rounded);                    \
        low_words[i] = low_bytes(rounded);                                                         \
    }
    REPEAT(8, ROUND_FOUR)
#define four_from(array, i) (uint4)(array[i], array[i + 1], array[i + 2], array[i + 3])
    codes[side_at(row, groups, group, 0)] = four_from(words, 0);
    codes[side_at(row, groups, group, 1)] = four_from(words, 4);
#if CODE_BYTES == 2
    codes[side_at(row, groups, group, 2)] = four_from(low_words, 0);
    codes[side_at(row, groups, group, 3)] = four_from(low_words, 4);
#endif
    /* An infinity has no code, so it makes the step NaN too. */
    float step = largest / LARGEST_CODE + largest * 0;
    steps[row * groups + group] = (float2)(step, step * total);
#else
#define STORE_FOUR(i) floats[8 * (row * groups + group) + i] = values[i]
    REPEAT(8, STORE_FOUR)
#endif
    return squares;
}
