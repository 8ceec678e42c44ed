/* TensorFlow Lite's reference 8-bit arithmetic. The reference and the kernels take their
 * constants from here, which is why a quantized job has one checksum everywhere. */
#pragma once

#include "ops/graph.h"

/* The real number fraction * 2^(exponent - 31). */
typedef struct {
    int32_t fraction, exponent;
} Multiplier;

/* The exponent is from -31 to 30. */
Multiplier multiplier_from(double real);

/* a * b / 2^31, with halves going up. */
static inline int32_t high_multiply(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (INT64_C(1) << 30)) >> 31);
}

/* value / 2^bits, with halves going away from zero. */
static inline int32_t rounding_shift(int32_t value, int bits)
{
    int64_t half = (INT64_C(1) << bits) >> 1;
    return (int32_t)((value + half - (value < 0 && bits > 0)) >> bits);
}

/* A product too large for any code saturates, and leaves room to add a zero point. */
static inline int32_t rescale(int32_t value, Multiplier multiplier)
{
    if (multiplier.exponent <= 0)
        return rounding_shift(high_multiply(value, multiplier.fraction), -multiplier.exponent);
    int32_t limit = (1 << 30) >> multiplier.exponent;
    return high_multiply(CLAMP(value, -limit, limit) * (1 << multiplier.exponent),
                         multiplier.fraction);
}

typedef struct {
    int32_t low, high;
} CodeRange;

typedef struct {
    float low, high; /* infinite where there is no bound */
} RealRange;

static inline int32_t clamp_code(int64_t code, CodeRange range)
{
    return (int32_t)CLAMP(code, range.low, range.high);
}

/* The nearest code, with halves going away from zero. */
int32_t quantize_real(float real, DType dtype, Quant quant);

CodeRange activation_codes(Activation activation, DType dtype, Quant output);
RealRange activation_bounds(Activation activation);

/* What rescales a sum of products: the inputs' scales and `gain` over the output's. TensorFlow Lite
 * rounds the product of the first two to float in qasymm8, and in every type if `in_float`. */
Multiplier product_multiplier(const Graph *graph, const Node *node, int32_t channel, bool in_float,
                              double gain);

/* y = zero_point + rescale(rescale(a' << 20, first) + rescale(b' << 20, second), sum), where a'
 * and b' have had their zero points taken off. */
#define ADD_HEADROOM_BITS 20
typedef struct {
    Multiplier first, second, sum;
} AddScaling;

AddScaling add_scaling(Quant first, Quant second, Quant output);

static inline int32_t add_rescaled(int32_t a, int32_t b, const AddScaling *scaling)
{
    return rescale(rescale(a * (1 << ADD_HEADROOM_BITS), scaling->first) +
                       rescale(b * (1 << ADD_HEADROOM_BITS), scaling->second),
                   scaling->sum);
}

/* The code that a stored byte holds. */
static inline int32_t code_of_byte(DType dtype, int byte)
{
    return dtype == DTYPE_QASYMM8_SIGNED && byte > INT8_MAX ? byte - 256 : byte;
}
