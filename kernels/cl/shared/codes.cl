/* 8-bit arithmetic, on V codes at a time. */

/* V codes as they are stored. */
#if QUANTIZED && V >= 4
#define PACKED_4 uint
#define PACKED_8 uint2
#define PACKED_16 uint4
typedef JOIN(PACKED_, V) Packed;

INLINE Ints unpack(Packed packed)
{
#if PTX && U8
    /* One instruction for each code, where NVIDIA's compiler takes a shift and a mask. */
    union {
        Packed all;
        uint word[V / 4];
    } words = {packed};
    Lanes codes;
    UNROLL for (int i = 0; i < V; i++)
        asm("prmt.b32 %0, %1, 0, %2;" : "=r"(codes.lane[i]) : "r"(words.word[i / 4]), "r"(0x4440 + i % 4));
    return codes.all;
#else
    return CONVERT(int, WIDE(JOIN(as_, STORED), V)(packed));
#endif
}
#endif

/* a * b + c in 64 bits. NVIDIA's compiler misses that the factors have 32 bits, and its code takes
 * three times as long, so the instruction is written out there. */
INLINE Longs multiply_add_wide(Ints a, Ints b, Longs c)
{
#if PTX
    LANES_OF(int, V) first = {a}, second = {b};
    LANES_OF(long, V) sum = {c};
    UNROLL for (int i = 0; i < V; i++)
        asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(sum.lane[i]) : "r"(first.lane[i]), "r"(second.lane[i]));
    return sum.all;
#else
    return CONVERT(long, a) * CONVERT(long, b) + c;
#endif
}

/* TensorFlow Lite's fixed-point steps, as in ops/quant.h. */
INLINE Ints high_multiply(Ints a, Ints b)
{
    return CONVERT(int, multiply_add_wide(a, b, 1L << 30) >> 31);
}

INLINE Ints rounding_shift(Ints x, Ints bits)
{
    typedef WIDE(uint, V) Unsigned;
    Unsigned shift = CONVERT(uint, bits);
    Ints size = CONVERT(int, (abs(x) + ((Unsigned)1 << shift >> 1)) >> shift);
    return x < 0 ? -size : size;
}

/* Multiplies by a fixed-point factor whose exponent is at most 0. */
INLINE Ints scale_down(Ints x, Ints fraction, Ints exponent)
{
    return rounding_shift(high_multiply(x, fraction), -exponent);
}

INLINE Ints rescale(Ints x, Ints fraction, Ints exponent)
{
    Ints left = max(exponent, (Ints)0), limit = (Ints)(1 << 30) >> left;
    Ints raised = left > 0 ? clamp(x, -limit, limit) << left : x;
    return scale_down(raised, fraction, min(exponent, (Ints)0));
}

/* Adds the output's zero point to a rescaled value, and clamps it to the activation's range. */
INLINE Ints to_code(Ints steps, Bounds bounds)
{
    return clamp(steps, (Ints)(bounds.low_code - bounds.zero), (Ints)(bounds.high_code - bounds.zero)) +
           bounds.zero;
}

#define rescale_by(x, factor) rescale(x, (factor).fraction, (factor).exponent)

INLINE Ints add_rescaled(Ints x, Ints y, Factor first, Factor second, Factor sum)
{
    Ints total = scale_down(x << 20, first.fraction, first.exponent) +
                 scale_down(y << 20, second.fraction, second.exponent);
    return sum.exponent > 0 ? rescale_by(total, sum) : scale_down(total, sum.fraction, sum.exponent);
}

/* The statements that a prelude uses for element-wise nodes on 8-bit values. Each declares the
 * result `r`, of type T, from `x` and `y`. */
#define COMBINE_CODES(steps, x_zero, y_zero, f0, e0, f1, e1, f2, e2, zero, low, high)              \
    Factor first = {f0, e0}, second = {f1, e1}, sum = {f2, e2};                                    \
    Bounds bounds = {0, 0, zero, low, high};                                                       \
    x -= x_zero;                                                                                   \
    y -= y_zero;                                                                                   \
    T r = to_code(steps, bounds);

#define LOOK_UP(width, table)                                                                      \
    LANES_OF(int, width) codes = {x};                                                              \
    EACH_LANE(i, width, width) codes.lane[i] = table[codes.lane[i] & 255];                         \
    T r = codes.all;

#define DEQUANTIZE(width, scale, zero) T r = (CONVERT_WIDE(float, width, x) - zero) * scale;

/* Quantizes floats exactly as the reference does. OpenCL's division is not correctly rounded, so
 * the code that it gives is corrected against `thresholds`, the smallest float of each code. The
 * NaNs at the table's ends keep the correction in range. */
#define QUANTIZE(width, thresholds, lowest, scale, zero)                                           \
    LANES_OF(float, width) reals = {x};                                                            \
    LANES_OF(int, width) codes;                                                                    \
    EACH_LANE(i, width, width)                                                                     \
    {                                                                                              \
        float real = isnan(reals.lane[i]) ? 0.0f : reals.lane[i];                                  \
        int guess = (int)fmin(fmax(real / scale + zero + 0.5f, 0.0f), 255.0f);                     \
        codes.lane[i] =                                                                            \
            lowest + guess + (real >= thresholds[guess + 1]) - (real < thresholds[guess]);         \
    }                                                                                              \
    T r = codes.all;
