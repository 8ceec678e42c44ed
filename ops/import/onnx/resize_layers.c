/* ONNX's Resize, and Upsample before it. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/resampling.h"

static const Value *nonempty_input(const OnnxLayer *layer, int index)
{
    const Value *input = onnx_input(layer, index);
    return input && shape_elements(&input->shape) > 0 ? input : NULL;
}

/* Before opset 11 there is one way to sample, and no region of interest. */
static bool is_old_form(const OnnxLayer *layer)
{
    return layer->opset < 11 || strcmp(layer->rule->name, "Upsample") == 0;
}

static bool set_zoom(const OnnxLayer *layer, int axis, float zoom, Resampling *target)
{
    int32_t size = layer->inputs[0].shape.dims[axis];
    float exact = zoom * (float)size;
    if (!(exact >= 1 && exact <= (float)MAX_ELEMENTS))
        return fail(layer->importer->error, ERROR_INVALID, "an axis of %d cannot be scaled by %g",
                    size, zoom);
    target->sizes[axis] = zoom == 1 ? size : (int64_t)exact;
    target->zooms[axis] = exact == floorf(exact) ? 0 : zoom;
    return true;
}

static bool keep_aspect_ratio(OnnxLayer *layer, unsigned axes, Resampling *how)
{
    static const Choice POLICIES[] = {
        {"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}, {NULL}};
    const int32_t *dims = layer->inputs[0].shape.dims;
    int policy;
    if (!onnx_choice(layer, "keep_aspect_ratio_policy", POLICIES, &policy))
        return false;
    double zoom = NAN;
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (axes >> axis & 1)
            zoom = (policy < 0 ? fmin : fmax)(zoom, (double)how->sizes[axis] / dims[axis]);
    for (int axis = 0; axis < MAX_RANK && policy != 0; axis++) {
        if (!(axes >> axis & 1))
            continue;
        how->sizes[axis] = llround(CLAMP(zoom * dims[axis], 0, 0x1p40));
        how->zooms[axis] = (double)how->sizes[axis] == zoom * dims[axis] ? 0 : (float)zoom;
    }
    return true;
}

static bool read_target(OnnxLayer *layer, Resampling *ret)
{
    Importer *importer = layer->importer;
    const Shape *shape = &layer->inputs[0].shape;
    const Value *scales = nonempty_input(layer, is_old_form(layer) ? 1 : 2);
    const Value *sizes = nonempty_input(layer, 3);
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(layer, "scales", FLOATS);
    if (!!scales + !!sizes + !!attribute != 1)
        return fail(importer->error, ERROR_INVALID, "it needs either scales or sizes");
    Value given =
        attribute ? value_of_data("scales", DTYPE_F32, &(Shape){1, {(int32_t)attribute->n_floats}},
                                  attribute->floats)
                  : *(scales ? scales : sizes);
    OnnxList axes;
    if (!lower_require_constant(importer, &given, sizes ? "sizes" : "scales") ||
        !onnx_list(layer, "axes", -1, &axes))
        return false;
    int count = axes.given ? axes.count : shape->rank;
    if (shape_elements(&given.shape) != count)
        return fail(importer->error, ERROR_INVALID, "it needs %d scales or sizes, not the shape %s",
                    count, shape_text(&given.shape).text);

    const Value *region = ret->grid == GRID_CROP ? nonempty_input(layer, 1) : NULL;
    if (region &&
        (!value_is_constant(region) || shape_elements(&region->shape) != 2 * (int64_t)count))
        return fail(importer->error, ERROR_UNSUPPORTED, "its roi must be %d constants", 2 * count);
    unsigned named = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        ret->sizes[axis] = shape->dims[axis];
        ret->ends[axis] = 1;
    }
    for (int i = 0, axis; i < count; i++) {
        if (!importer_axis(importer, axes.given ? axes.values[i] : i, shape->rank, &axis))
            return false;
        named |= 1U << axis;
        ret->starts[axis] = region ? (float)value_real(region, i) : 0;
        ret->ends[axis] = region ? (float)value_real(region, count + i) : 1;
        if (sizes)
            ret->sizes[axis] = value_integer(sizes, i);
        else if (!set_zoom(layer, axis, (float)value_real(&given, i), ret))
            return false;
    }
    if (sizes && importer->own_batch > 0 && ret->sizes[0] == importer->own_batch)
        ret->sizes[0] = shape->dims[0];
    return keep_aspect_ratio(layer, sizes ? named : 0, ret);
}

static bool read_method(OnnxLayer *layer, Resampling *ret)
{
    static const Choice METHODS[] = {{"nearest", METHOD_NEAREST},
                                     {"linear", METHOD_LINEAR},
                                     {"bilinear", METHOD_LINEAR},
                                     {"cubic", METHOD_CUBIC},
                                     {NULL}};
    static const Choice ROUNDINGS[] = {{"round_prefer_floor", ROUNDING_HALF_DOWN},
                                       {"round_prefer_ceil", ROUNDING_HALF_UP},
                                       {"floor", ROUNDING_FLOOR},
                                       {"ceil", ROUNDING_CEIL},
                                       {NULL}};
    static const Choice GRIDS[] = {{"half_pixel", GRID_HALF_PIXEL},
                                   {"half_pixel_symmetric", GRID_HALF_PIXEL_SYMMETRIC},
                                   {"pytorch_half_pixel", GRID_PYTORCH_HALF_PIXEL},
                                   {"tf_half_pixel_for_nn", GRID_TF_HALF_PIXEL},
                                   {"align_corners", GRID_ALIGN_CORNERS},
                                   {"asymmetric", GRID_ASYMMETRIC},
                                   {"tf_crop_and_resize", GRID_CROP},
                                   {NULL}};
    int method, rounding = ROUNDING_FLOOR, grid = GRID_ASYMMETRIC;
    if (!onnx_choice(layer, "mode", METHODS, &method) ||
        (!is_old_form(layer) &&
         !(onnx_choice(layer, "nearest_mode", ROUNDINGS, &rounding) &&
           onnx_choice(layer, "coordinate_transformation_mode", GRIDS, &grid))))
        return false;
    *ret = (Resampling){(Method)method,
                        (Grid)grid,
                        (Rounding)rounding,
                        onnx_integer(layer, "antialias", 0),
                        onnx_integer(layer, "exclude_outside", 0),
                        onnx_real(layer, "cubic_coeff_a", -0.75F),
                        onnx_real(layer, "extrapolation_value", 0)};
    return method == METHOD_NEAREST || dtype_is_float(layer->inputs[0].dtype) ||
           fail(layer->importer->error, ERROR_UNSUPPORTED, "its input is not a float tensor");
}

/* Before opset 11, the nearest pixel of a smaller image is the next one. */
static bool settle_old_rounding(const OnnxLayer *layer, Resampling *how)
{
    const Shape *input = &layer->inputs[0].shape;
    bool shrinks = false, grows = false;
    for (int axis = 0; axis < input->rank && is_old_form(layer) && how->method == METHOD_NEAREST;
         axis++) {
        shrinks |= how->sizes[axis] < input->dims[axis];
        grows |= how->sizes[axis] > input->dims[axis] || how->zooms[axis] > 1;
    }
    how->rounding = shrinks ? ROUNDING_CEIL : how->rounding;
    return !(shrinks && grows) || fail(layer->importer->error, ERROR_UNSUPPORTED,
                                       "before opset 11, it cannot both shrink and enlarge");
}

/* False unless the graph's resizing operators can do it, on the axes `width` - 1 and `width`. */
static bool as_params(const Resampling *how, const Shape *input, int width, ResizeParams *params)
{
    Size2 to = {input->rank == 4 ? (int32_t)how->sizes[width - 1] : 1, (int32_t)how->sizes[width]};
    bool fractional = how->zooms[width - 1] != 0 || how->zooms[width] != 0;
    bool to_one_pixel = (input->rank == 4 && to.h == 1 && input->dims[width - 1] > 1) ||
                        (to.w == 1 && input->dims[width] > 1);
    bool rounds_up = how->grid == GRID_TF_HALF_PIXEL && how->method == METHOD_NEAREST &&
                     how->rounding == ROUNDING_FLOOR;
    params->size = to;
    /* Corners are aligned by the whole sizes, as ONNX Runtime does. */
    params->zoom_h = how->grid == GRID_ALIGN_CORNERS ? 0 : how->zooms[width - 1];
    params->zoom_w = how->grid == GRID_ALIGN_CORNERS ? 0 : how->zooms[width];
    params->rounding = rounds_up ? ROUNDING_HALF_UP : how->rounding;
    params->sampling = how->grid == GRID_ALIGN_CORNERS ? SAMPLING_ALIGN_CORNERS
                       : how->grid == GRID_ASYMMETRIC  ? SAMPLING_ASYMMETRIC
                                                       : SAMPLING_HALF_PIXEL;
    params->cubic_a = how->cubic_a;
    params->exclude_outside = how->exclude_outside;
    return !how->antialias && how->grid != GRID_CROP &&
           (how->grid != GRID_TF_HALF_PIXEL || rounds_up) &&
           !(how->grid == GRID_PYTORCH_HALF_PIXEL && to_one_pixel) &&
           !(how->grid == GRID_HALF_PIXEL_SYMMETRIC && fractional);
}

static bool convert_resize(OnnxLayer *layer)
{
    static const Operator *const OPS[] = {&op_resize_nearest, &op_resize_bilinear,
                                          &op_resize_bicubic};
    Importer *importer = layer->importer;
    const Shape *input = &layer->inputs[0].shape;
    Value *y = layer->outputs;
    Resampling how;
    Shape result;
    int rank = input->rank;
    if (!read_method(layer, &how) || !read_target(layer, &how) ||
        !settle_old_rounding(layer, &how) ||
        !importer_shape(importer, how.sizes, (size_t)rank, &result) ||
        !shape_check(&result, importer->error) || !shape_check(input, importer->error))
        return false;

    /* Models that come from TensorFlow resize N,H,W,C as it is. */
    *y = layer->inputs[0];
    bool channels_last = rank == 4 && resamples_axis(&how, input, 1);
    Params params = operator_defaults(OPS[how.method]);
    if ((rank == 3 || rank == 4) && (dtype_is_float(y->dtype) || dtype_is_quantized(y->dtype)) &&
        !resamples_axis(&how, input, 0) && !resamples_axis(&how, input, channels_last ? 3 : 1) &&
        as_params(&how, input, channels_last ? 2 : rank - 1, &params.resize))
        return (channels_last || onnx_to_image(importer, &layer->inputs[0], y)) &&
               importer_emit_one(importer, OPS[how.method], &params, y, y) &&
               (channels_last || onnx_from_image(importer, y, rank, y));
    for (int axis = 0; axis < rank; axis++)
        if (resamples_axis(&how, input, axis) && !resample_axis(importer, &how, y, axis, y))
            return false;
    return true;
}

const OnnxRule ONNX_RESIZE_RULES[] = {
    {"Resize", convert_resize, 1, 4},
    {"Upsample", convert_resize, 1, 2, RULE_FROM_FIRST_OPSET},
    {0},
};
