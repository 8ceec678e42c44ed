/* From a sum with its bias to a stored value: requantization, activation, and the addend that
 * ADDEND names (0 none, 1 a residual, 2 gemm's C). SCALES_UP says that some multiplier reaches 1/2. */
#include "addition.cl"

#define EPILOGUE_PARAMETERS                                                                        \
    OUTPUT(output), INPUT(addend), __global const int *restrict factors, Epilogue epilogue
#define EPILOGUE_ARGUMENTS output, addend, factors, epilogue

/* `entry` is the channel's place in `factors`, a multiple of V. */
INLINE Values finish(Values sum, Values added, __global const int *factors, int entry,
                     Epilogue epilogue)
{
#if QUANTIZED
    Ints fraction = *(__global const Ints *)(factors + entry);
    Ints exponent = *(__global const Ints *)(factors + epilogue.table_length + entry);
#if SCALES_UP
    Ints steps = rescale(sum, fraction, exponent);
#else
    Ints steps = scale_below_half(sum, fraction, exponent);
#endif
#if ADDEND == 2
    Factor beta = epilogue.addition.second;
    steps = add_sat(steps,
                    rescale(added - epilogue.addition.second_zero, beta.fraction, beta.exponent));
#endif
    Values result = to_code(steps, epilogue.bounds);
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
    store(output, index, finish(sum, added, factors, at.c, epilogue));
}
