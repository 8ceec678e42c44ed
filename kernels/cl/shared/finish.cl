/* Turns a sum of products into its node's result: bias, requantization and activation.
 *
 * `channels` is a table with a row of biases and, for 8-bit types, rows of the multipliers'
 * fractions and exponents. UNALIGNED says that a vector load from it may start anywhere. ANY_FACTOR
 * says that some multiplier is outside 0 to 1/2, so the fast requantization cannot be used. */
#define FINISH_PARAMETERS __global const int *restrict channels, Finish finishing, OPERAND_PARAMETERS
#define FINISH_ARGUMENTS channels, finishing, OPERAND_ARGUMENTS

#if UNALIGNED && V > 1
#define table_entry(pointer) WIDE(vload, V)(0, pointer)
#else
#define table_entry(pointer) (*(__global const Ints *)(pointer))
#endif

/* The biases and multipliers of V neighbouring channels. */
typedef struct {
    Values bias;
    Ints fraction, exponent;
    Longs halves; /* the sum of the constants for requantization's two roundings */
} Channels;

INLINE Channels channels_in(__global const int *table, int channel, int table_length)
{
    Channels own = {WIDE(JOIN(as_, VALUE), V)(table_entry(table + channel)), 0, 0, 0};
#if QUANTIZED && !KEEPS_SUMS
    own.fraction = table_entry(table + table_length + channel);
    own.exponent = table_entry(table + 2 * table_length + channel);
    own.halves = (CONVERT(long, (Ints)1 << (-1 - own.exponent)) << 31) + (1L << 30);
#endif
    return own;
}

/* Also adds a bias that is not a constant, and so is not in the table. */
INLINE Channels channels_at(int channel, int count, FINISH_PARAMETERS)
{
    Channels own = channels_in(channels, channel, finishing.table_length);
#if HAS_bias
    own.bias += load_bias(0, 0, 0, channel, count);
#endif
    return own;
}

/* Requantizes and applies the activation. `sum` must already include the bias. */
INLINE Values finish(Values sum, Values addend, Channels own, Finish finishing)
{
#if KEEPS_SUMS
    return sum;
#elif QUANTIZED && (ANY_FACTOR || HAS_addend)
    Ints steps = rescale(sum, own.fraction, own.exponent);
#if HAS_addend
    steps = add_sat(steps, rescale_by(addend - finishing.addend_zero, finishing.addend_factor));
#endif
    return to_code(steps, finishing.bounds);
#elif QUANTIZED
    /* TensorFlow Lite rounds twice, after the multiplication and after the shift; both are done
     * here in one 64-bit sum. The second rounds halves away from zero, so a negative product has
     * 2^31 subtracted. */
    Longs scaled = multiply_add_wide(sum, own.fraction, own.halves);
    scaled -= CONVERT(long, WIDE(as_uint, V)(sum) & 0x80000000u);
    Ints steps = CONVERT(int, scaled >> 32) >> (-1 - own.exponent);
    return activate(steps + finishing.bounds.zero, finishing.bounds);
#elif HAS_addend
    return activate(sum * finishing.gain + addend * finishing.addend_gain, finishing.bounds);
#else
    return activate(sum * finishing.gain, finishing.bounds);
#endif
}

/* Adds the bias, finishes and stores V channels. */
INLINE void finish_at(Values sum, int i0, int i1, int i2, int channel, int count, FINISH_PARAMETERS)
{
    Channels own = channels_at(channel, count, FINISH_ARGUMENTS);
    Values addend = 0;
#if HAS_addend
    addend = load_addend(i0, i1, i2, channel, count);
#endif
    store_output(finish(sum + own.bias, addend, own, finishing), i0, i1, i2, channel, count);
}
