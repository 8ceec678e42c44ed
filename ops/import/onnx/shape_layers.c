/* ONNX's layers that move elements without computing. */
#include "ops/import/onnx/reader.h"

static bool convert_identity(OnnxLayer *layer)
{
    layer->outputs[0] = layer->inputs[0];
    return true;
}

static bool convert_dropout(OnnxLayer *layer)
{
    const Value *training = onnx_input(layer, 2);
    if (training && (!value_is_number(training) || value_integer(training, 0) != 0))
        return fail(layer->importer->error, ERROR_UNSUPPORTED,
                    "training_mode is not a constant false");
    /* Only training uses these. */
    onnx_real(layer, "ratio", 0);
    onnx_integer(layer, "seed", 0);
    const Value *x = &layer->inputs[0];
    return convert_identity(layer) &&
           constant_filled(layer->importer, layer->opset < 10 ? x->dtype : DTYPE_BOOL, &x->shape, 1,
                           &layer->outputs[1]);
}

static bool convert_reshape(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t dims[MAX_RANK];
    int rank;
    if (!lower_integers(layer->importer, &layer->inputs[1], "shape", MAX_RANK, dims, &rank))
        return false;
    bool zero_copies = !onnx_integer(layer, "allowzero", 0);
    for (int axis = 0; axis < MIN(rank, x->shape.rank); axis++)
        if (dims[axis] == 0 && zero_copies)
            dims[axis] = x->shape.dims[axis];
    return lower_reshape_to(layer->importer, x, dims, rank, layer->outputs);
}

static bool convert_flatten(OnnxLayer *layer)
{
    const Shape *shape = &layer->inputs[0].shape;
    int64_t stated = onnx_integer(layer, "axis", 1);
    int axis = shape->rank;
    if (stated != shape->rank && !importer_axis(layer->importer, stated, shape->rank, &axis))
        return false;
    Shape flat = {
        2, {(int32_t)shape_span(shape, 0, axis), (int32_t)shape_span(shape, axis, shape->rank)}};
    return lower_reshape(layer->importer, &layer->inputs[0], &flat, layer->outputs);
}

static bool convert_squeeze(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    OnnxList axes;
    unsigned set;
    return onnx_list(layer, "axes", 1, &axes) &&
           lower_axis_set(layer->importer, axes.values, axes.count, x->shape.rank, &set) &&
           lower_squeeze(layer->importer, x, axes.count > 0 ? set : unit_axes(&x->shape),
                         layer->outputs);
}

static bool convert_unsqueeze(OnnxLayer *layer)
{
    OnnxList axes;
    return onnx_list(layer, "axes", 1, &axes) &&
           lower_unsqueeze(layer->importer, &layer->inputs[0], axes.values, axes.count,
                           layer->outputs);
}

static bool convert_transpose(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    OnnxList order;
    if (!onnx_list(layer, "perm", -1, &order))
        return false;
    for (; !order.given && order.count < x->shape.rank; order.count++)
        order.values[order.count] = x->shape.rank - 1 - order.count;
    return lower_transpose(layer->importer, x, order.values, order.count, layer->outputs);
}

static bool convert_concat(OnnxLayer *layer)
{
    return lower_concat(layer->importer, layer->inputs, layer->input_count,
                        onnx_integer(layer, "axis", 1), layer->outputs);
}

static bool convert_split(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int axis, count = layer->output_count;
    OnnxList sizes;
    if (!importer_axis(layer->importer, onnx_integer(layer, "axis", 0), x->shape.rank, &axis) ||
        !onnx_require(layer, "num_outputs", count) || !onnx_list(layer, "split", 1, &sizes))
        return false;
    if (sizes.count > 0 && sizes.count != count)
        return fail(layer->importer->error, ERROR_INVALID, "it has %d sizes for %d outputs",
                    sizes.count, count);
    int64_t size = x->shape.dims[axis], part = DIV_UP(size, count);
    for (int i = sizes.count; i < count; i++)
        sizes.values[i] = CLAMP(size - i * part, 0, part);
    return lower_split(layer->importer, x, axis, sizes.values, count, layer->outputs);
}

static bool convert_slice(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    OnnxList starts, ends, axes, steps;
    if (!onnx_list(layer, "starts", 1, &starts) || !onnx_list(layer, "ends", 2, &ends) ||
        !onnx_list(layer, "axes", 3, &axes) || !onnx_list(layer, "steps", 4, &steps))
        return false;
    int count = starts.count;
    if (ends.count != count || (axes.given && axes.count != count) ||
        (steps.given && steps.count != count))
        return fail(importer->error, ERROR_INVALID,
                    "starts, ends, axes and steps differ in length");

    AxisRange ranges[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        ranges[axis] = (AxisRange){0, 1, x->shape.dims[axis]};
    for (int i = 0, axis; i < count; i++) {
        int64_t step = steps.given ? steps.values[i] : 1;
        if (step == 0)
            return fail(importer->error, ERROR_INVALID, "a step is 0");
        if (!importer_axis(importer, axes.given ? axes.values[i] : i, x->shape.rank, &axis))
            return false;
        /* Unlike in Python, a start before the first element means the first, in any direction. */
        int32_t size = x->shape.dims[axis];
        ranges[axis] = axis_range(size, MAX(starts.values[i], -size), ends.values[i], step);
    }
    return lower_slice(importer, x, ranges, layer->outputs);
}

static bool read_fill(OnnxLayer *layer, Params *params)
{
    static const Choice MODES[] = {{"constant", FILL_CONSTANT},
                                   {"reflect", FILL_REFLECT},
                                   {"edge", FILL_EDGE},
                                   {"wrap", FILL_WRAP},
                                   {0}};
    int mode;
    if (!onnx_choice(layer, "mode", MODES, &mode))
        return false;
    params->pad.fill = (Fill)mode;

    const Value *fill = onnx_input(layer, 2);
    if (fill && !lower_require_constant(layer->importer, fill, "constant_value"))
        return false;
    double exact = fill && shape_elements(&fill->shape) > 0 ? value_real(fill, 0)
                                                            : onnx_real(layer, "value", 0);
    params->pad.fill_value = (float)exact;
    DType dtype = layer->inputs[0].dtype;
    if (!dtype_is_float(dtype) && params->pad.fill_value != exact)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it fills %s with %g",
                    dtype_name(dtype), exact);
    return true;
}

static bool convert_pad(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    Params params = operator_defaults(&op_pad);
    OnnxList pads, axes;
    if (!read_fill(layer, &params) || !onnx_list(layer, "pads", 1, &pads) ||
        !onnx_list(layer, "axes", 3, &axes))
        return false;
    int count = axes.given ? axes.count : x->shape.rank;
    if (pads.count != 2 * count)
        return fail(importer->error, ERROR_INVALID, "pads has %d numbers for %d axes", pads.count,
                    count);
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int i = 0, axis; i < count; i++) {
        if (!importer_axis(importer, axes.given ? axes.values[i] : i, x->shape.rank, &axis))
            return false;
        before[axis] = pads.values[i];
        after[axis] = pads.values[count + i];
    }
    return lower_pad(importer, x, before, after, &params, layer->outputs);
}

static bool convert_tile(OnnxLayer *layer)
{
    return lower_tile(layer->importer, &layer->inputs[0], &layer->inputs[1], layer->outputs);
}

static const Choice BLOCK_ORDERS[] = {{"DCR", false}, {"CRD", true}, {NULL}};

static bool convert_depth_to_space(OnnxLayer *layer)
{
    Value *y = layer->outputs;
    int channels_first;
    return onnx_choice(layer, "mode", BLOCK_ORDERS, &channels_first) &&
           onnx_to_image(layer->importer, &layer->inputs[0], y) &&
           lower_depth_to_space(layer->importer, y, onnx_integer(layer, "blocksize", 0),
                                channels_first, y) &&
           onnx_from_image(layer->importer, y, 4, y);
}

static bool convert_space_to_depth(OnnxLayer *layer)
{
    Value *y = layer->outputs;
    int64_t block = onnx_integer(layer, "blocksize", 0);
    int channels_first;
    if (!onnx_choice(layer, "mode", BLOCK_ORDERS, &channels_first) ||
        !onnx_to_image(layer->importer, &layer->inputs[0], y) ||
        !lower_space_to_depth(layer->importer, y, block, y))
        return false;
    const int32_t *dims = y->shape.dims;
    int64_t n = dims[0], h = dims[1], w = dims[2], c = dims[3];
    return (!channels_first ||
            lower_shuffle(layer->importer, y,
                          (int64_t[]){n, h, w, block * block, c / block / block},
                          &(AxisList){5, {0, 1, 2, 4, 3}}, (int64_t[]){n, h, w, c}, 4, y)) &&
           onnx_from_image(layer->importer, y, 4, y);
}

const OnnxRule ONNX_SHAPE_RULES[] = {
    {"Identity", convert_identity, 1, 1, RULE_FIRST_PACKED},
    {"Dropout", convert_dropout, 1, 3, RULE_FROM_FIRST_OPSET | RULE_SEVERAL_OUTPUTS},
    {"Reshape", convert_reshape, 2, 2},
    {"Flatten", convert_flatten, 1, 1},
    {"Squeeze", convert_squeeze, 1, 2},
    {"Unsqueeze", convert_unsqueeze, 1, 2},
    {"Transpose", convert_transpose, 1, 1, RULE_FIRST_PACKED},
    {"Concat", convert_concat, 1, ANY_NUMBER},
    {"Split", convert_split, 1, 2, RULE_SEVERAL_OUTPUTS},
    {"Slice", convert_slice, 1, 5},
    {"Pad", convert_pad, 1, 4},
    {"Tile", convert_tile, 2, 2},
    {"DepthToSpace", convert_depth_to_space, 1, 1},
    {"SpaceToDepth", convert_space_to_depth, 1, 1},
    {0},
};
