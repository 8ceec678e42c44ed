#include "kernels/families/support/epilogue.h"

#include <math.h>

static int32_t channel_count(const Site *site)
{
    return site->output->shape.dims[site->output->shape.rank - 1];
}

static int32_t group_count(const Site *site)
{
    return site->node->op == &op_conv2d ? site->node->params.groups : 1;
}

int32_t channel_table_entry(const Site *site, int table, int32_t channel)
{
    int32_t each = channel_count(site) / group_count(site);
    return table == TABLE_DENSE ? channel
                                : channel / each * ROUND_UP(each, WEIGHT_BLOCK) + channel % each;
}

int32_t channel_table_length(const Site *site, int table)
{
    return ROUND_UP(channel_table_entry(site, table, channel_count(site)), WEIGHT_BLOCK);
}

static void fill_factors(const Site *site, int table, void *data)
{
    int32_t *fractions = data, *exponents = fractions + channel_table_length(site, table);
    for (int32_t channel = 0; channel < channel_count(site); channel++) {
        Multiplier multiplier = accumulator_multiplier(site->graph, site->node, channel);
        fractions[channel_table_entry(site, table, channel)] = multiplier.fraction;
        exponents[channel_table_entry(site, table, channel)] = multiplier.exponent;
    }
}

static bool is_calibrated(const Site *site)
{
    return dtype_is_quantized(site->output->dtype) && site->output->quant.scale != 0;
}

bool has_unusual_factor(const Site *site)
{
    if (!is_calibrated(site))
        return false;
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    int32_t count = weights->channel_scales ? weights->channel_count : 1;
    for (int32_t channel = 0; channel < count; channel++) {
        Multiplier multiplier = accumulator_multiplier(site->graph, site->node, channel);
        if (multiplier.exponent >= 0 || multiplier.fraction < 0)
            return true;
    }
    return false;
}

Addition addition_of(DType dtype, Quant first, Quant second, Quant output, Activation activation)
{
    Addition addition = {bounds_of(activation, dtype, output), 1, first.zero_point,
                         second.zero_point};
    if (dtype_is_quantized(dtype) && output.scale != 0) {
        AddScaling scaling = add_scaling(first, second, output);
        addition.first = factor_of(scaling.first);
        addition.second = factor_of(scaling.second);
        addition.sum = factor_of(scaling.sum);
    }
    return addition;
}

static Addition gemm_addition(const Site *site, const Tensor *addend)
{
    Addition addition = {
        {-INFINITY, INFINITY}, site->node->params.beta, .second_zero = addend->quant.zero_point};
    if (is_calibrated(site))
        addition.second = factor_of(gemm_addend_multiplier(site->graph, site->node));
    return addition;
}

static int addend_slot(const Site *site)
{
    return site->node->op == &op_gemm ? INPUT_BIAS : INPUT_RESIDUAL;
}

Epilogue epilogue_of(const Site *site, int table)
{
    const Node *node = site->node;
    DType dtype = site->output->dtype;
    bool is_gemm = node->op == &op_gemm;
    const Tensor *addend = node_input(site->graph, node, addend_slot(site));
    Quant target = accumulator_target(site->graph, node);
    Epilogue epilogue = {bounds_of(node->params.activation, dtype, target),
                         is_gemm ? node->params.alpha : 1, channel_table_length(site, table),
                         site->first_channel, site->total_channels};
    if (addend)
        epilogue.addition = is_gemm ? gemm_addition(site, addend)
                                    : addition_of(dtype, target, addend->quant, site->output->quant,
                                                  node->residual.activation);
    return epilogue;
}

Argument argument_factors(const Site *site, int table)
{
    if (!dtype_is_quantized(site->output->dtype))
        return (Argument){ARGUMENT_NULL};
    return argument_constant(fill_factors, table,
                             2 * sizeof(int32_t) * (uint64_t)channel_table_length(site, table));
}

void launch_epilogue(Launch *launch, const Site *site, int table)
{
    Argument addend = argument_input(site, addend_slot(site));
    Epilogue epilogue = epilogue_of(site, table);
    launch_define(launch, "ADDEND",
                  addend.kind == ARGUMENT_NULL ? ADDEND_NONE
                  : site->node->op == &op_gemm ? ADDEND_GEMM
                                               : ADDEND_RESIDUAL);
    if (has_unusual_factor(site))
        launch_define(launch, "ANY_FACTOR", 1);
    launch_arguments(launch, argument_output(site), addend, argument_factors(site, table),
                     argument_struct(epilogue));
}

void launch_bare_epilogue(Launch *launch, Argument output, int32_t channels)
{
    Epilogue epilogue = {{-INFINITY, INFINITY}, 1, .total_channels = channels};
    launch_define(launch, "ADDEND", ADDEND_NONE);
    launch_arguments(launch, output, {ARGUMENT_NULL}, {ARGUMENT_NULL}, argument_struct(epilogue));
}

const Tensor *bias_of(const Site *site)
{
    return site->node->op == &op_gemm ? NULL : node_input(site->graph, site->node, INPUT_BIAS);
}

void fill_bias(const Site *site, int table, void *data)
{
    const Tensor *bias = bias_of(site);
    for (int32_t channel = 0; bias && channel < channel_count(site); channel++)
        element_set(dtype_is_float(bias->dtype) ? DTYPE_F32 : DTYPE_I32, data,
                    channel_table_entry(site, table, channel),
                    element_get(bias->dtype, bias->data, channel));
}

Argument argument_bias(const Site *site, int table)
{
    return argument_constant(fill_bias, table, 4 * (uint64_t)channel_table_length(site, table));
}

/* Takes the input zero point's share of each sum off the bias. It wraps, as the sums do. */
static void fill_depthwise_bias(const Site *site, int table, void *data)
{
    fill_bias(site, table, data);
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    Window w = window_of(site);
    for (int64_t i = 0; dtype_is_quantized(weights->dtype) && i < shape_elements(&weights->shape);
         i++) {
        int32_t weight = (int32_t)element_get(weights->dtype, weights->data, i) - w.weight_zero;
        ((uint32_t *)data)[i % w.out_c] -= (uint32_t)(weight * w.in_zero);
    }
}

Argument argument_depthwise_bias(const Site *site, int table)
{
    Argument bias = argument_bias(site, table);
    bias.fill = fill_depthwise_bias;
    return bias;
}

bool has_constant_bias(const Site *site)
{
    return !bias_of(site) || bias_of(site)->kind == TENSOR_CONSTANT;
}

bool has_constant_weights(const Site *site)
{
    return node_input(site->graph, site->node, INPUT_WEIGHTS)->kind == TENSOR_CONSTANT &&
           has_constant_bias(site);
}
