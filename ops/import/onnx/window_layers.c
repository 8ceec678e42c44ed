/* ONNX's convolutions and pooling. One spatial axis runs as an image one row high. */
#include <string.h>

#include "ops/import/onnx/reader.h"

typedef enum { AUTO_PAD_NONE, AUTO_PAD_VALID, AUTO_PAD_UPPER, AUTO_PAD_LOWER } AutoPad;

/* Each array has the height's and the width's. */
typedef struct {
    Value image;
    int spatial_rank;
    AutoPad auto_pad;
    int32_t kernel[2], stride[2], dilation[2], before[2], after[2];
} Window;

/* Overwrites `target`, and `second` if the attribute has two numbers for each axis. */
static bool read_sizes(OnnxLayer *layer, const Window *window, const char *name, int min,
                       int32_t *target, int32_t *second)
{
    OnnxList list;
    if (!onnx_list(layer, name, -1, &list))
        return false;
    int rank = window->spatial_rank;
    if (list.count > 0 && list.count != (second ? 2 * rank : rank))
        return fail(layer->importer->error, ERROR_INVALID, "%s has %d numbers for %d spatial axes",
                    name, list.count, rank);
    for (int i = 0; i < list.count; i++) {
        int32_t *sizes = second && i >= rank ? second : target;
        if (!importer_window(layer->importer, name, list.values[i], min,
                             &sizes[2 - rank + i % rank]))
            return false;
    }
    return true;
}

static bool read_auto_pad(OnnxLayer *layer, Window *window)
{
    static const Choice CHOICES[] = {{"NOTSET", AUTO_PAD_NONE},
                                     {"VALID", AUTO_PAD_VALID},
                                     {"SAME_UPPER", AUTO_PAD_UPPER},
                                     {"SAME_LOWER", AUTO_PAD_LOWER},
                                     {NULL}};
    int choice;
    if (!onnx_choice(layer, "auto_pad", CHOICES, &choice))
        return false;
    window->auto_pad = (AutoPad)choice;
    if (window->auto_pad != AUTO_PAD_NONE &&
        (window->before[0] || window->before[1] || window->after[0] || window->after[1]))
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it has both pads and auto_pad");
    return true;
}

static bool read_steps(OnnxLayer *layer, Window *window)
{
    return read_sizes(layer, window, "strides", 1, window->stride, NULL) &&
           read_sizes(layer, window, "dilations", 1, window->dilation, NULL) &&
           read_sizes(layer, window, "pads", 0, window->before, window->after);
}

/* `weights` is N,H,W,C too, or NULL for pooling. */
static bool read_window(OnnxLayer *layer, const Value *weights, Window *ret)
{
    *ret = (Window){
        .spatial_rank = layer->inputs[0].shape.rank - 2, .stride = {1, 1}, .dilation = {1, 1}};
    if (!onnx_to_image(layer->importer, &layer->inputs[0], &ret->image))
        return false;
    ret->kernel[0] = ret->spatial_rank == 1;
    if (weights)
        memcpy(ret->kernel, &weights->shape.dims[AXIS_H], sizeof ret->kernel);
    if (!read_sizes(layer, ret, "kernel_shape", 1, ret->kernel, NULL))
        return false;
    if (ret->kernel[1] == 0 ||
        (weights && memcmp(ret->kernel, &weights->shape.dims[AXIS_H], sizeof ret->kernel) != 0))
        return fail(layer->importer->error, ERROR_INVALID,
                    "kernel_shape is missing, or is not that of the weights");
    for (int i = 0; i < 2; i++)
        if (!importer_window(layer->importer, "the kernel", ret->kernel[i], 1, &ret->kernel[i]))
            return false;
    return read_steps(layer, ret) && read_auto_pad(layer, ret);
}

static bool pads_to_same(const Window *window)
{
    return window->auto_pad == AUTO_PAD_UPPER || window->auto_pad == AUTO_PAD_LOWER;
}

/* How many positions of the larger image `steps` placings of the kernel cover. */
static int64_t covered_size(const Window *window, int axis, int64_t steps)
{
    return (steps - 1) * window->stride[axis] +
           (int64_t)(window->kernel[axis] - 1) * window->dilation[axis] + 1;
}

static void share_padding(Window *window, int axis, int64_t total)
{
    total = CLAMP(total, 0, INT32_MAX);
    window->before[axis] =
        (int32_t)(window->auto_pad == AUTO_PAD_UPPER ? total / 2 : total - total / 2);
    window->after[axis] = (int32_t)total - window->before[axis];
}

static void pad_forward(Window *window)
{
    for (int axis = 0; axis < 2 && pads_to_same(window); axis++) {
        int64_t size = window->image.shape.dims[AXIS_H + axis];
        share_padding(window, axis,
                      covered_size(window, axis, DIV_UP(size, window->stride[axis])) - size);
    }
}

static Params window_params(const Operator *op, const Window *window)
{
    Params params = operator_defaults(op);
    params.window.kernel = (Size2){window->kernel[0], window->kernel[1]};
    params.window.stride = (Size2){window->stride[0], window->stride[1]};
    params.window.dilation = (Size2){window->dilation[0], window->dilation[1]};
    params.window.pad = (Padding){PAD_EXPLICIT, window->before[0], window->after[0],
                                  window->before[1], window->after[1]};
    return params;
}

static bool read_convolution(OnnxLayer *layer, Value *ret_weights, Window *ret_window,
                             int32_t *ret_groups)
{
    Importer *importer = layer->importer;
    if (layer->inputs[1].shape.rank != layer->inputs[0].shape.rank)
        return fail(importer->error, ERROR_INVALID, "weights %s do not fit an input %s",
                    shape_text(&layer->inputs[1].shape).text,
                    shape_text(&layer->inputs[0].shape).text);
    return onnx_to_image(importer, &layer->inputs[1], ret_weights) &&
           read_window(layer, ret_weights, ret_window) &&
           importer_window(importer, "group", onnx_integer(layer, "group", 1), 1, ret_groups);
}

static bool emit_convolution(OnnxLayer *layer, const Operator *op, Params *params,
                             const Window *window, Value *weights)
{
    params->keeps_sums = layer->keeps_sums;
    params->bias = onnx_input(layer, 2) != NULL;
    weights->role = ROLE_WEIGHTS;
    if (params->bias)
        layer->inputs[2].role = ROLE_BIAS;
    const Value *inputs[] = {&window->image, weights, onnx_input(layer, 2)};
    return importer_emit(layer->importer, op, params, inputs, 3, layer->outputs) &&
           onnx_from_image(layer->importer, layer->outputs, window->spatial_rank + 2,
                           layer->outputs);
}

static bool convert_conv(OnnxLayer *layer)
{
    Value weights;
    Window window;
    int32_t groups;
    if (!read_convolution(layer, &weights, &window, &groups))
        return false;
    pad_forward(&window);
    int32_t filters = weights.shape.dims[0];
    bool depthwise = groups > 1 && groups == window.image.shape.dims[AXIS_C] &&
                     weights.shape.dims[AXIS_C] == 1 && filters % groups == 0;
    const Operator *op = depthwise ? &op_depthwise_conv2d : &op_conv2d;
    Params params = window_params(op, &window);
    if (depthwise) {
        params.conv.multiplier = filters / groups;
        weights = value_transposed(&weights, &(AxisList){4, {3, 1, 2, 0}});
    } else {
        params.conv.filters = filters;
        params.conv.groups = groups;
    }
    return emit_convolution(layer, op, &params, &window, &weights);
}

static bool size_transposed(OnnxLayer *layer, Window *window, Size2 *ret)
{
    int32_t extra[2] = {0}, stated[2] = {0};
    if (!read_sizes(layer, window, "output_padding", 0, extra, NULL) ||
        !read_sizes(layer, window, "output_shape", 1, stated, NULL))
        return false;
    int64_t sizes[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t steps = window->image.shape.dims[AXIS_H + axis];
        int64_t full = covered_size(window, axis, steps) + extra[axis];
        sizes[axis] = full - window->before[axis] - window->after[axis];
        if (stated[axis] > 0 || pads_to_same(window)) {
            sizes[axis] = stated[axis] > 0 ? stated[axis] : steps * window->stride[axis];
            share_padding(window, axis, full - sizes[axis]);
        }
        window->after[axis] = 0; /* the size says where the output ends */
    }
    Shape shape;
    if (!importer_shape(layer->importer, sizes, 2, &shape) ||
        !shape_check(&shape, layer->importer->error))
        return false;
    *ret = (Size2){shape.dims[0], shape.dims[1]};
    return true;
}

static bool convert_conv_transpose(OnnxLayer *layer)
{
    Value weights;
    Window window;
    int32_t groups;
    Size2 size;
    if (!read_convolution(layer, &weights, &window, &groups) ||
        !size_transposed(layer, &window, &size))
        return false;
    /* From [channels, kh, kw, filters/groups] to [filters, kh, kw, channels/groups]. */
    const int32_t *dims = weights.shape.dims;
    int64_t channels = dims[0] / groups, filters = dims[AXIS_C], h = dims[AXIS_H], w = dims[AXIS_W];
    if (!lower_shuffle(layer->importer, &weights, (int64_t[]){groups, channels, h, w, filters},
                       &(AxisList){5, {0, 4, 2, 3, 1}},
                       (int64_t[]){groups * filters, h, w, channels}, 4, &weights))
        return false;
    Params params = window_params(&op_transpose_conv2d, &window);
    params.conv.filters = weights.shape.dims[0];
    params.conv.groups = groups;
    params.conv.size = size;
    return emit_convolution(layer, &op_transpose_conv2d, &params, &window, &weights);
}

/* A transposed convolution whose kernels each put one row of a channel's blocks in its place. */
static bool convert_columns_to_image(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    Window window = {.spatial_rank = 2, .stride = {1, 1}, .dilation = {1, 1}};
    int64_t sizes[2], block[2], blocks[2];
    int32_t size[2];
    if (shape_elements(&layer->inputs[1].shape) != 2 || x.shape.rank != 3)
        return fail(f.importer->error, ERROR_UNSUPPORTED, "its image does not have 2 axes");
    if (!lower_exact_integers(f.importer, &layer->inputs[1], "image_shape", 2, sizes) ||
        !lower_exact_integers(f.importer, &layer->inputs[2], "block_shape", 2, block) ||
        !read_steps(layer, &window))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        if (!importer_window(f.importer, "image_shape", sizes[axis], 1, &size[axis]) ||
            !importer_window(f.importer, "block_shape", block[axis], 1, &window.kernel[axis]))
            return false;
        int64_t room =
            sizes[axis] + window.before[axis] + window.after[axis] - covered_size(&window, axis, 1);
        blocks[axis] = room < 0 ? 0 : room / window.stride[axis] + 1;
        window.after[axis] = 0;
    }
    int32_t area = window.kernel[0] * window.kernel[1], channels = x.shape.dims[1] / area;
    Shape planes, kernels;
    if (!importer_shape(f.importer,
                        (int64_t[]){x.shape.dims[0], x.shape.dims[1], blocks[0], blocks[1]}, 4,
                        &planes) ||
        !importer_shape(f.importer, (int64_t[]){channels, block[0], block[1], area}, 4, &kernels))
        return false;
    Value ones = binary(&f, &op_equal, counting(&f, area, 1), counting(&f, area, 0));
    ones = reshaped(&f, cast_to(&f, ones, x.dtype),
                    (Shape){3, {window.kernel[0], window.kernel[1], area}});
    Value weights = STEP(&f, lower_broadcast, &ones, &kernels);
    x = reshaped(&f, x, planes);
    window.image = STEP(&f, onnx_to_image, &x);
    Params params = window_params(&op_transpose_conv2d, &window);
    params.conv.filters = params.conv.groups = channels;
    params.conv.size = (Size2){size[0], size[1]};
    layer->input_count = 1; /* there is no bias */
    return !f.failed && emit_convolution(layer, &op_transpose_conv2d, &params, &window, &weights);
}

static bool emit_pool(OnnxLayer *layer, const Params *params, const Value *image)
{
    return importer_emit_one(layer->importer, layer->rule->op, params, image, layer->outputs) &&
           onnx_from_image(layer->importer, layer->outputs, layer->inputs[0].shape.rank,
                           layer->outputs);
}

static bool convert_pool(OnnxLayer *layer)
{
    Window window;
    if (!read_window(layer, NULL, &window))
        return false;
    pad_forward(&window);
    Params params = window_params(layer->rule->op, &window);
    params.window.ceil = onnx_integer(layer, "ceil_mode", 0) && !pads_to_same(&window);
    if (layer->rule->op == &op_max_pool2d) {
        onnx_integer(layer, "storage_order", 0); /* only of the second output */
    } else {
        params.pool.count_pad = onnx_integer(layer, "count_include_pad", 0);
        if (params.window.dilation.h != 1 || params.window.dilation.w != 1)
            return fail(layer->importer->error, ERROR_UNSUPPORTED, "dilations are not 1");
    }
    return emit_pool(layer, &params, &window.image);
}

static bool convert_global_pool(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    if (x->shape.rank != 4) {
        unsigned spatial_axes = ((1U << x->shape.rank) - 1) & ~3U;
        return lower_reduce(layer->importer,
                            layer->rule->op == &op_avg_pool2d ? &op_mean : &op_reduce_max, x,
                            spatial_axes, true, layer->outputs);
    }
    Value image;
    if (!onnx_to_image(layer->importer, x, &image))
        return false;
    Params params = operator_defaults(layer->rule->op);
    params.window.kernel = (Size2){image.shape.dims[AXIS_H], image.shape.dims[AXIS_W]};
    params.window.stride = (Size2){1, 1};
    return emit_pool(layer, &params, &image);
}

const OnnxRule ONNX_WINDOW_RULES[] = {
    {"Conv", convert_conv, 2, 3, RULE_FLOATS},
    {"ConvTranspose", convert_conv_transpose, 2, 3, RULE_FLOATS},
    {"Col2Im", convert_columns_to_image, 3, 3, RULE_FLOATS},
    {"AveragePool", convert_pool, 1, 1, RULE_FLOATS, &op_avg_pool2d},
    {"MaxPool", convert_pool, 1, 1, 0, &op_max_pool2d},
    {"GlobalAveragePool", convert_global_pool, 1, 1, RULE_FLOATS, &op_avg_pool2d},
    {"GlobalMaxPool", convert_global_pool, 1, 1, RULE_FLOATS, &op_max_pool2d},
    {0},
};
