/* sum + a.b, where each word holds four 8-bit codes. DOT numbers the DotProduct of traits.h. */
#if U8
#define as_codes as_uchar4
#define code_at(word, i) (((word) >> (8 * (i))) & 255)
#define DP4A "dp4a.u32.u32 %0, %1, %2, %3;"
typedef uint DotSum;
#else
#define as_codes as_char4
#define code_at(word, i) (((word) << (24 - 8 * (i))) >> 24)
#define DP4A "dp4a.s32.s32 %0, %1, %2, %3;"
typedef int DotSum;
#endif

#if DOT == 1
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#elif DOT == 2
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#endif

INLINE int dot_word(int a, int b, int sum)
{
#if DOT == 1
    return sum + (int)arm_dot(as_codes(a), as_codes(b));
#elif DOT == 2
    return (int)arm_dot_acc(as_codes(a), as_codes(b), (DotSum)sum);
#elif DOT == 3 && defined(__opencl_c_integer_dot_product_input_4x8bit)
    return sum + (int)dot(as_codes(a), as_codes(b));
#elif DOT == 3 && U8
    return sum + (int)dot_4x8packed_uu_uint(as_uint(a), as_uint(b));
#elif DOT == 3
    return sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b));
#elif DOT == 4
    int result;
    asm(DP4A : "=r"(result) : "r"(a), "r"(b), "r"(sum));
    return result;
#else
    UNROLL for (int i = 0; i < 4; i++)
        sum += code_at(a, i) * code_at(b, i);
    return sum;
#endif
}

INLINE Ints dot_words(int a, Ints b, Ints sums)
{
#if DOT == 0
    UNROLL for (int i = 0; i < 4; i++)
        sums += code_at(a, i) * code_at(b, i);
    return sums;
#else
    LANES_OF(int, V) from = {b}, to = {sums};
    UNROLL for (int i = 0; i < V; i++)
        to.lane[i] = dot_word(a, from.lane[i], to.lane[i]);
    return to.all;
#endif
}
