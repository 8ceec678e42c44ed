#include "ops/operators/support/weighted.h"

static DType bias_type(const Tensor *first)
{
    return dtype_is_quantized(first->dtype) ? DTYPE_I32 : first->dtype;
}

Operand weighted_operand(const Params *params, const Tensor *first, int slot, Shape weights,
                         int32_t channels)
{
    if (slot == INPUT_WEIGHTS)
        return weights_operand(first, weights);
    if (slot == INPUT_BIAS && params->bias)
        return (Operand){"bias", TENSOR_CONSTANT, ROLE_BIAS, bias_type(first), {1, {channels}}};
    return (Operand){NULL};
}

const Tensor *require_weights(const Graph *graph, const Node *node, int rank, const char *axes,
                              Error *error)
{
    DType dtype = node_input(graph, node, INPUT_DATA)->dtype;
    const Tensor *weights = require_input(graph, node, INPUT_WEIGHTS, "the weights", dtype, error);
    if (weights && weights->shape.rank != rank) {
        error_set(error, ERROR_INVALID, "", "the weights (\"%s\") must have shape %s, not %s",
                  weights->name, axes, shape_text(&weights->shape).text);
        return NULL;
    }
    return weights;
}

bool settle_kernel(Sliding *window, Size2 implied, const Tensor *weights, Error *error)
{
    return settle_param(&window->kernel.h, implied.h, "kernel", weights, error) &&
           settle_param(&window->kernel.w, implied.w, "kernel", weights, error);
}

bool settle_bias(const Graph *graph, Node *node, int32_t channels, Error *error)
{
    node->params.bias = node_input(graph, node, INPUT_BIAS) != NULL;
    return expect_optional_input(graph, node, INPUT_BIAS, "the bias",
                                 bias_type(node_input(graph, node, INPUT_DATA)),
                                 &(Shape){1, {channels}}, error);
}

bool weighted_check_quantization(const Graph *graph, const Node *node, Error *error)
{
    const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
    int32_t channels = last_dimension(&node_output(graph, node)->shape);
    if (weights->channel_scales && weights->channel_count != channels)
        return fail(error, ERROR_INVALID,
                    "\"%s\" has %d scales, and needs one, or one for each of %d output channels",
                    weights->name, weights->channel_count, channels);
    return true;
}

int64_t weighted_macs(const Graph *graph, const Node *node)
{
    const Shape *output = &node_output(graph, node)->shape;
    return shape_elements(output) / last_dimension(output) *
           shape_elements(&node_input(graph, node, INPUT_WEIGHTS)->shape);
}

bool weighted_bound(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    return bound_sum(bounding,
                     shape_elements(&evaluated_input(expected, INPUT_WEIGHTS)->shape) /
                         last_dimension(&evaluated_output(expected)->shape),
                     error);
}

Multiplier convolution_multiplier(const Graph *graph, const Node *node, int32_t channel)
{
    return product_multiplier(graph, node, channel, false, 1);
}

bool epilogue_init(Epilogue *epilogue, const Evaluation *evaluation, Error *error)
{
    const Node *node = evaluation->node;
    const Tensor *output = evaluated_output(evaluation);
    *epilogue = (Epilogue){evaluation, activation_bounds(node->params.activation)};
    if (!dtype_is_quantized(output->dtype))
        return true;

    epilogue->codes = activation_codes(node->params.activation, output->dtype, output->quant);
    int32_t channels = last_dimension(&output->shape);
    epilogue->multipliers = checked_alloc((uint64_t)channels * sizeof(Multiplier), error);
    for (int32_t channel = 0; epilogue->multipliers && channel < channels; channel++)
        epilogue->multipliers[channel] = node->op->multiplier(evaluation->graph, node, channel);
    return epilogue->multipliers != NULL;
}

void epilogue_done(Epilogue *epilogue)
{
    free(TAKE(epilogue->multipliers));
}

static void finish_reals(const Epilogue *epilogue, int32_t channel, int32_t count,
                         const double *sums, float *restrict ret)
{
    Source bias = input_source(epilogue->evaluation, INPUT_BIAS);
    if (bias.data)
        span_load(&bias, channel, 1, count, ret);
    for (int32_t i = 0; i < count; i++)
        ret[i] = clamp_real((float)(bias.data ? sums[i] + ret[i] : sums[i]), epilogue->bounds);
}

static void finish_codes(const Epilogue *epilogue, int32_t channel, int32_t count,
                         const double *sums, float *restrict ret)
{
    const int32_t *bias = epilogue->evaluation->inputs[INPUT_BIAS];
    int64_t zero_point = evaluated_output(epilogue->evaluation)->quant.zero_point;
    for (int32_t i = 0; i < count; i++) {
        int32_t accumulator = wrapped_accumulator(sums[i] + (bias ? bias[channel + i] : 0));
        ret[i] = (float)clamp_code(
            zero_point + rescale(accumulator, epilogue->multipliers[channel + i]), epilogue->codes);
    }
}

void store_sums(const Evaluation *evaluation, int32_t offset, int32_t count, const double *sums)
{
    for (int32_t i = 0; i < count; i++)
        ((int32_t *)evaluation->output)[offset + i] = wrapped_accumulator(sums[i]);
}

void epilogue_store(const Epilogue *epilogue, int32_t row, int32_t channel, int32_t count,
                    const double *sums)
{
    int32_t offset = row * last_dimension(&evaluated_output(epilogue->evaluation)->shape) + channel;
    float results[SPAN];
    if (epilogue->evaluation->node->params.keeps_sums) {
        store_sums(epilogue->evaluation, offset, count, sums);
        return;
    }
    (epilogue->multipliers ? finish_codes : finish_reals)(epilogue, channel, count, sums, results);
    span_store(epilogue->evaluation, offset, count, results);
}
