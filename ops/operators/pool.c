/* avg_pool2d and max_pool2d. The 8-bit forms work on stored codes. */
#include <math.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/window.h"

/* clang-format off */
#define POOL_FIELDS \
    KERNEL_FIELD, STRIDE_FIELD, PAD_FIELD, \
    {PARAM(window, ceil, bool), "Rounds the output's size up instead of down.", "false"}, \
    ACTIVATION_FIELD
/* clang-format on */

static const Field AVERAGE_FIELDS[] = {
    POOL_FIELDS,
    {PARAM(pool, count_pad, bool), "Whether padding counts towards the average, as zeros.",
     "false"},
    {NULL},
};

static const Field MAXIMUM_FIELDS[] = {POOL_FIELDS, DILATION_FIELD, {NULL}};

static bool expect_no_empty_window(const Params *params, const Shape *input, int axis, Error *error)
{
    WindowAxis window = window_axis(&params->window, axis);
    int32_t pad = MAX(window.before, window.after);
    if (pad >= window_extent(&window))
        return fail_param(error, "pad",
                          "a pad of %d leaves windows with no input; it must be below the kernel's "
                          "size of %d",
                          pad, (int32_t)window_extent(&window));
    if (window.before > 0 && window.dilation > input->dims[axis])
        return fail_param(error, "dilation", "a dilation of %d steps over the input's %d pixels",
                          window.dilation, input->dims[axis]);
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Params *params = &node->params;
    const Tensor *input = node_input(graph, node, 0);
    if (!expect_image(input, error) || !require_param(params->window.kernel.h, "kernel", error) ||
        !window_infer(&params->window, &input->shape, output, error))
        return false;

    int64_t limit = dtype_is_quantized(input->dtype) ? MAX_SUMMED_CODES : MAX_ELEMENTS;
    if ((int64_t)params->window.kernel.h * params->window.kernel.w > limit)
        return fail_at(error, ERROR_TOO_LARGE, "/params/kernel",
                       "a kernel of %dx%d is over the limit of %d pixels for %s",
                       params->window.kernel.h, params->window.kernel.w, (int32_t)limit,
                       dtype_name(input->dtype));
    return expect_no_empty_window(params, &input->shape, AXIS_H, error) &&
           expect_no_empty_window(params, &input->shape, AXIS_W, error);
}

static bool infer_average(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    node->params.window.dilation = (Size2){1, 1};
    return infer(graph, node, output, error);
}

/* The sum or the largest of each channel's stored values in a window. */
static void gather(const Evaluation *evaluation, int32_t n, Taps down, Taps across, Span span,
                   double *ret)
{
    const Params *params = &evaluation->node->params;
    const Tensor *input = evaluated_input(evaluation, 0);
    Source stored = input_source(evaluation, 0);
    stored.zero_point = 0;
    bool average = evaluation->node->op == &op_avg_pool2d;
    for (int32_t i = 0; i < span.count; i++)
        ret[i] = average ? 0 : -INFINITY;

    float values[SPAN];
    for (int32_t ky = down.first; ky < down.end; ky++)
        for (int32_t kx = across.first; kx < across.end; kx++) {
            int32_t pixel =
                pixel_offset(&input->shape, n, down.origin + ky * params->window.dilation.h,
                             across.origin + kx * params->window.dilation.w);
            span_load(&stored, pixel + span.begin, 1, span.count, values);
            for (int32_t i = 0; i < span.count; i++)
                ret[i] = average ? ret[i] + values[i] : MAX(values[i], ret[i]);
        }
}

static void pool(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    const Params *params = &evaluation->node->params;
    const Tensor *output = evaluated_output(evaluation);
    const int32_t *dims = evaluated_input(evaluation, 0)->shape.dims;
    Pixel pixel = pixel_at(&output->shape, span.row);
    Taps down = window_taps(&params->window, AXIS_H, dims[AXIS_H], pixel.y);
    Taps across = window_taps(&params->window, AXIS_W, dims[AXIS_W], pixel.x);
    double totals[SPAN];
    gather(evaluation, pixel.n, down, across, span, totals);

    /* What `ceil` adds beyond the padding never counts. */
    int32_t inside = (down.end - down.first) * (across.end - across.first), counted = inside;
    if (params->pool.count_pad)
        counted =
            MIN(params->window.kernel.h, dims[AXIS_H] + params->window.pad.bottom - down.origin) *
            MIN(params->window.kernel.w, dims[AXIS_W] + params->window.pad.right - across.origin);

    bool quantized = dtype_is_quantized(output->dtype);
    double padding = quantized ? (double)(counted - inside) * output->quant.zero_point : 0;
    RealRange bounds = activation_bounds(params->activation);
    if (quantized) {
        CodeRange codes = activation_codes(params->activation, output->dtype, output->quant);
        bounds = (RealRange){(float)codes.low, (float)codes.high};
    }
    float results[SPAN];
    for (int32_t i = 0; i < span.count; i++) {
        double value = totals[i];
        if (evaluation->node->op == &op_avg_pool2d)
            value = quantized ? round((value + padding) / counted) : value / counted;
        results[i] = clamp_real((float)value, bounds);
    }
    span_store(evaluation, span.offset, span.count, results);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    for_each_span(evaluation->threads, &evaluated_output(evaluation)->shape, pool, evaluation);
    return true;
}

static bool bound_average(const Bounding *bounding, Error *error)
{
    Size2 kernel = bounding->expected->node->params.window.kernel;
    return bound_sum(bounding, (int64_t)kernel.h * kernel.w, error);
}

const Operator op_avg_pool2d = {
    .name = "avg_pool2d",
    .summary = "The average of each window.",
    .example = "{\"op\":\"avg_pool2d\",\"input\":[1,7,7,1024],\"params\":{\"kernel\":7}}",
    .fields = AVERAGE_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_WINDOW,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_average,
    .reference = reference,
    .bound = bound_average,
};

const Operator op_max_pool2d = {
    .name = "max_pool2d",
    .summary = "The largest value in each window; padding is ignored.",
    .example = "{\"op\":\"max_pool2d\",\"input\":[1,56,56,64],"
               "\"params\":{\"kernel\":3,\"stride\":2}}",
    .fields = MAXIMUM_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_WINDOW,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer,
    .reference = reference,
    .bound = bound_by_corners,
};
