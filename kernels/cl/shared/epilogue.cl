/* From a sum with its bias to a stored value: requantization, activation, and the addend that
 * ADDEND names (0 none, 1 a residual, 2 gemm's C).
 * ANY_FACTOR says that some multiplier lies outside 0 to 1/2, where the short way fails. */
#include "addition.cl"

#define EPILOGUE_PARAMETERS                                                                        \
    OUTPUT(output), INPUT(addend), __global const int *restrict factors, Epilogue epilogue
#define EPILOGUE_ARGUMENTS output, addend, factors, epilogue

/* The multipliers of V channels, in the form that `finish` wants. */
typedef struct {
    Ints fraction, exponent;
    Longs halves; /* of both roundings */
} Scaling;

/* `entry` is the first channel's place in `factors`, a multiple of V. */
INLINE Scaling scaling_at(__global const int *factors, int entry, Epilogue epilogue)
{
    Scaling scaling = {0, 0, 0};
#if QUANTIZED
    scaling.fraction = *(__global const Ints *)(factors + entry);
    scaling.exponent = *(__global const Ints *)(factors + epilogue.table_length + entry);
    scaling.halves = (CONVERT(long, (Ints)1 << (-1 - scaling.exponent)) << 31) + (1L << 30);
#endif
    return scaling;
}

INLINE Values finish(Values sum, Values added, Scaling scaling, Epilogue epilogue)
{
#if QUANTIZED && (ANY_FACTOR || ADDEND == 2)
    Ints steps = rescale(sum, scaling.fraction, scaling.exponent);
#if ADDEND == 2
    Factor beta = epilogue.addition.second;
    steps = add_sat(steps,
                    rescale(added - epilogue.addition.second_zero, beta.fraction, beta.exponent));
#endif
    Values result = to_code(steps, epilogue.bounds);
#elif QUANTIZED
    /* Both roundings fit in one 64-bit sum. The second takes halves away from zero, which is one
     * step less for a negative product. */
    Longs scaled = multiply_add_wide(sum, scaling.fraction, scaling.halves);
    scaled -= CONVERT(long, WIDE(as_uint, V)(sum) & 0x80000000u);
    Ints steps = CONVERT(int, scaled >> 32) >> (-1 - scaling.exponent);
    Values result = activate(steps + epilogue.bounds.zero, epilogue.bounds);
#else
    Values result = activate(sum * epilogue.gain, epilogue.bounds);
#endif
#if ADDEND == 1 || (ADDEND == 2 && !QUANTIZED)
    result = add_values(result, added, epilogue.addition);
#endif
    return result;
}

/* Finishes and stores V channels of one pixel. */
INLINE void finish_at(Values sum, Position at, Window w, EPILOGUE_PARAMETERS)
{
    Values added = 0;
#if ADDEND
    added = load(addend, output_index(w, at.n, at.y, at.x, at.c));
#endif
    int index = image_index(at.n, at.y, at.x, epilogue.first_channel + at.c, w.out_h, w.out_w,
                            epilogue.total_channels);
    store(output, index, finish(sum, added, scaling_at(factors, at.c, epilogue), epilogue));
}
