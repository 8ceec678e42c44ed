/* The 8-bit unary operators, each with the roundings of TensorFlow Lite's reference kernel. */
#include <math.h>

#include "ops/operator.h"
#include "ops/operators/elementwise/unary.h"
#include "ops/operators/support/span.h"

/* hard_swish works in 16 bits: fraction * 2^(exponent - 15). */
static Multiplier short_multiplier(float real)
{
    Multiplier multiplier = multiplier_from(real);
    multiplier.fraction = MIN(rounding_shift(multiplier.fraction, 16), INT16_MAX);
    return multiplier;
}

static int32_t short_multiply(int32_t a, int32_t b)
{
    return (a * b + (1 << 14)) >> 15;
}

/* value * 2^exponent, rounded, and saturated to 16 bits. */
static int32_t short_shift(int32_t value, int exponent)
{
    int64_t shifted =
        exponent < 0 ? rounding_shift(value, -exponent) : value * (INT64_C(1) << exponent);
    return (int32_t)CLAMP(shifted, INT16_MIN, INT16_MAX);
}

static int32_t hard_swish_steps(int32_t steps, float input_scale, float output_scale)
{
    int32_t fine = steps * 128;
    float fine_scale = input_scale / 128;
    Multiplier to_output = short_multiplier(fine_scale / output_scale);
    Multiplier to_gate = short_multiplier(fine_scale / (3.0F / 32768));

    /* The gate is x/3 held to -1..1. Its last doubling comes after the product, so that saturating
     * beforehand cannot change the result. */
    int early = MAX(to_gate.exponent - 1, 0);
    int32_t gate = short_multiply(short_shift(fine, early), to_gate.fraction);
    gate = (short_shift(gate, to_gate.exponent - early) + (1 << 15)) >> 1;
    return short_shift(gate * short_multiply(fine, to_output.fraction) / (1 << 15),
                       to_output.exponent);
}

/* The transcendental functions go through double, so that every C library gives the same float. */
static float curve(const Node *node, float x)
{
    if (node->op == &op_logistic)
        return 1 / (1 + (float)exp(-(double)x));
    if (node->op == &op_tanh)
        return (float)tanh((double)x);
    return clamp_real(node->params.alpha * x + node->params.beta, (RealRange){0, 1});
}

static int32_t map_code(const Node *node, int32_t steps, float scale, DType dtype, Quant output)
{
    const Operator *op = node->op;
    if (op == &op_logistic || op == &op_tanh || op == &op_hard_sigmoid)
        return quantize_real(curve(node, scale * (float)steps) * (1 / output.scale), dtype,
                             (Quant){1, output.zero_point});

    CodeRange codes = {dtype_min_code(dtype), dtype_max_code(dtype)};
    if (op == &op_hard_swish) {
        steps = hard_swish_steps(steps, scale, output.scale);
    } else if (op == &op_quantize) {
        steps = rescale(steps, multiplier_from((double)scale / output.scale));
    } else if (op == &op_leaky_relu) {
        float slope = steps < 0 ? node->params.alpha : 1;
        steps = rescale(steps, multiplier_from(scale * slope / output.scale));
    } else {
        RealRange bounds = unary_bounds(node);
        codes = (CodeRange){quantize_real(bounds.low, dtype, output),
                            quantize_real(bounds.high, dtype, output)};
        steps = rescale(steps, multiplier_from(scale / output.scale));
    }
    return clamp_code(output.zero_point + steps, codes);
}

void unary_table(const Graph *graph, const Node *node, uint8_t ret_table[256])
{
    const Tensor *input = node_input(graph, node, 0), *output = node_output(graph, node);
    for (int byte = 0; byte < 256; byte++)
        ret_table[byte] =
            (uint8_t)map_code(node, code_of_byte(input->dtype, byte) - input->quant.zero_point,
                              input->quant.scale, output->dtype, output->quant);
}
