/* TFLite's layers that move elements without computing. */
#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables. */
enum { ONLY_FIELD };
enum { CONCAT_AXIS, CONCAT_ACTIVATION };
enum { PACK_COUNT, PACK_AXIS };
enum { GATHER_AXIS, GATHER_BATCH_DIMS };
enum { SLICE_BEGIN, SLICE_END, SLICE_ELLIPSIS, SLICE_NEW_AXIS, SLICE_SHRINK, SLICE_OFFSET };

#define MAX_SLICE_TERMS (2 * MAX_RANK)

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
    if (rank == 1 && dims[0] == 0) /* how old converters wrote a scalar */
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

static bool convert_shape(TfliteLayer *layer)
{
    const Shape *shape = &layer->inputs[0].shape;
    DType dtype = layer->declared.dtype == DTYPE_I64 ? DTYPE_I64 : DTYPE_I32;
    return constant_of_dims(layer->importer, dtype, shape->dims, shape->rank, layer->outputs);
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

static bool read_axis(const TfliteLayer *layer, int index, const Value *x, int *ret)
{
    int64_t axis;
    return lower_exact_integers(layer->importer, &layer->inputs[index], "axis", 1, &axis) &&
           importer_axis(layer->importer, axis, x->shape.rank, ret);
}

static bool split_evenly(TfliteLayer *layer, const Value *x, int axis)
{
    int64_t sizes[MAX_LAYER_OPERANDS];
    for (int i = 0; i < layer->output_count; i++)
        sizes[i] = x->shape.dims[axis] / layer->output_count;
    return lower_split(layer->importer, x, axis, sizes, layer->output_count, layer->outputs);
}

static bool convert_split(TfliteLayer *layer)
{
    int axis;
    return read_axis(layer, 0, &layer->inputs[1], &axis) &&
           split_evenly(layer, &layer->inputs[1], axis);
}

static bool convert_split_sizes(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int axis, open_part = -1;
    int64_t sizes[MAX_LAYER_OPERANDS];
    if (!read_axis(layer, 2, x, &axis) ||
        !lower_exact_integers(layer->importer, &layer->inputs[1], "sizes", layer->output_count,
                              sizes))
        return false;
    int64_t rest = x->shape.dims[axis];
    for (int i = 0; i < layer->output_count; i++) {
        if (sizes[i] == -1)
            open_part = i;
        rest -= CLAMP(sizes[i], 0, MAX_ELEMENTS);
    }
    if (open_part >= 0)
        sizes[open_part] = rest;
    return lower_split(layer->importer, x, axis, sizes, layer->output_count, layer->outputs);
}

static bool convert_unpack(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int axis;
    if (!importer_axis(layer->importer, tflite_option(layer, PACK_AXIS, 0), x->shape.rank, &axis) ||
        !split_evenly(layer, x, axis))
        return false;
    for (int i = 0; i < layer->output_count; i++)
        if (!lower_squeeze(layer->importer, &layer->outputs[i], 1U << axis, &layer->outputs[i]))
            return false;
    return true;
}

static bool convert_gather(TfliteLayer *layer)
{
    if (tflite_option(layer, GATHER_BATCH_DIMS, 0) != 0)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "batch_dims is not 0");
    return lower_gather(layer->importer, &layer->inputs[0], &layer->inputs[1],
                        tflite_option(layer, GATHER_AXIS, 0), layer->outputs);
}

/* A slice that ends with the model's own batch takes the whole of the job's. */
static int64_t end_in_batch(const TfliteLayer *layer, int axis, int64_t begin, int64_t end)
{
    const Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    bool whole_batch = importer->own_batch > 0 && !value_is_constant(x) && axis == 0 &&
                       begin == 0 && end == importer->own_batch &&
                       x->shape.dims[0] == importer->new_batch;
    return whole_batch ? importer->new_batch : end;
}

static bool convert_slice(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t begin[MAX_RANK], count[MAX_RANK];
    if (!lower_exact_integers(layer->importer, &layer->inputs[1], "begin", x->shape.rank, begin) ||
        !lower_exact_integers(layer->importer, &layer->inputs[2], "size", x->shape.rank, count))
        return false;
    AxisRange ranges[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int32_t size = x->shape.dims[axis];
        count[axis] = end_in_batch(layer, axis, begin[axis], count[axis]);
        if (begin[axis] < 0 || begin[axis] > size || count[axis] < -1 ||
            count[axis] > size - begin[axis])
            return fail(layer->importer->error, ERROR_INVALID, "it reaches outside axis %d of %s",
                        axis, shape_text(&x->shape).text);
        ranges[axis] =
            axis_range(size, begin[axis], count[axis] < 0 ? size : begin[axis] + count[axis], 1);
    }
    return lower_slice(layer->importer, x, ranges, layer->outputs);
}

/* The terms between the brackets of a NumPy index. */
typedef struct {
    int count;
    int64_t begin[MAX_SLICE_TERMS], end[MAX_SLICE_TERMS], step[MAX_SLICE_TERMS];
} SliceTerms;

static bool term_has(const TfliteLayer *layer, int mask_field, int term)
{
    return (uint32_t)tflite_option(layer, mask_field, 0) >> term & 1;
}

static bool term_range(const TfliteLayer *layer, const SliceTerms *terms, int term, int axis,
                       AxisRange *ret)
{
    int32_t size = layer->inputs[0].shape.dims[axis];
    int64_t begin = terms->begin[term], end = terms->end[term], step = terms->step[term];
    if (step == 0)
        return fail(layer->importer->error, ERROR_INVALID, "a stride is 0");
    if (term_has(layer, SLICE_BEGIN, term))
        begin = step > 0 ? 0 : INT64_MAX;
    if (term_has(layer, SLICE_SHRINK, term)) {
        if (begin < -size || begin >= size)
            return fail(layer->importer->error, ERROR_INVALID, "an index is outside axis %d", axis);
        *ret = (AxisRange){(int32_t)(begin < 0 ? begin + size : begin), 1, 1};
        return true;
    }
    if (term_has(layer, SLICE_END, term))
        end = step > 0 ? INT64_MAX : INT64_MIN;
    *ret = axis_range(size, begin, end_in_batch(layer, axis, begin, end), step);
    return true;
}

static bool read_slice_terms(const TfliteLayer *layer, SliceTerms *ret)
{
    Importer *importer = layer->importer;
    if (tflite_byte_option(layer, SLICE_OFFSET))
        return fail(importer->error, ERROR_UNSUPPORTED, "its `offset` option is set");
    return lower_integers(importer, &layer->inputs[1], "begin", MAX_SLICE_TERMS, ret->begin,
                          &ret->count) &&
           lower_exact_integers(importer, &layer->inputs[2], "end", ret->count, ret->end) &&
           lower_exact_integers(importer, &layer->inputs[3], "strides", ret->count, ret->step);
}

static bool convert_strided_slice(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    SliceTerms terms;
    if (!read_slice_terms(layer, &terms))
        return false;
    int skipped = x->shape.rank; /* the axes that an ellipsis stands for */
    for (int term = 0; term < terms.count; term++)
        skipped -= !term_has(layer, SLICE_ELLIPSIS, term) && !term_has(layer, SLICE_NEW_AXIS, term);
    if (skipped < 0)
        return fail(layer->importer->error, ERROR_INVALID, "it slices more axes than %s has",
                    shape_text(&x->shape).text);

    AxisRange ranges[MAX_RANK];
    int64_t dims[MAX_RANK + MAX_SLICE_TERMS];
    size_t rank = 0;
    for (int term = 0, axis = 0; term <= terms.count; term++) {
        if (term == terms.count || term_has(layer, SLICE_ELLIPSIS, term)) {
            for (; skipped > 0; skipped--, axis++) {
                ranges[axis] = (AxisRange){0, 1, x->shape.dims[axis]};
                dims[rank++] = x->shape.dims[axis];
            }
        } else if (term_has(layer, SLICE_NEW_AXIS, term)) {
            dims[rank++] = 1;
        } else {
            if (!term_range(layer, &terms, term, axis, &ranges[axis]))
                return false;
            if (!term_has(layer, SLICE_SHRINK, term))
                dims[rank++] = ranges[axis].count;
            axis++;
        }
    }
    Shape shape;
    return importer_shape(layer->importer, dims, rank, &shape) &&
           lower_slice(layer->importer, x, ranges, layer->outputs) &&
           lower_reshape(layer->importer, layer->outputs, &shape, layer->outputs);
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

static bool convert_pad(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    const Value *fill = tflite_input(layer, 2);
    if (fill) {
        if (!lower_require_constant(layer->importer, fill, "fill value"))
            return false;
        if (shape_elements(&fill->shape) != 1)
            return fail(layer->importer->error, ERROR_INVALID, "its fill value is not one number");
        params.pad.fill_value = (float)value_real(fill, 0);
        if (dtype_is_quantized(fill->dtype))
            params.pad.fill_value =
                (params.pad.fill_value - (float)fill->quant.zero_point) * fill->quant.scale;
    }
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

static bool read_block(const TfliteLayer *layer, Size2 *ret)
{
    Importer *importer = layer->importer;
    int64_t block[2];
    if (layer->inputs[0].shape.rank != 4)
        return fail(importer->error, ERROR_UNSUPPORTED, "its input does not have 4 axes");
    return lower_exact_integers(importer, &layer->inputs[1], "block shape", 2, block) &&
           importer_window(importer, "the block size", block[0], 1, &ret->h) &&
           importer_window(importer, "the block size", block[1], 1, &ret->w);
}

static bool convert_space_to_batch(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    Size2 block;
    Value padded;
    if (!read_block(layer, &block) || !pad_by_pairs(layer->importer, &layer->inputs[0],
                                                    &layer->inputs[2], 1, 2, 1, &params, &padded))
        return false;
    const int32_t *dims = padded.shape.dims;
    int64_t n = dims[0], h = dims[1] / block.h, w = dims[2] / block.w, c = dims[3];
    return lower_shuffle(layer->importer, &padded, (int64_t[]){n, h, block.h, w, block.w, c},
                         &(AxisList){6, {2, 4, 0, 1, 3, 5}},
                         (int64_t[]){n * block.h * block.w, h, w, c}, 4, layer->outputs);
}

static bool convert_batch_to_space(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_pad);
    Size2 block;
    if (!read_block(layer, &block))
        return false;
    const int32_t *dims = layer->inputs[0].shape.dims;
    int64_t n = dims[0] / (block.h * block.w), h = dims[1], w = dims[2], c = dims[3];
    Value whole;
    return lower_shuffle(layer->importer, &layer->inputs[0],
                         (int64_t[]){block.h, block.w, n, h, w, c},
                         &(AxisList){6, {2, 3, 0, 4, 1, 5}},
                         (int64_t[]){n, h * block.h, w * block.w, c}, 4, &whole) &&
           pad_by_pairs(layer->importer, &whole, &layer->inputs[2], 1, 2, -1, &params,
                        layer->outputs);
}

const TfliteRule TFLITE_SHAPE_RULES[] = {
    {"RESHAPE", convert_reshape, 1, 2, 17},
    {"SQUEEZE", convert_squeeze, 1, 1, 30},
    {"EXPAND_DIMS", convert_expand_dims, 2, 2},
    {"TRANSPOSE", convert_transpose, 2, 2},
    {"SHAPE", convert_shape, 1, 1},
    {"CONCATENATION", convert_concatenation, 1, ANY_NUMBER, 10},
    {"PACK", convert_pack, 1, ANY_NUMBER, 59},
    {"SPLIT", convert_split, 2, 2, .several_outputs = true},
    {"SPLIT_V", convert_split_sizes, 3, 3, .several_outputs = true},
    {"UNPACK", convert_unpack, 1, 1, 64, .several_outputs = true},
    {"GATHER", convert_gather, 2, 2, 23},
    {"SLICE", convert_slice, 3, 3},
    {"STRIDED_SLICE", convert_strided_slice, 4, 4, 32},
    {"PAD", convert_pad, 2, 2},
    {"PADV2", convert_pad, 2, 3},
    {"MIRROR_PAD", convert_mirror_pad, 2, 2, 77},
    {"TILE", convert_tile, 2, 2},
    {"DEPTH_TO_SPACE", convert_depth_to_space, 1, 1, 94},
    {"SPACE_TO_DEPTH", convert_space_to_depth, 1, 1, 19},
    {"SPACE_TO_BATCH_ND", convert_space_to_batch, 3, 3},
    {"BATCH_TO_SPACE_ND", convert_batch_to_space, 3, 3},
    {0},
};
