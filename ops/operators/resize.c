#include "ops/operators/resize.h"

#include <math.h>
#include <string.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/window.h"

static const Choice SAMPLING_CHOICES[] = {
    {"half_pixel", SAMPLING_HALF_PIXEL},
    {"align_corners", SAMPLING_ALIGN_CORNERS},
    {"asymmetric", SAMPLING_ASYMMETRIC},
    {NULL},
};

static const Choice BORDER_CHOICES[] = {
    {"replicate", BORDER_REPLICATE},
    {"constant", BORDER_CONSTANT},
    {"undefined", BORDER_UNDEFINED},
    {NULL},
};

static const Choice ROUNDING_CHOICES[] = {
    {"auto", ROUNDING_AUTO},           {"floor", ROUNDING_FLOOR},     {"ceil", ROUNDING_CEIL},
    {"half_down", ROUNDING_HALF_DOWN}, {"half_up", ROUNDING_HALF_UP}, {NULL},
};

#define MIN_ZOOM 1e-7

/* clang-format off */
#define RESIZE_FIELDS \
    {PARAM(resize, size, size2), "The output's size: a number or [h,w]."}, \
    {PARAM(resize, sampling, choice), "Where output pixels lie in the input.", "\"half_pixel\"", \
     .choices = SAMPLING_CHOICES}, \
    {PARAM(resize, zoom_h, float), "Output rows for each input row, if not the ratio of the sizes.", \
     .min = MIN_ZOOM, .max = MAX_EXTENT}, \
    {PARAM(resize, zoom_w, float), "The same for columns.", .min = MIN_ZOOM, .max = MAX_EXTENT}
/* clang-format on */

static const Field BILINEAR_FIELDS[] = {
    RESIZE_FIELDS,
    {PARAM(resize, border, choice),
     "What lies outside the image; \"undefined\" acts as \"replicate\".", "\"replicate\"",
     .choices = BORDER_CHOICES},
    {PARAM(resize, border_value, float), "The constant border, as stored: a code for 8-bit types.",
     "0"},
    {NULL},
};

static const Field BICUBIC_FIELDS[] = {
    RESIZE_FIELDS,
    {PARAM(resize, cubic_a, float),
     "The kernel's coefficient: -0.75 in PyTorch, -0.5 in TensorFlow.", "-0.75"},
    {PARAM(resize, exclude_outside, bool),
     "Whether taps outside the image are left out, and do not repeat its edge.", "false"},
    {NULL},
};

static const Field NEAREST_FIELDS[] = {
    RESIZE_FIELDS,
    {PARAM(resize, rounding, choice),
     "How a position becomes an index; \"auto\" follows TensorFlow Lite.", "\"auto\"",
     .choices = ROUNDING_CHOICES},
    {NULL},
};

static bool infer_axis(Params *params, int axis, Tensor *output, Error *error)
{
    int32_t *size = axis == AXIS_H ? &params->resize.size.h : &params->resize.size.w;
    float zoom = axis == AXIS_H ? params->resize.zoom_h : params->resize.zoom_w;
    if (zoom != 0 && !(zoom >= MIN_ZOOM && zoom <= MAX_EXTENT))
        return fail_param(error, axis == AXIS_H ? "zoom_h" : "zoom_w",
                          "the zoom is %g, and must be from %g to %d", zoom, MIN_ZOOM, MAX_EXTENT);
    if (zoom == 0 && !require_param(*size, "size", error))
        return false;

    int32_t input_size = output->shape.dims[axis];
    int64_t wanted = *size ? *size : (int64_t)(zoom * (float)input_size);
    if (MAX(wanted, input_size) > MAX_EXTENT)
        return fail_at(error, ERROR_TOO_LARGE, "/params/size",
                       "the input and the output may be at most %d pixels across", MAX_EXTENT);
    *size = (int32_t)wanted;
    return set_dimension(output, axis, wanted, error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Params *params = &node->params;
    if (!expect_image(node_input(graph, node, 0), error) ||
        !infer_axis(params, AXIS_H, output, error) || !infer_axis(params, AXIS_W, output, error))
        return false;

    float border = params->resize.border_value;
    float low = (float)dtype_min_code(output->dtype), high = (float)dtype_max_code(output->dtype);
    if (dtype_is_quantized(output->dtype) && border != CLAMP(roundf(border), low, high))
        return fail_param(error, "border_value",
                          "border_value is %g, and for %s must be a whole number from %g to %g",
                          border, dtype_name(output->dtype), low, high);
    return expect_finite(border, "border_value", error);
}

static bool infer_bicubic(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    return expect_float(node_input(graph, node, 0), error) && infer(graph, node, output, error) &&
           expect_finite(node->params.resize.cubic_a, "cubic_a", error);
}

/* Output index j lies at j * inputs / outputs; half_pixel shifts both by a half. */
typedef struct {
    int64_t inputs, outputs;
    bool half_pixel;
    double zoom; /* replaces outputs / inputs, unless 0 */
} Ratio;

static Ratio ratio_of(const Params *params, int axis, int32_t input_size)
{
    int32_t size = axis == AXIS_H ? params->resize.size.h : params->resize.size.w;
    double zoom = axis == AXIS_H ? params->resize.zoom_h : params->resize.zoom_w;
    if (params->resize.sampling != SAMPLING_ALIGN_CORNERS || size == 1)
        return (Ratio){input_size, size, params->resize.sampling == SAMPLING_HALF_PIXEL, zoom};
    if (zoom != 0)
        zoom = input_size > 1 && zoom * input_size > 1 ? (zoom * input_size - 1) / (input_size - 1)
                                                       : 0;
    return (Ratio){input_size - 1, size - 1, false, zoom};
}

static double exact_position(Ratio ratio, int32_t index)
{
    double shift = ratio.half_pixel ? 0.5 : 0;
    /* A zoom is a float, such as 0.6F: dividing in float lands on the whole numbers meant. */
    if (ratio.zoom != 0)
        return (float)((index + shift) / ratio.zoom) - shift;
    return (index + shift) * (double)ratio.inputs / (double)ratio.outputs - shift;
}

/* Without half_pixel's shift back, and rounded as TensorFlow Lite rounds it. */
static float float_position(Ratio ratio, int32_t index)
{
    return ((float)index + (ratio.half_pixel ? 0.5F : 0)) *
           ((float)ratio.inputs / (float)ratio.outputs);
}

int resize_weight_bits(DType dtype)
{
    return dtype == DTYPE_QASYMM8_SIGNED ? 10 : 11;
}

/* For the 8-bit types, a whole number of their weights' steps. */
static double bilinear_position(Ratio ratio, DType dtype, int32_t index)
{
    int64_t one = INT64_C(1) << resize_weight_bits(dtype);
    if (dtype_is_float(dtype))
        return ratio.zoom != 0 ? exact_position(ratio, index)
                               : float_position(ratio, index) - (ratio.half_pixel ? 0.5F : 0);
    if (dtype == DTYPE_QASYMM8 || ratio.zoom != 0)
        return floor(exact_position(ratio, index) * (double)one + 0.5) / (double)one;

    /* TensorFlow Lite's int8 kernel rounds the step, not each position. */
    int64_t step = (one * ratio.inputs + ratio.outputs / 2) / ratio.outputs;
    int64_t position = index * step + (ratio.half_pixel ? step / 2 - one / 2 : 0);
    return (double)position / (double)one;
}

static int32_t tap_at(double position, int32_t input_size, Border border)
{
    if (border == BORDER_CONSTANT && (position < 0 || position >= input_size))
        return BORDER_TAP;
    return (int32_t)CLAMP(position, 0, input_size - 1);
}

ResizeTaps resize_taps(const Params *params, DType dtype, int axis, int32_t input_size,
                       int32_t output_index)
{
    double position = bilinear_position(ratio_of(params, axis, input_size), dtype, output_index);
    ResizeTaps taps = {tap_at(floor(position), input_size, params->resize.border),
                       tap_at(ceil(position), input_size, params->resize.border)};
    if (taps.low != taps.high) {
        taps.weight = (float)(position - floor(position));
        taps.fixed_weight = (int32_t)ldexpf(taps.weight, resize_weight_bits(dtype));
    }
    return taps;
}

int32_t resize_nearest_index(const Params *params, int axis, int32_t input_size,
                             int32_t output_index)
{
    Ratio ratio = ratio_of(params, axis, input_size);
    double position = exact_position(ratio, output_index);
    switch (params->resize.rounding) {
    case ROUNDING_AUTO:
        position = ratio.zoom != 0 ? position + (ratio.half_pixel ? 0.5 : 0)
                                   : float_position(ratio, output_index);
        position =
            params->resize.sampling == SAMPLING_ALIGN_CORNERS ? round(position) : floor(position);
        break;
    case ROUNDING_FLOOR:
        position = floor(position);
        break;
    case ROUNDING_CEIL:
        position = ceil(position);
        break;
    case ROUNDING_HALF_DOWN:
        position = ceil(position - 0.5);
        break;
    case ROUNDING_HALF_UP:
        position = floor(position + 0.5);
        break;
    }
    return tap_at(position, input_size, BORDER_REPLICATE);
}

double cubic_weight(double distance, double a)
{
    double d = fabs(distance);
    return d <= 1  ? ((a + 2) * d - (a + 3)) * d * d + 1
           : d < 2 ? a * (((d - 5) * d + 8) * d - 4)
                   : 0;
}

CubicTaps cubic_taps(const Params *params, int axis, int32_t input_size, int32_t output_index)
{
    double position = exact_position(ratio_of(params, axis, input_size), output_index), total = 0;
    CubicTaps taps;
    for (int i = 0; i < 4; i++) {
        double place = floor(position) - 1 + i;
        taps.places[i] = tap_at(place, input_size, BORDER_REPLICATE);
        bool counts = !params->resize.exclude_outside || taps.places[i] == place;
        total += taps.weights[i] =
            counts ? (float)cubic_weight(position - place, params->resize.cubic_a) : 0;
    }
    for (int i = 0; i < 4 && params->resize.exclude_outside; i++)
        taps.weights[i] = (float)(taps.weights[i] / total);
    return taps;
}

static void load_corner(const Evaluation *evaluation, Pixel corner, Span span, float *ret)
{
    const Tensor *input = evaluated_input(evaluation, 0);
    float border = evaluation->node->params.resize.border_value;
    if (corner.y == BORDER_TAP || corner.x == BORDER_TAP) {
        for (int32_t i = 0; i < span.count; i++)
            ret[i] = evaluation->magnitudes.power ? fabsf(border) : border;
        return;
    }
    span_load(&(Source){input->dtype, evaluation->inputs[0], 0, evaluation->magnitudes},
              pixel_offset(&input->shape, corner.n, corner.y, corner.x) + span.begin, 1, span.count,
              ret);
}

/* Doubles hold the 8-bit types' fixed-point sums exactly. */
static void blend(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    const Params *params = &evaluation->node->params;
    const Tensor *input = evaluated_input(evaluation, 0);
    const int32_t *dims = input->shape.dims;
    Pixel pixel = pixel_at(&evaluated_output(evaluation)->shape, span.row);
    ResizeTaps down = resize_taps(params, input->dtype, AXIS_H, dims[AXIS_H], pixel.y);
    ResizeTaps across = resize_taps(params, input->dtype, AXIS_W, dims[AXIS_W], pixel.x);

    float values[SPAN];
    double sums[SPAN];
    memset(sums, 0, span.count * sizeof *sums);
    for (int corner = 0; corner < 4; corner++) {
        bool below = corner >= 2, right = corner % 2;
        double weight = (below ? down.weight : 1.0 - down.weight) *
                        (right ? across.weight : 1.0 - across.weight);
        Pixel from = {pixel.n, below ? down.high : down.low, right ? across.high : across.low};
        load_corner(evaluation, from, span, values);
        for (int32_t i = 0; i < span.count; i++)
            sums[i] += weight * values[i];
    }
    bool quantized = dtype_is_quantized(input->dtype);
    for (int32_t i = 0; i < span.count; i++)
        values[i] = (float)(quantized ? round(sums[i]) : sums[i]);
    span_store(evaluation, span.offset, span.count, values);
}

static void blend_cubic(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    const int32_t *dims = evaluated_input(evaluation, 0)->shape.dims;
    Pixel pixel = pixel_at(&evaluated_output(evaluation)->shape, span.row);
    CubicTaps down = cubic_taps(&evaluation->node->params, AXIS_H, dims[AXIS_H], pixel.y);
    CubicTaps across = cubic_taps(&evaluation->node->params, AXIS_W, dims[AXIS_W], pixel.x);
    float values[SPAN];
    double sums[SPAN] = {0};
    for (int tap = 0; tap < 16; tap++) {
        double weight = (double)down.weights[tap / 4] * across.weights[tap % 4];
        load_corner(evaluation, (Pixel){pixel.n, down.places[tap / 4], across.places[tap % 4]},
                    span, values);
        for (int32_t i = 0; i < span.count; i++)
            sums[i] += (evaluation->magnitudes.power ? fabs(weight) : weight) * values[i];
    }
    for (int32_t i = 0; i < span.count; i++)
        values[i] = (float)sums[i];
    span_store(evaluation, span.offset, span.count, values);
}

static void copy_nearest(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    const Params *params = &evaluation->node->params;
    const int32_t *dims = evaluated_input(evaluation, 0)->shape.dims;
    Pixel pixel = pixel_at(&evaluated_output(evaluation)->shape, span.row);
    pixel.y = resize_nearest_index(params, AXIS_H, dims[AXIS_H], pixel.y);
    pixel.x = resize_nearest_index(params, AXIS_W, dims[AXIS_W], pixel.x);
    float values[SPAN];
    load_corner(evaluation, pixel, span, values);
    span_store(evaluation, span.offset, span.count, values);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Operator *op = evaluation->node->op;
    for_each_span(evaluation->threads, &evaluated_output(evaluation)->shape,
                  op == &op_resize_bilinear  ? blend
                  : op == &op_resize_bicubic ? blend_cubic
                                             : copy_nearest,
                  evaluation);
    return true;
}

/* Each term is also rounded in its two weights. */
static bool bound_blend(const Bounding *bounding, Error *error)
{
    return bound_sum(bounding, bounding->expected->node->op == &op_resize_bicubic ? 64 : 16, error);
}

const Operator op_resize_bilinear = {
    .name = "resize_bilinear",
    .summary = "Resizes an image by blending the four nearest pixels.",
    .example = "{\"op\":\"resize_bilinear\",\"input\":[1,32,32,16],\"params\":{\"size\":64}}",
    .fields = BILINEAR_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_WINDOW,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer,
    .reference = reference,
    .bound = bound_blend,
};

const Operator op_resize_bicubic = {
    .name = "resize_bicubic",
    .summary = "Resizes an image by blending the sixteen nearest pixels. Float only.",
    .example = "{\"op\":\"resize_bicubic\",\"input\":[1,32,32,16],\"params\":{\"size\":64}}",
    .fields = BICUBIC_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_WINDOW,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer_bicubic,
    .reference = reference,
    .bound = bound_blend,
};

const Operator op_resize_nearest = {
    .name = "resize_nearest",
    .summary = "Resizes an image by copying the nearest pixel.",
    .example = "{\"op\":\"resize_nearest\",\"input\":[1,32,32,16],\"params\":{\"size\":64}}",
    .fields = NEAREST_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_MOVEMENT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_KEPT,
    .macs = no_macs,
    .infer = infer,
    .reference = reference,
    .bound = bound_by_corners,
};
