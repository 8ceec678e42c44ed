#include "ops/quant.h"

#include <math.h>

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

Multiplier product_multiplier(const Graph *graph, const Node *node, int32_t channel, bool in_float,
                              double gain)
{
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
    double product = (double)input->quant.scale * tensor_scale(weights, channel);
    bool per_channel = weights->channel_scales && weights->channel_count > 1;
    if (!per_channel && (in_float || input->dtype == DTYPE_QASYMM8))
        product = (float)product;
    return multiplier_from(product * gain / node_output(graph, node)->quant.scale);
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
