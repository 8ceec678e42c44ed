/* TFLite's layers with weights or windows: convolutions, fully connected, pooling and resizing. */
#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables. Those with a window all start alike. */
enum { WINDOW_PADDING, WINDOW_STRIDE_W, WINDOW_STRIDE_H };
enum { CONV_ACTIVATION = 3, CONV_DILATION_W };
enum { DEPTHWISE_ACTIVATION = 4, DEPTHWISE_DILATION_W };
enum { POOL_KERNEL_W = 3, POOL_ACTIVATION = 5 };
enum { DENSE_ACTIVATION, DENSE_WEIGHTS_FORMAT, DENSE_KEEP_DIMS };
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

static bool check_weights(const TfliteLayer *layer, const Value *x, int rank, int channel_axis)
{
    Error *error = layer->importer->error;
    const Value *weights = &layer->inputs[1];
    if (dtype_is_float(x->dtype) && dtype_is_quantized(weights->dtype))
        return fail(error, ERROR_UNSUPPORTED,
                    "dynamic-range quantization: 8-bit weights on a float input");
    if (x->dtype != weights->dtype || x->channel_scales)
        return fail(error, ERROR_UNSUPPORTED, "%s weights on a %s%s input",
                    dtype_name(weights->dtype), x->channel_scales ? "per-channel " : "",
                    dtype_name(x->dtype));
    if (weights->shape.rank != rank || shape_elements(&weights->shape) == 0)
        return fail(error, ERROR_INVALID, "its weights are %s, but must have %d axes",
                    shape_text(&weights->shape).text, rank);
    if (weights->channel_scales && (layer->channel_axes[1] != channel_axis ||
                                    weights->channel_count != weights->shape.dims[channel_axis]))
        return fail(error, ERROR_UNSUPPORTED, "its scales are not one for each output channel");
    return true;
}

/* `*ret` is NULL where the layer has none. */
static bool read_bias(TfliteLayer *layer, int index, const Value *x, const Value **ret)
{
    *ret = tflite_input(layer, index);
    if (!*ret)
        return true;
    Value *bias = &layer->inputs[index];
    bias->role = ROLE_BIAS;
    if (bias->dtype == DTYPE_I32)
        bias->quant.scale = importer_quant(layer->importer, x).scale *
                            importer_quant(layer->importer, &layer->inputs[1]).scale;
    return lower_reshape_to(layer->importer, bias, (int64_t[]){-1}, 1, bias);
}

static bool emit_convolution(TfliteLayer *layer, Params *params, const Value *x, int bias_index)
{
    bool depthwise = layer->rule->op == &op_depthwise_conv2d;
    Value *weights = &layer->inputs[1];
    const Value *bias;
    if (!check_weights(layer, x, 4, depthwise ? AXIS_C : 0) ||
        !read_bias(layer, bias_index, x, &bias))
        return false;
    if (x->shape.rank != 4 || shape_elements(&x->shape) == 0)
        return fail(layer->importer->error, ERROR_INVALID, "its input is %s, not an image",
                    shape_text(&x->shape).text);
    /* TensorFlow Lite too takes the groups and the multiplier from the shapes. */
    const int32_t *dims = weights->shape.dims;
    params->window.kernel = (Size2){dims[AXIS_H], dims[AXIS_W]};
    if (depthwise) {
        params->conv.multiplier = MAX(dims[AXIS_C] / x->shape.dims[AXIS_C], 1);
    } else {
        params->conv.filters = dims[0];
        params->conv.groups = MAX(x->shape.dims[AXIS_C] / dims[AXIS_C], 1);
    }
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
           emit_convolution(layer, &params, &layer->inputs[0], 2);
}

/* What the forward convolution from `size` would put before its input. */
static int32_t forward_padding(PadMode mode, int64_t size, int64_t kernel, int64_t stride)
{
    int64_t steps = mode == PAD_SAME ? DIV_UP(size, stride) : (size + stride - kernel) / stride;
    return (int32_t)(MAX((steps - 1) * stride + kernel - size, 0) / 2);
}

static bool convert_transposed(TfliteLayer *layer)
{
    Params params;
    int64_t dims[4];
    Shape result;
    if (!read_window(layer, CONV_ACTIVATION, &params) ||
        !check_weights(layer, &layer->inputs[2], 4, 0) ||
        !lower_exact_integers(layer->importer, &layer->inputs[0], "output shape", 4, dims) ||
        !importer_shape(layer->importer, dims, 4, &result) ||
        !shape_check(&result, layer->importer->error))
        return false;
    const int32_t *kernel = layer->inputs[1].shape.dims;
    params.conv.size = (Size2){result.dims[AXIS_H], result.dims[AXIS_W]};
    params.window.pad = (Padding){
        .top = forward_padding(params.window.pad.mode, params.conv.size.h, kernel[AXIS_H],
                               params.window.stride.h),
        .left = forward_padding(params.window.pad.mode, params.conv.size.w, kernel[AXIS_W],
                                params.window.stride.w),
    };
    return emit_convolution(layer, &params, &layer->inputs[2], 3);
}

static bool convert_fully_connected(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0], *weights = &layer->inputs[1], *bias;
    if (tflite_byte_option(layer, DENSE_WEIGHTS_FORMAT) != 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "its weights_format is shuffled");
    Params params = operator_defaults(&op_fully_connected);
    if (!tflite_activation(layer, DENSE_ACTIVATION, &params.activation) ||
        !check_weights(layer, x, 2, 0) || !read_bias(layer, 2, x, &bias))
        return false;
    Value rows;
    if (!lower_reshape_to(importer, x, (int64_t[]){-1, weights->shape.dims[1]}, 2, &rows) ||
        !lower_fully_connected(importer, &rows, weights, bias, &params, layer->outputs))
        return false;
    if (!tflite_byte_option(layer, DENSE_KEEP_DIMS) || x->shape.rank == 0)
        return true;
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        dims[axis] = axis + 1 < x->shape.rank ? x->shape.dims[axis] : weights->shape.dims[0];
    return lower_reshape_to(importer, layer->outputs, dims, x->shape.rank, layer->outputs);
}

static bool convert_pool(TfliteLayer *layer)
{
    Params params;
    return read_window(layer, POOL_ACTIVATION, &params) &&
           read_size(layer, "the kernel", POOL_KERNEL_W, 0, &params.window.kernel) &&
           importer_emit_one(layer->importer, layer->rule->op, &params, &layer->inputs[0],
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
    {"CONV_2D", convert_convolution, 2, 3, 1, .op = &op_conv2d, .has_weights = true},
    {"DEPTHWISE_CONV_2D", convert_convolution, 2, 3, 2, .op = &op_depthwise_conv2d,
     .has_weights = true},
    {"TRANSPOSE_CONV", convert_transposed, 3, 4, 49, .op = &op_transpose_conv2d,
     .has_weights = true},
    {"FULLY_CONNECTED", convert_fully_connected, 2, 3, 8, .has_weights = true},
    {"AVERAGE_POOL_2D", convert_pool, 1, 1, 5, .op = &op_avg_pool2d},
    {"MAX_POOL_2D", convert_pool, 1, 1, 5, .op = &op_max_pool2d},
    {"RESIZE_BILINEAR", convert_resize, 2, 2, 15, .op = &op_resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", convert_resize, 2, 2, 74, .op = &op_resize_nearest},
    {0},
};
