#include <string.h>

#include "ops/operators/support/weighted.h"
#include "ops/operators/support/window.h"

static const Field FIELDS[] = {
    {PARAM(conv, multiplier, int),
     "Output channels for each input channel; 1 unless the weights say.", COUNT_RANGE},
    KERNEL_FIELD,
    STRIDE_FIELD,
    PAD_FIELD,
    DILATION_FIELD,
    BIAS_FIELD,
    ACTIVATION_FIELD,
    {NULL},
};

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    if (!expect_image(first, error) ||
        (slot == INPUT_WEIGHTS && !require_param(params->window.kernel.h, "kernel", error)))
        return false;
    int64_t channels = (int64_t)first->shape.dims[AXIS_C] * MAX(params->conv.multiplier, 1);
    if (channels > MAX_ELEMENTS)
        return fail_at(error, ERROR_TOO_LARGE, "/params/multiplier",
                       "a multiplier of %d makes too many channels", params->conv.multiplier);
    Shape weights = {4, {1, params->window.kernel.h, params->window.kernel.w, (int32_t)channels}};
    *ret = weighted_operand(params, first, slot, weights, (int32_t)channels);
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Params *params = &node->params;
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    if (!expect_image(input, error))
        return false;
    const Tensor *weights = require_weights(graph, node, 4, "[1,kh,kw,c*multiplier]", error);
    if (!weights)
        return false;

    Shape shape =
        shape_from_layout(&weights->shape, params->conv.weights_chw ? LAYOUT_NCHW : LAYOUT_NHWC);
    int32_t channels = input->shape.dims[AXIS_C], filters = shape.dims[AXIS_C];
    if (shape.dims[0] != 1 || filters % channels != 0)
        return fail(error, ERROR_INVALID,
                    "the weights must have shape [1,kh,kw,c*multiplier] with c = %d, not %s",
                    channels, shape_text(&shape).text);
    output->shape.dims[AXIS_C] = params->conv.filters = filters;
    params->conv.groups = channels;
    return settle_param(&params->conv.multiplier, filters / channels, "multiplier", weights,
                        error) &&
           settle_kernel(&params->window, (Size2){shape.dims[AXIS_H], shape.dims[AXIS_W]}, weights,
                         error) &&
           settle_bias(graph, node, filters, error) &&
           window_infer(&params->window, &input->shape, output, error);
}

typedef struct {
    const Params *params;
    Source input;
    const Shape *input_shape, *output_shape;
    float *weights; /* [kh,kw,c*multiplier] */
    Epilogue epilogue;
} Depthwise;

/* The input channel of each output channel in the span. */
static void load_channels(const Depthwise *conv, int32_t pixel, Span span, float *ret)
{
    int32_t multiplier = conv->params->conv.multiplier;
    for (int32_t done = 0; done < span.count;) {
        int32_t channel = span.begin + done;
        int32_t count = span.count - done;
        if (multiplier > 1)
            count = MIN(count, multiplier - channel % multiplier);
        span_load(&conv->input, pixel + channel / multiplier, multiplier == 1, count, ret + done);
        done += count;
    }
}

static void convolve(const void *context, Span span)
{
    const Depthwise *conv = context;
    const Params *params = conv->params;
    Pixel pixel = pixel_at(conv->output_shape, span.row);
    Taps down = window_taps(&params->window, AXIS_H, conv->input_shape->dims[AXIS_H], pixel.y);
    Taps across = window_taps(&params->window, AXIS_W, conv->input_shape->dims[AXIS_W], pixel.x);

    float values[SPAN];
    double sums[SPAN];
    memset(sums, 0, span.count * sizeof *sums);
    for (int32_t ky = down.first; ky < down.end; ky++)
        for (int32_t kx = across.first; kx < across.end; kx++) {
            int32_t y = down.origin + ky * params->window.dilation.h;
            int32_t x = across.origin + kx * params->window.dilation.w;
            int32_t tap = ky * params->window.kernel.w + kx;
            const float *weights = &conv->weights[tap * conv->output_shape->dims[AXIS_C]];
            load_channels(conv, pixel_offset(conv->input_shape, pixel.n, y, x), span, values);
            for (int32_t i = 0; i < span.count; i++)
                sums[i] += values[i] * weights[span.begin + i];
        }
    epilogue_store(&conv->epilogue, span.row, span.begin, span.count, sums);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    const Params *params = &evaluation->node->params;
    const Shape *output = &evaluated_output(evaluation)->shape;
    int32_t taps = params->window.kernel.h * params->window.kernel.w,
            filters = output->dims[AXIS_C];
    CLEANUP(free) float *weights = checked_alloc((uint64_t)taps * filters * sizeof(float), error);
    Depthwise conv = {params, input_source(evaluation, INPUT_DATA),
                      &evaluated_input(evaluation, INPUT_DATA)->shape, output, weights};
    if (!weights || !epilogue_init(&conv.epilogue, evaluation, error))
        return false;

    Source stored = input_source(evaluation, INPUT_WEIGHTS);
    for (int32_t tap = 0; tap < taps; tap++)
        span_load(&stored, params->conv.weights_chw ? tap : tap * filters,
                  params->conv.weights_chw ? taps : 1, filters, &weights[tap * filters]);
    for_each_span(evaluation->threads, output, convolve, &conv);
    epilogue_done(&conv.epilogue);
    return true;
}

const Operator op_depthwise_conv2d = {
    .name = "depthwise_conv2d",
    .summary = "Convolves each channel by itself, with weights [1,kh,kw,c*multiplier].",
    .example = "{\"op\":\"depthwise_conv2d\",\"input\":[1,112,112,32],"
               "\"params\":{\"kernel\":3,\"pad\":1}}",
    .fields = FIELDS,
    .kind = KIND_WINDOW,
    WEIGHTED_OPERATOR,
    .operand = operand,
    .infer = infer,
    .macs = weighted_macs,
    .reference = reference,
    .bound = weighted_bound,
    .multiplier = convolution_multiplier,
    .weights_by_column = true,
};
