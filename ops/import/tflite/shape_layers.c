/* TFLite's layers that reshape, join, pad or repeat, without computing. */
#include <float.h>
#include <math.h>

#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables. */
enum { ONLY_FIELD };
enum { CONCAT_AXIS, CONCAT_ACTIVATION };
enum { PACK_COUNT, PACK_AXIS };

static bool read_list_option(const TfliteLayer *layer, int64_t *ret_numbers, int *ret_count)
{
    FlatVector list = flat_vector(&layer->options, ONLY_FIELD, 4);
    if (list.count > MAX_RANK)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it names %u axes; the limit is %d",
                    list.count, MAX_RANK);
    for (uint32_t i = 0; i < list.count; i++)
        ret_numbers[i] = flat_integer_at(&list, i);
    *ret_count = (int)list.count;
    return true;
}

static bool convert_reshape(TfliteLayer *layer)
{
    const Value *shape = tflite_input(layer, 1);
    int64_t dims[MAX_RANK];
    int rank;
    if (shape && shape->shape.rank == 1
            ? !lower_integers(layer->importer, shape, "shape", MAX_RANK, dims, &rank)
            : !read_list_option(layer, dims, &rank))
        return false;
    /* This is how old converters wrote a scalar. */
    if (rank == 1 && dims[0] == 0 && shape_elements(&layer->inputs[0].shape) == 1)
        rank = 0;
    return lower_reshape_to(layer->importer, &layer->inputs[0], dims, rank, layer->outputs);
}

static bool convert_squeeze(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t axes[MAX_RANK];
    int count;
    unsigned set;
    return read_list_option(layer, axes, &count) &&
           lower_axis_set(layer->importer, axes, count, x->shape.rank, &set) &&
           lower_squeeze(layer->importer, x, count > 0 ? set : unit_axes(&x->shape),
                         layer->outputs);
}

static bool convert_expand_dims(TfliteLayer *layer)
{
    int64_t axis;
    return lower_exact_integers(layer->importer, &layer->inputs[1], "axis", 1, &axis) &&
           lower_unsqueeze(layer->importer, &layer->inputs[0], &axis, 1, layer->outputs);
}

static bool convert_transpose(TfliteLayer *layer)
{
    int64_t axes[MAX_RANK];
    int count;
    return lower_integers(layer->importer, &layer->inputs[1], "permutation", MAX_RANK, axes,
                          &count) &&
           lower_transpose(layer->importer, &layer->inputs[0], axes, count, layer->outputs);
}

static bool convert_concatenation(TfliteLayer *layer)
{
    if (tflite_byte_option(layer, CONCAT_ACTIVATION) != 0)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "it has a fused activation");
    return lower_concat(layer->importer, layer->inputs, layer->input_count,
                        tflite_option(layer, CONCAT_AXIS, 0), layer->outputs);
}

static bool convert_pack(TfliteLayer *layer)
{
    int64_t axis = tflite_option(layer, PACK_AXIS, 0);
    for (int i = 0; i < layer->input_count; i++)
        if (!lower_unsqueeze(layer->importer, &layer->inputs[i], &axis, 1, &layer->inputs[i]))
            return false;
    return lower_concat(layer->importer, layer->inputs, layer->input_count, axis, layer->outputs);
}

/* Pads the axes from `first` on by a list of pairs, each times `sign`. */
static bool pad_by_pairs(Importer *importer, const Value *x, const Value *amounts, int first,
                         int count, int sign, const Params *params, Value *ret)
{
    int64_t pairs[2 * MAX_RANK], before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    if (!lower_exact_integers(importer, amounts, "padding", 2 * count, pairs))
        return false;
    for (int i = 0; i < 2 * count; i++) {
        if (pairs[i] < 0)
            return fail(importer->error, ERROR_INVALID, "its padding is negative");
        (i % 2 ? after : before)[first + i / 2] = sign * pairs[i];
    }
    return lower_pad(importer, x, before, after, params, ret);
}

static bool emit_pad(TfliteLayer *layer, const Params *params)
{
    const Value *x = &layer->inputs[0];
    return pad_by_pairs(layer->importer, x, &layer->inputs[1], 0, x->shape.rank, 1, params,
                        layer->outputs);
}

/* The pad operator's fill is a float parameter. Any other is chosen where zeros were added. */
static bool fill_afterwards(TfliteLayer *layer, const Params *zeros)
{
    const Value *x = &layer->inputs[0];
    Formula f = {layer->importer, !emit_pad(layer, zeros)};
    Value inside = filled(&f, DTYPE_BOOL, x->shape, 1);
    inside = STEP(&f, pad_by_pairs, &inside, &layer->inputs[1], 0, x->shape.rank, 1, zeros);
    Value fill = tflite_plain(&f, reshaped(&f, layer->inputs[2], (Shape){0}));
    Value y = choose(&f, inside, tflite_plain(&f, layer->outputs[0]), fill);
    return formula_end(&f, cast_to(&f, y, x->dtype), layer->outputs);
}

static bool convert_pad(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    const Value *fill = tflite_input(layer, 2);
    if (!fill)
        return emit_pad(layer, &params);
    if (shape_elements(&fill->shape) != 1)
        return fail(layer->importer->error, ERROR_INVALID, "its fill value is not one number");
    if (!value_is_constant(fill) ||
        (dtype_is_integer(fill->dtype) && fabs(value_real(fill, 0)) > 1 << FLT_MANT_DIG))
        return fill_afterwards(layer, &params);
    params.pad.fill_value = (float)value_real(fill, 0);
    if (dtype_is_quantized(fill->dtype))
        params.pad.fill_value =
            (params.pad.fill_value - (float)fill->quant.zero_point) * fill->quant.scale;
    return emit_pad(layer, &params);
}

static bool convert_mirror_pad(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    params.pad.fill = tflite_byte_option(layer, ONLY_FIELD) == 0 ? FILL_REFLECT : FILL_SYMMETRIC;
    return emit_pad(layer, &params);
}

static bool convert_tile(TfliteLayer *layer)
{
    return lower_tile(layer->importer, &layer->inputs[0], &layer->inputs[1], layer->outputs);
}

static bool convert_depth_to_space(TfliteLayer *layer)
{
    return lower_depth_to_space(layer->importer, &layer->inputs[0],
                                tflite_option(layer, ONLY_FIELD, 0), false, layer->outputs);
}

static bool convert_space_to_depth(TfliteLayer *layer)
{
    return lower_space_to_depth(layer->importer, &layer->inputs[0],
                                tflite_option(layer, ONLY_FIELD, 0), layer->outputs);
}

static bool convert_broadcast(TfliteLayer *layer)
{
    Shape shape;
    return tflite_shape(layer, 1, &shape) &&
           lower_broadcast(layer->importer, &layer->inputs[0], &shape, layer->outputs);
}

/* A sequence [n,length,c] counts as an image that is one pixel wide. */
static bool read_block(const TfliteLayer *layer, Size2 *ret)
{
    Importer *importer = layer->importer;
    int rank = layer->inputs[0].shape.rank;
    int64_t block[] = {1, 1};
    if (rank != 3 && rank != 4)
        return fail(importer->error, ERROR_UNSUPPORTED, "its input does not have 3 or 4 axes");
    return lower_exact_integers(importer, &layer->inputs[1], "block shape", rank - 2, block) &&
           importer_window(importer, "the block size", block[0], 1, &ret->h) &&
           importer_window(importer, "the block size", block[1], 1, &ret->w);
}

static int64_t width_of(const Shape *shape)
{
    return shape->rank == 4 ? shape->dims[AXIS_W] : 1;
}

static bool convert_space_to_batch(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    int rank = layer->inputs[0].shape.rank;
    Size2 block;
    Value x;
    if (!read_block(layer, &block) || !pad_by_pairs(layer->importer, &layer->inputs[0],
                                                    &layer->inputs[2], 1, rank - 2, 1, &params, &x))
        return false;
    int64_t n = x.shape.dims[0], h = x.shape.dims[1] / block.h, w = width_of(&x.shape) / block.w,
            c = last_dimension(&x.shape);
    return lower_shuffle(layer->importer, &x, (int64_t[]){n, h, block.h, w, block.w, c},
                         &(AxisList){6, {2, 4, 0, 1, 3, 5}},
                         (int64_t[]){n * block.h * block.w, h, rank == 4 ? w : c, c}, rank,
                         layer->outputs);
}

static bool convert_batch_to_space(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    const Shape *shape = &layer->inputs[0].shape;
    Size2 block;
    if (!read_block(layer, &block))
        return false;
    int64_t n = shape->dims[0] / (block.h * block.w), h = shape->dims[1], w = width_of(shape),
            c = last_dimension(shape);
    Value whole;
    return lower_shuffle(layer->importer, &layer->inputs[0],
                         (int64_t[]){block.h, block.w, n, h, w, c},
                         &(AxisList){6, {2, 3, 0, 4, 1, 5}},
                         (int64_t[]){n, h * block.h, shape->rank == 4 ? w * block.w : c, c},
                         shape->rank, &whole) &&
           pad_by_pairs(layer->importer, &whole, &layer->inputs[2], 1, shape->rank - 2, -1, &params,
                        layer->outputs);
}

const TfliteRule TFLITE_SHAPE_RULES[] = {
    {"RESHAPE", convert_reshape, 1, 2, 17, .weights = WEIGHTS_FIRST},
    {"SQUEEZE", convert_squeeze, 1, 1, 30},
    {"EXPAND_DIMS", convert_expand_dims, 2, 2},
    {"TRANSPOSE", convert_transpose, 2, 2, .weights = WEIGHTS_FIRST},
    {"CONCATENATION", convert_concatenation, 1, ANY_NUMBER, 10},
    {"PACK", convert_pack, 1, ANY_NUMBER, 59},
    {"PAD", convert_pad, 2, 2},
    {"PADV2", convert_pad, 2, 3},
    {"MIRROR_PAD", convert_mirror_pad, 2, 2, 77},
    {"TILE", convert_tile, 2, 2},
    {"BROADCAST_TO", convert_broadcast, 2, 2},
    {"DEPTH_TO_SPACE", convert_depth_to_space, 1, 1, 94},
    {"SPACE_TO_DEPTH", convert_space_to_depth, 1, 1, 19},
    {"SPACE_TO_BATCH_ND", convert_space_to_batch, 3, 3},
    {"BATCH_TO_SPACE_ND", convert_batch_to_space, 3, 3},
    {0},
};
