/* ONNX's Resize, and Upsample before it. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* What happens to each axis of the input. */
typedef struct {
    int64_t sizes[MAX_RANK];
    float zooms[MAX_RANK]; /* 0 where positions follow from the sizes */
} Target;

static bool is_text(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static const Value *nonempty_input(const OnnxLayer *layer, int index)
{
    const Value *input = onnx_input(layer, index);
    return input && shape_elements(&input->shape) > 0 ? input : NULL;
}

/* Before opset 11 there is one way to sample, and no region of interest. */
static bool is_old_form(const OnnxLayer *layer)
{
    return layer->opset < 11 || is_text(layer->rule->name, "Upsample");
}

static bool set_zoom(const OnnxLayer *layer, int axis, float zoom, Target *target)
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

static bool read_target(OnnxLayer *layer, Target *ret)
{
    Importer *importer = layer->importer;
    const Shape *shape = &layer->inputs[0].shape;
    const Value *scales = nonempty_input(layer, is_old_form(layer) ? 1 : 2);
    const Value *sizes = nonempty_input(layer, 3);
    const Onnx__AttributeProto *attribute =
        onnx_attribute(layer, "scales", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS);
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

    *ret = (Target){0};
    for (int axis = 0; axis < shape->rank; axis++)
        ret->sizes[axis] = shape->dims[axis];
    for (int i = 0, axis; i < count; i++) {
        if (!importer_axis(importer, axes.given ? axes.values[i] : i, shape->rank, &axis))
            return false;
        if (sizes)
            ret->sizes[axis] = value_integer(sizes, i);
        else if (!set_zoom(layer, axis, (float)value_real(&given, i), ret))
            return false;
    }
    if (sizes && importer->own_batch > 0 && ret->sizes[0] == importer->own_batch)
        ret->sizes[0] = shape->dims[0];
    return true;
}

static bool read_rounding(OnnxLayer *layer, Rounding *ret)
{
    static const Choice MODES[] = {{"round_prefer_floor", ROUNDING_HALF_DOWN},
                                   {"round_prefer_ceil", ROUNDING_HALF_UP},
                                   {"floor", ROUNDING_FLOOR},
                                   {"ceil", ROUNDING_CEIL}};
    const char *text = onnx_text(layer, "nearest_mode", MODES[0].name);
    for (size_t i = 0; i < COUNT_OF(MODES); i++) {
        if (is_text(text, MODES[i].name)) {
            *ret = (Rounding)MODES[i].value;
            return true;
        }
    }
    return onnx_refuse_text(layer, "nearest_mode", text);
}

static bool read_sampling(OnnxLayer *layer, bool nearest, Size2 from, Params *params)
{
    const char *name = "coordinate_transformation_mode";
    const char *mode = onnx_text(layer, name, "half_pixel");
    Size2 to = params->resize.size;
    bool whole_zoom = params->resize.zoom_h == 0 && params->resize.zoom_w == 0;
    bool to_one_pixel = (to.h == 1 && from.h > 1) || (to.w == 1 && from.w > 1);
    params->resize.sampling = SAMPLING_HALF_PIXEL;
    if (is_text(mode, "half_pixel") || (is_text(mode, "pytorch_half_pixel") && !to_one_pixel) ||
        (is_text(mode, "half_pixel_symmetric") && whole_zoom))
        return true;
    if (is_text(mode, "tf_half_pixel_for_nn") && nearest &&
        params->resize.rounding == ROUNDING_FLOOR) {
        params->resize.rounding = ROUNDING_HALF_UP;
        return true;
    }
    /* Runtimes disagree on corners where a scale gives a fractional size. */
    if (is_text(mode, "align_corners") && whole_zoom)
        params->resize.sampling = SAMPLING_ALIGN_CORNERS;
    else if (is_text(mode, "asymmetric"))
        params->resize.sampling = SAMPLING_ASYMMETRIC;
    else
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "%s is %s, from %dx%d to %dx%d",
                    name, mode, from.h, from.w, to.h, to.w);
    return true;
}

static bool read_method(OnnxLayer *layer, bool nearest, Size2 from, Params *params)
{
    if (is_old_form(layer)) {
        bool shrinks = params->resize.size.h < from.h || params->resize.size.w < from.w;
        bool grows = params->resize.size.h > from.h || params->resize.size.w > from.w ||
                     params->resize.zoom_h > 1 || params->resize.zoom_w > 1;
        if (nearest && shrinks && grows)
            return fail(layer->importer->error, ERROR_UNSUPPORTED,
                        "before opset 11, it cannot both shrink and enlarge");
        params->resize.sampling = SAMPLING_ASYMMETRIC;
        params->resize.rounding = shrinks ? ROUNDING_CEIL : ROUNDING_FLOOR;
        return true;
    }
    /* These three change only the cubic and the cropping modes, which are refused. */
    onnx_real(layer, "cubic_coeff_a", 0);
    onnx_integer(layer, "exclude_outside", 0);
    onnx_real(layer, "extrapolation_value", 0);
    const char *policy = onnx_text(layer, "keep_aspect_ratio_policy", "stretch");
    if (!is_text(policy, "stretch"))
        return onnx_refuse_text(layer, "keep_aspect_ratio_policy", policy);
    return onnx_require(layer, "antialias", 0) && read_rounding(layer, &params->resize.rounding) &&
           read_sampling(layer, nearest, from, params);
}

static bool keeps_axis(const OnnxLayer *layer, const Target *target, int axis)
{
    return target->sizes[axis] == layer->inputs[0].shape.dims[axis] && target->zooms[axis] == 0;
}

static bool convert_resize(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const char *mode = onnx_text(layer, "mode", "nearest");
    bool nearest = is_text(mode, "nearest");
    if (!nearest && !is_text(mode, "linear") && !is_text(mode, "bilinear"))
        return onnx_refuse_text(layer, "mode", mode);
    const Value *x = &layer->inputs[0];
    Value image;
    Target target;
    Shape result;
    int rank = x->shape.rank;
    if (!onnx_to_image(importer, x, &image) || !read_target(layer, &target) ||
        !importer_shape(importer, target.sizes, (size_t)rank, &result) ||
        !shape_check(&result, importer->error))
        return false;

    /* Models that come from TensorFlow resize N,H,W,C as it is. */
    bool channels_last = rank == 4 && !keeps_axis(layer, &target, 1);
    if (!keeps_axis(layer, &target, 0) || !keeps_axis(layer, &target, channels_last ? 3 : 1))
        return fail(importer->error, ERROR_UNSUPPORTED, "it resizes the batch or the channels");
    if (channels_last)
        image = *x;
    int width = channels_last ? 2 : rank - 1;
    const Operator *op = nearest ? &op_resize_nearest : &op_resize_bilinear;
    Params params = operator_defaults(op);
    params.resize.size = (Size2){rank == 4 ? result.dims[width - 1] : 1, result.dims[width]};
    params.resize.zoom_h = target.zooms[width - 1];
    params.resize.zoom_w = target.zooms[width];
    Size2 from = {image.shape.dims[AXIS_H], image.shape.dims[AXIS_W]};
    return read_method(layer, nearest, from, &params) &&
           importer_emit_one(importer, op, &params, &image, layer->outputs) &&
           (channels_last || onnx_from_image(importer, layer->outputs, rank, layer->outputs));
}

const OnnxRule ONNX_RESIZE_RULES[] = {
    {"Resize", convert_resize, 1, 4, RULE_FLOATS},
    {"Upsample", convert_resize, 1, 2, RULE_FLOATS | RULE_FROM_FIRST_OPSET},
    {0},
};
