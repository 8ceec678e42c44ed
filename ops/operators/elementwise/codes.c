/* The 8-bit forms of the element-wise operators, each with the roundings of TensorFlow Lite's
 * reference kernel. */
#include <math.h>

#include "ops/operator.h"

/* In float, as TensorFlow Lite has it. */
static AddScaling direct_scaling(Quant x, Quant y, Quant output)
{
    return (AddScaling){multiplier_from(x.scale / output.scale),
                        multiplier_from(y.scale / output.scale),
                        multiplier_from(x.scale * y.scale / output.scale)};
}

static int32_t sub_steps(int32_t x, int32_t y, const AddScaling *scaling)
{
    return add_rescaled(x, -y, scaling);
}

static int32_t mul_steps(int32_t x, int32_t y, const AddScaling *scaling)
{
    return rescale(x * y, scaling->sum);
}

static int32_t maximum_steps(int32_t x, int32_t y, const AddScaling *scaling)
{
    return MAX(rescale(x, scaling->first), rescale(y, scaling->second));
}

static int32_t minimum_steps(int32_t x, int32_t y, const AddScaling *scaling)
{
    return MIN(rescale(x, scaling->first), rescale(y, scaling->second));
}

static int32_t prelu_steps(int32_t x, int32_t y, const AddScaling *scaling)
{
    return x < 0 ? rescale(x * y, scaling->sum) : rescale(x, scaling->first);
}

const PairRule ADD_CODES = {add_scaling, add_rescaled, "add_rescaled(x, y, first, second, sum)"};
const PairRule SUB_CODES = {add_scaling, sub_steps, "add_rescaled(x, -y, first, second, sum)"};
const PairRule MUL_CODES = {direct_scaling, mul_steps, "rescale_by(x * y, sum)"};
const PairRule MAXIMUM_CODES = {direct_scaling, maximum_steps,
                                "max(rescale_by(x, first), rescale_by(y, second))"};
const PairRule MINIMUM_CODES = {direct_scaling, minimum_steps,
                                "min(rescale_by(x, first), rescale_by(y, second))"};
const PairRule PRELU_CODES = {direct_scaling, prelu_steps,
                              "x < 0 ? rescale_by(x * y, sum) : rescale_by(x, first)"};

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

static int32_t code_at(int32_t steps, const Tensor *output)
{
    return clamp_code((int64_t)output->quant.zero_point + steps,
                      activation_codes(ACTIVATION_NONE, output->dtype, output->quant));
}

int32_t hard_swish_codes(const Node *node, int32_t x, float input_scale, const Tensor *output)
{
    (void)node;
    return code_at(hard_swish_steps(x, input_scale, output->quant.scale), output);
}

int32_t requantize_codes(const Node *node, int32_t x, float input_scale, const Tensor *output)
{
    (void)node;
    return code_at(rescale(x, multiplier_from((double)input_scale / output->quant.scale)), output);
}

int32_t leaky_relu_codes(const Node *node, int32_t x, float input_scale, const Tensor *output)
{
    float slope = x < 0 ? node->params.map.a : 1;
    return code_at(rescale(x, multiplier_from(input_scale * slope / output->quant.scale)), output);
}

int32_t clamp_codes(const Node *node, int32_t x, float input_scale, const Tensor *output)
{
    CodeRange codes = {quantize_real(node->params.map.a, output->dtype, output->quant),
                       quantize_real(node->params.map.b, output->dtype, output->quant)};
    int32_t steps = rescale(x, multiplier_from(input_scale / output->quant.scale));
    return clamp_code((int64_t)output->quant.zero_point + steps, codes);
}

/* The rows go through double, so that every C library gives the same float. */
static int32_t nearest_code(const Node *node, int32_t x, float input_scale, const Tensor *output)
{
    const MapParams *map = &node->params.map;
    float real =
        (float)node->op->row.real((Reals){.x = input_scale * (float)x, .a = map->a, .b = map->b});
    return quantize_real(real * (1 / output->quant.scale), output->dtype,
                         (Quant){1, output->quant.zero_point});
}

void element_table(const Graph *graph, const Node *node, uint8_t ret_table[256])
{
    const Tensor *input = node_input(graph, node, 0);
    CodeRule *rule = node->op->row.code ? node->op->row.code : nearest_code;
    for (int byte = 0; byte < 256; byte++)
        ret_table[byte] =
            (uint8_t)rule(node, code_of_byte(input->dtype, byte) - input->quant.zero_point,
                          input->quant.scale, node_output(graph, node));
}

int32_t element_quantize(const Node *node, const Tensor *output, float x)
{
    Quant quant = output->quant;
    if (node->params.map.ties_to_even) {
        x = rintf(x / quant.scale);
        quant.scale = 1;
    }
    return quantize_real(x, output->dtype, quant);
}
