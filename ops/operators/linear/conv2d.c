/* conv2d and transpose_conv2d: for each group, output pixels by filters over the window's taps. */
#include <math.h>
#include <string.h>

#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"
#include "ops/operators/support/window.h"

/* The transforms of F(4x4,3x3) and F(2x2,5x5) mix patches of this side, and magnify rounding so. */
#define WINOGRAD_SPAN 6
#define WINOGRAD_GAIN 96.0

/* clang-format off */
#define CONVOLUTION_FIELDS \
    {PARAM(conv, filters, int), "The number of output channels.", COUNT_RANGE}, \
    KERNEL_FIELD, STRIDE_FIELD, PAD_FIELD, DILATION_FIELD, \
    {PARAM(conv, groups, int), "Splits the channels and the filters into independent groups.", "1", \
     COUNT_RANGE}, \
    BIAS_FIELD, ACTIVATION_FIELD
/* clang-format on */

static const Field FIELDS[] = {CONVOLUTION_FIELDS, {NULL}};

static const Field TRANSPOSE_FIELDS[] = {
    CONVOLUTION_FIELDS,
    {PARAM(conv, size, size2),
     "The output's size, reached by cutting or extending its bottom and right."},
    {NULL},
};

static bool check_groups(const Params *params, const Tensor *input, Error *error)
{
    int32_t channels = input->shape.dims[AXIS_C];
    if (params->conv.groups < 1 || channels % params->conv.groups ||
        params->conv.filters % params->conv.groups)
        return fail_param(error, "groups",
                          "groups is %d, and must divide both the %d channels and the %d filters",
                          params->conv.groups, channels, params->conv.filters);
    return true;
}

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    Shape weights = {0};
    if (slot == INPUT_WEIGHTS) {
        if (!expect_image(first, error) || !require_param(params->conv.filters, "filters", error) ||
            !require_param(params->window.kernel.h, "kernel", error) ||
            !check_groups(params, first, error))
            return false;
        weights = (Shape){4,
                          {params->conv.filters, params->window.kernel.h, params->window.kernel.w,
                           first->shape.dims[AXIS_C] / params->conv.groups}};
    }
    *ret = weighted_operand(params, first, slot, weights, params->conv.filters);
    return slot != INPUT_BIAS || !params->bias ||
           require_param(params->conv.filters, "filters", error);
}

static bool infer_channels(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Params *params = &node->params;
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    if (!expect_image(input, error))
        return false;
    const Tensor *weights = require_weights(graph, node, 4, "[filters,kh,kw,c/groups]", error);
    if (!weights)
        return false;

    const int32_t *dims = weights->shape.dims;
    if (!settle_param(&params->conv.filters, dims[0], "filters", weights, error) ||
        !settle_kernel(&params->window, (Size2){dims[1], dims[2]}, weights, error) ||
        !check_groups(params, input, error))
        return false;
    if (dims[3] != input->shape.dims[AXIS_C] / params->conv.groups)
        return fail(error, ERROR_INVALID,
                    "weights of shape %s read %d channels, but the input has %d in each group",
                    shape_text(&weights->shape).text, dims[3],
                    input->shape.dims[AXIS_C] / params->conv.groups);
    output->shape.dims[AXIS_C] = params->conv.filters;
    return settle_bias(graph, node, params->conv.filters, error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    return infer_channels(graph, node, output, error) &&
           window_infer(&node->params.window, &node_input(graph, node, 0)->shape, output, error);
}

static bool infer_transposed_axis(Params *params, int axis, int64_t input_size, Tensor *output,
                                  Error *error)
{
    int32_t *size = axis == AXIS_H ? &params->conv.size.h : &params->conv.size.w;
    WindowAxis window = window_axis(&params->window, axis);
    int64_t full = (input_size - 1) * window.stride + window_extent(&window), wanted = *size;
    if (params->window.pad.mode == PAD_SAME && wanted == 0)
        wanted = input_size * window.stride;
    if (params->window.pad.mode != PAD_EXPLICIT)
        window_split_padding(&params->window, axis,
                             params->window.pad.mode == PAD_SAME ? full - wanted : 0);

    window = window_axis(&params->window, axis);
    if (wanted == 0)
        wanted = full - window.before - window.after;
    if (MAX(full, wanted) > MAX_EXTENT)
        return fail_at(error, ERROR_TOO_LARGE, "/params/stride",
                       "the output would be more than %d pixels across", MAX_EXTENT);
    *size = (int32_t)wanted;
    return set_dimension(output, axis, wanted, error);
}

static bool infer_transposed(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Params *params = &node->params;
    const int32_t *dims = node_input(graph, node, INPUT_DATA)->shape.dims;
    if (!infer_channels(graph, node, output, error) ||
        !window_check_ranges(&params->window, error) ||
        !infer_transposed_axis(params, AXIS_H, dims[AXIS_H], output, error) ||
        !infer_transposed_axis(params, AXIS_W, dims[AXIS_W], output, error))
        return false;
    params->window.pad.mode = PAD_EXPLICIT;
    return true;
}

static int64_t transposed_macs(const Graph *graph, const Node *node)
{
    const Shape *input = &node_input(graph, node, INPUT_DATA)->shape;
    return shape_elements(input) / input->dims[AXIS_C] *
           shape_elements(&node_input(graph, node, INPUT_WEIGHTS)->shape);
}

typedef struct {
    Source input, weights;
    const Shape *input_shape, *output_shape;
    WindowAxis down, across;
    bool transposed;
    int32_t group_channels, group_filters, depth;
    Epilogue epilogue;
} Convolution;

/* The input row or column that a tap reads for an output; negative where there is none. */
static int32_t tap_position(const Convolution *conv, int axis, int32_t output, int32_t tap)
{
    const WindowAxis *window = axis == AXIS_H ? &conv->down : &conv->across;
    int32_t reach = tap * window->dilation - window->before, position;
    if (!conv->transposed)
        position = output * window->stride + reach;
    else
        position = (output - reach) % window->stride ? -1 : (output - reach) / window->stride;
    return position < conv->input_shape->dims[axis] ? position : -1;
}

static void load_patch(const void *context, Stretch run, float *ret)
{
    const Convolution *conv = context;
    Pixel pixel = pixel_at(conv->output_shape, run.index);
    int32_t tap = run.begin / conv->group_channels, channel = run.begin % conv->group_channels;
    for (int32_t done = 0; done < run.count; tap++, channel = 0) {
        int32_t count = MIN(run.count - done, conv->group_channels - channel);
        int32_t y = tap_position(conv, AXIS_H, pixel.y, tap / conv->across.kernel);
        int32_t x = tap_position(conv, AXIS_W, pixel.x, tap % conv->across.kernel);
        if (y < 0 || x < 0)
            memset(ret + done, 0, count * sizeof *ret);
        else
            span_load(&conv->input,
                      pixel_offset(conv->input_shape, pixel.n, y, x) +
                          run.batch * conv->group_channels + channel,
                      1, count, ret + done);
        done += count;
    }
}

static void load_filter(const void *context, Stretch run, float *ret)
{
    const Convolution *conv = context;
    int32_t filter = run.batch * conv->group_filters + run.index;
    span_load(&conv->weights, filter * conv->depth + run.begin, 1, run.count, ret);
}

static void store(const void *context, Stretch run, const double *sums)
{
    const Convolution *conv = context;
    epilogue_store(&conv->epilogue, run.index, run.batch * conv->group_filters + run.begin,
                   run.count, sums);
}

static bool convolve(const Evaluation *evaluation, bool transposed, Error *error)
{
    const Params *params = &evaluation->node->params;
    const Shape *weights = &evaluated_input(evaluation, INPUT_WEIGHTS)->shape;
    Convolution conv = {
        .input = input_source(evaluation, INPUT_DATA),
        .weights = input_source(evaluation, INPUT_WEIGHTS),
        .input_shape = &evaluated_input(evaluation, INPUT_DATA)->shape,
        .output_shape = &evaluated_output(evaluation)->shape,
        .down = window_axis(&params->window, AXIS_H),
        .across = window_axis(&params->window, AXIS_W),
        .transposed = transposed,
        .group_channels = weights->dims[3],
        .group_filters = params->conv.filters / params->conv.groups,
        .depth = (int32_t)(shape_elements(weights) / params->conv.filters),
    };
    if (!epilogue_init(&conv.epilogue, evaluation, error))
        return false;

    int32_t pixels = (int32_t)(shape_elements(conv.output_shape) / params->conv.filters);
    product_run(&(Product){params->conv.groups, pixels, conv.group_filters, conv.depth, load_patch,
                           load_filter, store, &conv},
                evaluation->threads);
    epilogue_done(&conv.epilogue);
    return true;
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    return convolve(evaluation, false, error);
}

static bool reference_transposed(const Evaluation *evaluation, Error *error)
{
    return convolve(evaluation, true, error);
}

/* The root mean square of each row of an input; the caller frees them. */
static float *row_sizes(const Evaluation *evaluation, int slot, int32_t length, Error *error)
{
    const Tensor *input = evaluated_input(evaluation, slot);
    int64_t rows = shape_elements(&input->shape) / length;
    float *sizes = checked_alloc(rows * sizeof *sizes, error);
    for (int64_t row = 0; sizes && row < rows; row++) {
        double squares = 0;
        for (int64_t i = row * length; i < (row + 1) * length; i++) {
            double value = element_get(input->dtype, evaluation->inputs[slot], i);
            squares += isfinite(value) ? value * value : 0;
        }
        sizes[row] = (float)sqrt(squares / length);
    }
    return sizes;
}

/* The largest of the pixels that can share a transformed patch with an output's own window. */
static float largest_near(const float *sizes, const Shape *input, const Sliding *window, Pixel at)
{
    int32_t beyond = WINOGRAD_SPAN - window->kernel.h;
    int32_t top = at.y - window->pad.top, left = at.x - window->pad.left;
    int32_t height = input->dims[AXIS_H], width = input->dims[AXIS_W];
    float largest = 0;
    for (int32_t y = MAX(top - beyond, 0); y < MIN(top + WINOGRAD_SPAN, height); y++)
        for (int32_t x = MAX(left - beyond, 0); x < MIN(left + WINOGRAD_SPAN, width); x++)
            largest = MAX(largest, sizes[(at.n * height + y) * width + x]);
    return largest;
}

static bool bound(const Bounding *bounding, Error *error)
{
    if (!weighted_bound(bounding, error))
        return false;
    if (bounding->summation != SUM_BY_WINOGRAD)
        return true;

    const Evaluation *expected = bounding->expected;
    const ConvParams *conv = &expected->node->params.conv;
    const Shape *input = &evaluated_input(expected, INPUT_DATA)->shape;
    const Shape *output = &evaluated_output(expected)->shape;
    int32_t channels = input->dims[AXIS_C];
    int32_t terms = conv->window.kernel.h * conv->window.kernel.w * channels;
    CLEANUP(free) float *pixels = row_sizes(expected, INPUT_DATA, channels, error);
    CLEANUP(free) float *filters = row_sizes(expected, INPUT_WEIGHTS, terms, error);
    if (!pixels || !filters)
        return false;
    double gain = WINOGRAD_GAIN * FLOAT_ROUNDING * (8 + sqrt(channels)) * sqrt(terms);
    for (int32_t pixel = 0; pixel < shape_elements(output) / conv->filters; pixel++) {
        double size = gain * largest_near(pixels, input, &conv->window, pixel_at(output, pixel));
        for (int32_t filter = 0; filter < conv->filters; filter++)
            bounding->bounds[pixel * conv->filters + filter] += (float)(size * filters[filter]);
    }
    return true;
}

const Operator op_conv2d = {
    .name = "conv2d",
    .summary = "2D convolution, with weights [filters,kh,kw,c/groups].",
    .example = "{\"op\":\"conv2d\",\"input\":[1,28,28,32],"
               "\"params\":{\"filters\":64,\"kernel\":3,\"pad\":\"same\"}}",
    .fields = FIELDS,
    .kind = KIND_PRODUCT,
    WEIGHTED_OPERATOR,
    .operand = operand,
    .infer = infer,
    .macs = weighted_macs,
    .reference = reference,
    .bound = bound,
    .multiplier = convolution_multiplier,
};

const Operator op_transpose_conv2d = {
    .name = "transpose_conv2d",
    .summary = "Transposed 2D convolution, with weights [filters,kh,kw,c/groups]. "
               "Padding is cut from the output.",
    .example = "{\"op\":\"transpose_conv2d\",\"input\":[1,14,14,32],"
               "\"params\":{\"filters\":16,\"kernel\":4,\"stride\":2,\"pad\":1}}",
    .fields = TRANSPOSE_FIELDS,
    .kind = KIND_PRODUCT,
    WEIGHTED_OPERATOR,
    .operand = operand,
    .infer = infer_transposed,
    .macs = transposed_macs,
    .reference = reference_transposed,
    .bound = weighted_bound,
    .multiplier = convolution_multiplier,
};
