/* TFLite's layers with windows: convolutions, pooling and resizing. */
#include <string.h>

#include "ops/import/tflite/weights.h"
#include "ops/operators/support/window.h"

/* Field numbers of the schema's option tables. Those with a window all start alike. */
enum { WINDOW_PADDING, WINDOW_STRIDE_W, WINDOW_STRIDE_H };
enum { CONV_ACTIVATION = 3, CONV_DILATION_W };
enum { DEPTHWISE_ACTIVATION = 4, DEPTHWISE_DILATION_W };
enum { POOL_KERNEL_W = 3, POOL_ACTIVATION = 5 };
enum { BILINEAR_ALIGN_CORNERS = 2, NEAREST_ALIGN_CORNERS = 0 }; /* half-pixel centres follow */

/* The width is in `field`, and the height in the next. */
static bool read_size(const TfliteLayer *layer, const char *what, int field, int32_t fallback,
                      Size2 *ret)
{
    return importer_window(layer->importer, what, tflite_option(layer, field, fallback), 1,
                           &ret->w) &&
           importer_window(layer->importer, what, tflite_option(layer, field + 1, fallback), 1,
                           &ret->h);
}

static bool read_window(const TfliteLayer *layer, int activation_field, Params *ret)
{
    *ret = operator_defaults(layer->rule->op);
    int padding = tflite_byte_option(layer, WINDOW_PADDING);
    if (padding > 1)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "its padding is of kind %d",
                    padding);
    ret->window.pad = (Padding){.mode = padding == 0 ? PAD_SAME : PAD_VALID};
    return read_size(layer, "the stride", WINDOW_STRIDE_W, 0, &ret->window.stride) &&
           tflite_activation(layer, activation_field, &ret->activation);
}

static bool check_operands(const TfliteLayer *layer, const Value *x)
{
    if (!tflite_check_weights(layer, x, 4, layer->rule->op == &op_depthwise_conv2d ? AXIS_C : 0))
        return false;
    return (x->shape.rank == 4 && shape_elements(&x->shape) > 0) ||
           fail(layer->importer->error, ERROR_INVALID, "its input is %s, not an image",
                shape_text(&x->shape).text);
}

typedef struct {
    const TfliteLayer *layer;
    Params params;
} Convolution;

static bool emit_sums(void *context, const Value *x, const Value *weights, Value *ret)
{
    const Convolution *convolution = context;
    return importer_emit(convolution->layer->importer, convolution->layer->rule->op,
                         &convolution->params, (const Value *[]){x, weights}, 2, ret);
}

/* TFLite gives the input no zero point in a plain convolution whose weights have one scale. */
static bool takes_symmetric_input(const TfliteLayer *layer, const Params *params)
{
    const Value *weights = &layer->inputs[1];
    for (int32_t i = 1; i < weights->channel_count; i++)
        if (weights->channel_scales[i] != weights->channel_scales[0])
            return false;
    return layer->rule->op == &op_conv2d && params->conv.groups == 1;
}

/* Padding stands for 0, whose code is known only at run time. With the floats padded first, every
 * window is whole, and the sums of one window's weights serve for all. */
static bool pad_beforehand(Importer *importer, Sliding *window, Value *x, Shape *ret_window)
{
    Tensor output = {.shape = x->shape};
    if (!window_infer(window, &x->shape, &output, importer->error)) {
        importer->error->pointer[0] = '\0'; /* it names a field of an operator job */
        return false;
    }
    WindowAxis rows = window_axis(window, AXIS_H), columns = window_axis(window, AXIS_W);
    int64_t extent[] = {1, window_extent(&rows), window_extent(&columns), x->shape.dims[AXIS_C]};
    Params params = operator_defaults(&op_pad);
    window->pad = (Padding){PAD_EXPLICIT};
    return importer_shape(importer, extent, 4, ret_window) &&
           lower_pad(importer, x, (int64_t[]){0, rows.before, columns.before, 0},
                     (int64_t[]){0, rows.after, columns.after, 0}, &params, x);
}

/* Each image has a scale of its own. */
static bool emit_dynamic(TfliteLayer *layer, const Params *params, Value x, const Value *bias)
{
    Convolution convolution = {layer, *params};
    convolution.params.activation = ACTIVATION_NONE;
    convolution.params.bias = false;
    convolution.params.keeps_sums = true;
    DynamicProduct product = {1U << AXIS_H | 1U << AXIS_W | 1U << AXIS_C,
                              takes_symmetric_input(layer, params), x.shape, emit_sums,
                              &convolution};
    product.probe.dims[AXIS_N] = 1;
    if (!product.symmetric && layer->rule->op != &op_transpose_conv2d &&
        !pad_beforehand(layer->importer, &convolution.params.window, &x, &product.probe))
        return false;
    Formula f = {layer->importer};
    Value y = tflite_dynamic_product(&f, layer, x, layer->inputs[1], &product);
    return formula_end(&f, tflite_finished(&f, y, bias, params->activation), layer->outputs);
}

static bool emit_convolution(TfliteLayer *layer, Params *params, const Value *x, int bias_index)
{
    Value *weights = &layer->inputs[1];
    const Value *bias;
    if (!tflite_float_weights_for_8_bits(layer, x) || !tflite_bias(layer, bias_index, x, &bias))
        return false;
    /* TensorFlow Lite too takes the groups and the multiplier from the shapes. */
    const int32_t *dims = weights->shape.dims;
    params->window.kernel = (Size2){dims[AXIS_H], dims[AXIS_W]};
    if (layer->rule->op == &op_depthwise_conv2d) {
        params->conv.multiplier = MAX(dims[AXIS_C] / x->shape.dims[AXIS_C], 1);
    } else {
        params->conv.filters = dims[0];
        params->conv.groups = MAX(x->shape.dims[AXIS_C] / dims[AXIS_C], 1);
    }
    if (tflite_is_dynamic(layer, x))
        return emit_dynamic(layer, params, *x, bias);
    params->bias = bias != NULL;
    weights->role = ROLE_WEIGHTS;
    return importer_emit(layer->importer, layer->rule->op, params,
                         (const Value *[]){x, weights, bias}, 3, layer->outputs);
}

static bool convert_convolution(TfliteLayer *layer)
{
    bool depthwise = layer->rule->op == &op_depthwise_conv2d;
    Params params;
    return read_window(layer, depthwise ? DEPTHWISE_ACTIVATION : CONV_ACTIVATION, &params) &&
           read_size(layer, "the dilation", depthwise ? DEPTHWISE_DILATION_W : CONV_DILATION_W, 1,
                     &params.window.dilation) &&
           check_operands(layer, &layer->inputs[0]) &&
           emit_convolution(layer, &params, &layer->inputs[0], 2);
}

static int64_t forward_steps(PadMode mode, int64_t size, int64_t kernel, int64_t stride)
{
    return mode == PAD_SAME ? DIV_UP(size, stride) : (size + stride - kernel) / stride;
}

/* What the forward convolution from `size` would put before its input. */
static int32_t forward_padding(PadMode mode, int64_t size, int64_t kernel, int64_t stride)
{
    int64_t steps = forward_steps(mode, size, kernel, stride);
    return (int32_t)(MAX((steps - 1) * stride + kernel - size, 0) / 2);
}

static bool emit_transposed(TfliteLayer *layer, Params *params, const int64_t *dims, const Value *x,
                            int bias_index)
{
    Shape result;
    if (!importer_shape(layer->importer, dims, 4, &result) ||
        !shape_check(&result, layer->importer->error))
        return false;
    const int32_t *kernel = layer->inputs[1].shape.dims;
    Sliding *window = &params->window;
    params->conv.size = (Size2){result.dims[AXIS_H], result.dims[AXIS_W]};
    window->pad = (Padding){
        .top = forward_padding(window->pad.mode, dims[AXIS_H], kernel[AXIS_H], window->stride.h),
        .left = forward_padding(window->pad.mode, dims[AXIS_W], kernel[AXIS_W], window->stride.w),
    };
    return emit_convolution(layer, params, x, bias_index);
}

static bool convert_transposed(TfliteLayer *layer)
{
    Params params;
    int64_t dims[4];
    return read_window(layer, CONV_ACTIVATION, &params) &&
           check_operands(layer, &layer->inputs[2]) &&
           lower_exact_integers(layer->importer, &layer->inputs[0], "output shape", 4, dims) &&
           emit_transposed(layer, &params, dims, &layer->inputs[2], 3);
}

/* LiteRT's delegates take the size that the file states. Where that does not fit the input, as
 * after the input was resized, it is what MediaPipe's own kernel computes. */
static int64_t mediapipe_size(const TfliteLayer *layer, PadMode mode, int axis, int64_t stride)
{
    int64_t size = layer->inputs[0].shape.dims[axis], kernel = layer->inputs[1].shape.dims[axis];
    const Shape *stated = &layer->declared.shape;
    if (stated->rank == 4 && forward_steps(mode, stated->dims[axis], kernel, stride) == size)
        return stated->dims[axis];
    return (size - 1) * stride + (mode == PAD_SAME ? MIN(kernel, (size - 1) % stride + 1) : kernel);
}

/* Its options are a C struct, in which the padding is 1 for SAME and 2 for VALID. */
static bool convert_mediapipe_transposed(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    struct {
        int32_t padding, stride_w, stride_h;
    } options = {0};
    if (layer->custom_options.count >= sizeof options)
        memcpy(&options, flat_elements(&layer->custom_options), sizeof options);
    if (options.padding != 1 && options.padding != 2)
        return fail(importer->error, ERROR_INVALID, "its options name no padding");
    Params params = operator_defaults(&op_transpose_conv2d);
    Sliding *window = &params.window;
    window->pad = (Padding){.mode = options.padding == 1 ? PAD_SAME : PAD_VALID};
    if (!importer_window(importer, "the stride", options.stride_w, 1, &window->stride.w) ||
        !importer_window(importer, "the stride", options.stride_h, 1, &window->stride.h) ||
        !check_operands(layer, &layer->inputs[0]))
        return false;
    int64_t dims[] = {1, mediapipe_size(layer, window->pad.mode, AXIS_H, window->stride.h),
                      mediapipe_size(layer, window->pad.mode, AXIS_W, window->stride.w), 1};
    return emit_transposed(layer, &params, dims, &layer->inputs[0], 2);
}

static bool convert_pool(TfliteLayer *layer)
{
    Params params;
    return read_window(layer, POOL_ACTIVATION, &params) &&
           read_size(layer, "the kernel", POOL_KERNEL_W, 0, &params.window.kernel) &&
           importer_emit_one(layer->importer, layer->rule->op, &params, &layer->inputs[0],
                             layer->outputs);
}

static bool convert_l2_pool(TfliteLayer *layer)
{
    Params params;
    if (!read_window(layer, POOL_ACTIVATION, &params) ||
        !read_size(layer, "the kernel", POOL_KERNEL_W, 0, &params.window.kernel))
        return false;
    if (!dtype_is_float(layer->inputs[0].dtype))
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it takes only floats");
    Activation activation = params.activation;
    params.activation = ACTIVATION_NONE;
    Formula f = {layer->importer};
    Value squares = unary(&f, &op_square, layer->inputs[0]);
    Value mean = STEP(&f, importer_emit_one, &op_avg_pool2d, &params, &squares);
    return formula_end(&f, tflite_activated(&f, unary(&f, &op_sqrt, mean), activation),
                       layer->outputs);
}

static bool convert_resize(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Operator *op = layer->rule->op;
    int field = op == &op_resize_bilinear ? BILINEAR_ALIGN_CORNERS : NEAREST_ALIGN_CORNERS;
    bool corners = tflite_byte_option(layer, field), centres = tflite_byte_option(layer, field + 1);
    if (corners && centres)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "it has both align_corners and half_pixel_centers");
    int64_t dims[2];
    Shape size;
    if (!lower_exact_integers(importer, &layer->inputs[1], "size", 2, dims) ||
        !importer_shape(importer, dims, 2, &size) || !shape_check(&size, importer->error))
        return false;
    Params params = operator_defaults(op);
    params.resize.size = (Size2){size.dims[0], size.dims[1]};
    params.resize.sampling = corners ? SAMPLING_ALIGN_CORNERS : SAMPLING_ASYMMETRIC;
    if (centres)
        params.resize.sampling = SAMPLING_HALF_PIXEL;
    return importer_emit_one(importer, op, &params, &layer->inputs[0], layer->outputs);
}

const TfliteRule TFLITE_IMAGE_RULES[] = {
    {"CONV_2D", convert_convolution, 2, 3, 1, .op = &op_conv2d, .weights = WEIGHTS_SECOND},
    {"DEPTHWISE_CONV_2D", convert_convolution, 2, 3, 2, .op = &op_depthwise_conv2d,
     .weights = WEIGHTS_SECOND},
    {"TRANSPOSE_CONV", convert_transposed, 3, 4, 49, .op = &op_transpose_conv2d,
     .weights = WEIGHTS_SECOND},
    {"CUSTOM Convolution2DTransposeBias", convert_mediapipe_transposed, 3, 3,
     .op = &op_transpose_conv2d, .weights = WEIGHTS_SECOND},
    {"AVERAGE_POOL_2D", convert_pool, 1, 1, 5, .op = &op_avg_pool2d},
    {"MAX_POOL_2D", convert_pool, 1, 1, 5, .op = &op_max_pool2d},
    {"L2_POOL_2D", convert_l2_pool, 1, 1, 5, .op = &op_avg_pool2d},
    {"RESIZE_BILINEAR", convert_resize, 2, 2, 15, .op = &op_resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", convert_resize, 2, 2, 74, .op = &op_resize_nearest},
    {0},
};
