#include "ops/quant.h"

#include <math.h>

#include "ops/operator.h"

Multiplier multiplier_from(double real)
{
    if (!(fabs(real) < 0x1p30 - 1))
        return (Multiplier){real < 0 ? -INT32_MAX : INT32_MAX, 30};

    int exponent;
    int64_t fraction = llround(frexp(real, &exponent) * 0x1p31);
    if (llabs(fraction) == INT64_C(1) << 31) {
        fraction /= 2;
        exponent++;
    }
    return exponent < -31 ? (Multiplier){0, 0} : (Multiplier){(int32_t)fraction, exponent};
}

int32_t quantize_real(float real, DType dtype, Quant quant)
{
    float code = roundf(real / quant.scale) + (float)quant.zero_point;
    if (isnan(code))
        return quant.zero_point;
    return (int32_t)CLAMP(code, (float)dtype_min_code(dtype), (float)dtype_max_code(dtype));
}

RealRange activation_bounds(Activation activation)
{
    static const RealRange BOUNDS[] = {
        [ACTIVATION_NONE] = {-INFINITY, INFINITY},
        [ACTIVATION_RELU] = {0, INFINITY},
        [ACTIVATION_RELU6] = {0, 6},
        [ACTIVATION_RELU1] = {-1, 1},
    };
    return BOUNDS[activation];
}

CodeRange activation_codes(Activation activation, DType dtype, Quant output)
{
    RealRange bounds = activation_bounds(activation);
    return (CodeRange){quantize_real(bounds.low, dtype, output),
                       quantize_real(bounds.high, dtype, output)};
}

Quant accumulator_target(const Graph *graph, const Node *node)
{
    if (node->op == &op_conv2d && node_input(graph, node, INPUT_RESIDUAL))
        return node->residual.before_add;
    return node_output(graph, node)->quant;
}

Multiplier accumulator_multiplier(const Graph *graph, const Node *node, int32_t channel)
{
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
    double product = (double)input->quant.scale * tensor_scale(weights, channel);

    /* TensorFlow Lite rounds the product of the scales to float in just these cases. */
    bool per_channel = weights->channel_scales && weights->channel_count > 1;
    if (!per_channel && (input->dtype == DTYPE_QASYMM8 || node->op == &op_fully_connected ||
                         node->op == &op_matmul))
        product = (float)product;
    if (node->op == &op_gemm)
        product *= node->params.alpha;
    return multiplier_from(product / accumulator_target(graph, node).scale);
}

Multiplier gemm_addend_multiplier(const Graph *graph, const Node *node)
{
    const Tensor *addend = node_input(graph, node, INPUT_BIAS);
    if (!addend)
        return (Multiplier){0, 0};
    return multiplier_from((double)node->params.beta * addend->quant.scale /
                           node_output(graph, node)->quant.scale);
}

AddScaling add_scaling(Quant first, Quant second, Quant output)
{
    double common = 2.0 * MAX(first.scale, second.scale);
    return (AddScaling){
        .first = multiplier_from(first.scale / common),
        .second = multiplier_from(second.scale / common),
        .sum = multiplier_from(common / ldexp(output.scale, ADD_HEADROOM_BITS)),
    };
}

/* exp(value) for a value of at most 0 with 26 fraction bits; the result has 31. A polynomial
 * covers the last quarter, and each higher bit contributes a constant factor. */
static int32_t fixed_point_exp(int32_t value)
{
    enum { QUARTER = 1 << 24, ONE_THIRD = 715827883, EXP_MINUS_EIGHTH = 1895147668 };
    static const int32_t EXP_OF_BIT[] = {1672461947, 1302514674, 790015084, 290630308,
                                         39332535,   720401,     242};
    if (value == 0)
        return INT32_MAX;

    int32_t remainder = (value & (QUARTER - 1)) - QUARTER;
    int32_t x = remainder * 32 + (1 << 28);
    int32_t x2 = high_multiply(x, x), x3 = high_multiply(x2, x), x4 = high_multiply(x2, x2);
    int32_t tail = rounding_shift(high_multiply(rounding_shift(x4, 2) + x3, ONE_THIRD) + x2, 1);
    int32_t result = EXP_MINUS_EIGHTH + high_multiply(EXP_MINUS_EIGHTH, x + tail);

    int32_t quarters = (remainder - value) / QUARTER;
    for (size_t bit = 0; bit < COUNT_OF(EXP_OF_BIT); bit++)
        if (quarters >> bit & 1)
            result = high_multiply(result, EXP_OF_BIT[bit]);
    return result;
}

void softmax_exp_table(float beta, float input_scale, int32_t ret_table[256])
{
    Multiplier step = multiplier_from((double)beta * input_scale * 0x1p26);
    int left = MAX(step.exponent, 0), right = MAX(-step.exponent, 0);
    int32_t reach = (31 << 26) >> left;
    for (int32_t below = 0; below < 256; below++) {
        ret_table[below] = 0;
        if (below <= reach)
            ret_table[below] = fixed_point_exp(
                rounding_shift(high_multiply(-(below << left), step.fraction), right));
    }
}

bool concat_table(const Graph *graph, const Node *node, int slot, uint8_t ret_table[256])
{
    const Tensor *output = node_output(graph, node);
    Quant from = node_input(graph, node, slot)->quant, to = output->quant;
    if (!dtype_is_quantized(output->dtype) ||
        (from.scale == to.scale && from.zero_point == to.zero_point))
        return false;

    float ratio = from.scale * (1 / to.scale), offset = (float)-from.zero_point * ratio;
    for (int byte = 0; byte < 256; byte++) {
        float steps = (float)code_of_byte(output->dtype, byte) * ratio + offset;
        ret_table[byte] = (uint8_t)quantize_real(steps, output->dtype, (Quant){1, to.zero_point});
    }
    return true;
}
