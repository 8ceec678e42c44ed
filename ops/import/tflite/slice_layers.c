/* TFLite's layers that take evenly spaced parts of a tensor. */
#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables. */
enum { UNPACK_COUNT, UNPACK_AXIS };
enum { SLICE_BEGIN, SLICE_END, SLICE_ELLIPSIS, SLICE_NEW_AXIS, SLICE_SHRINK, SLICE_OFFSET };

#define MAX_SLICE_TERMS (2 * MAX_RANK)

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
    return tflite_axis(layer, 0, &layer->inputs[1], &axis) &&
           split_evenly(layer, &layer->inputs[1], axis);
}

static bool convert_split_sizes(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int axis, open_part = -1;
    int64_t sizes[MAX_LAYER_OPERANDS];
    if (!tflite_axis(layer, 2, x, &axis) ||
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
    if (!importer_axis(layer->importer, tflite_option(layer, UNPACK_AXIS, 0), x->shape.rank,
                       &axis) ||
        !split_evenly(layer, x, axis))
        return false;
    for (int i = 0; i < layer->output_count; i++)
        if (!lower_squeeze(layer->importer, &layer->outputs[i], 1U << axis, &layer->outputs[i]))
            return false;
    return true;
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

/* A window that starts outside its tensor is moved inside. */
static bool slice_from_computed_start(TfliteLayer *layer, const int64_t *count)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    for (int axis = 0; axis < layer->inputs[0].shape.rank; axis++) {
        int32_t size = layer->inputs[0].shape.dims[axis];
        if (!f.failed && (count[axis] < 0 || count[axis] > size))
            return fail(f.importer->error, ERROR_UNSUPPORTED,
                        "with a computed begin, its sizes must be given and fit the input");
        if (f.failed || count[axis] == size)
            continue;
        Value start = tflite_window_start(&f, layer->inputs[1], axis, size - (int32_t)count[axis]);
        Value places = binary(&f, &op_add, counting(&f, (int32_t)count[axis], 0), start);
        x = STEP(&f, lower_gather, &x, &places, axis);
    }
    return formula_end(&f, x, layer->outputs);
}

static bool convert_slice(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t begin[MAX_RANK], count[MAX_RANK];
    if (!lower_exact_integers(layer->importer, &layer->inputs[2], "size", x->shape.rank, count))
        return false;
    if (!value_is_constant(&layer->inputs[1]))
        return slice_from_computed_start(layer, count);
    if (!lower_exact_integers(layer->importer, &layer->inputs[1], "begin", x->shape.rank, begin))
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
    /* The end is then a distance from the first element. */
    if (tflite_byte_option(layer, SLICE_OFFSET))
        end = CLAMP(end, -MAX_ELEMENTS, MAX_ELEMENTS) +
              CLAMP(begin < 0 ? begin + size : begin, -(step < 0), size - (step < 0));
    if (term_has(layer, SLICE_END, term))
        end = step > 0 ? INT64_MAX : INT64_MIN;
    *ret = axis_range(size, begin, end_in_batch(layer, axis, begin, end), step);
    return true;
}

static bool read_slice_terms(const TfliteLayer *layer, SliceTerms *ret)
{
    Importer *importer = layer->importer;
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

static bool convert_reverse(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t listed[MAX_RANK];
    int count;
    unsigned axes;
    if (!lower_integers(layer->importer, &layer->inputs[1], "axes", MAX_RANK, listed, &count) ||
        !lower_axis_set(layer->importer, listed, count, x->shape.rank, &axes))
        return false;
    AxisRange ranges[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        ranges[axis] = axes >> axis & 1 ? axis_range(x->shape.dims[axis], -1, INT32_MIN, -1)
                                        : (AxisRange){0, 1, x->shape.dims[axis]};
    return lower_slice(layer->importer, x, ranges, layer->outputs);
}

const TfliteRule TFLITE_SLICE_RULES[] = {
    {"SPLIT", convert_split, 2, 2, .several_outputs = true},
    {"SPLIT_V", convert_split_sizes, 3, 3, .several_outputs = true},
    {"UNPACK", convert_unpack, 1, 1, 64, .several_outputs = true},
    {"SLICE", convert_slice, 3, 3},
    {"STRIDED_SLICE", convert_strided_slice, 4, 4, 32},
    {"REVERSE_V2", convert_reverse, 2, 2},
    {0},
};
