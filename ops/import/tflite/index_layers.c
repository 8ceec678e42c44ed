/* TFLite's layers that pick or place elements by indices, which need not be constant. */
#include "ops/import/tflite/weights.h"

/* Field numbers of the schema's option tables. */
enum { GATHER_AXIS, GATHER_BATCH_DIMS };
enum { ONE_HOT_AXIS };

/* Each of the batches that the first axes count has indices of its own. */
static bool gather_by_batch(TfliteLayer *layer, int axis, int batch_axes)
{
    Importer *importer = layer->importer;
    const Shape *x = &layer->inputs[0].shape, *indices = &layer->inputs[1].shape;
    int64_t dims[2 * MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i < x->rank; i++) {
        if (i < batch_axes && x->dims[i] != indices->dims[i])
            return fail(importer->error, ERROR_INVALID, "indices %s do not fit the batches of %s",
                        shape_text(indices).text, shape_text(x).text);
        if (i != axis)
            dims[rank++] = x->dims[i];
        for (int j = batch_axes; i == axis && j < indices->rank; j++)
            dims[rank++] = indices->dims[j];
    }
    Shape result;
    Formula f = {importer, !importer_shape(importer, dims, rank, &result)};
    int32_t batches = (int32_t)shape_span(x, 0, batch_axes);
    Shape parts = {4,
                   {batches, (int32_t)shape_span(x, batch_axes, axis), x->dims[axis],
                    (int32_t)shape_span(x, axis + 1, x->rank)}};
    Shape lists = {3, {batches, (int32_t)shape_span(indices, batch_axes, indices->rank), 1}};
    const int64_t swap[] = {0, 2, 1, 3};
    Value rows = reshaped(&f, layer->inputs[0], parts),
          places = reshaped(&f, layer->inputs[1], lists);
    rows = STEP(&f, lower_transpose, &rows, swap, 4);
    rows = STEP(&f, lower_gather_nd, &rows, &places, 1);
    rows = STEP(&f, lower_transpose, &rows, swap, 4);
    return formula_end(&f, STEP(&f, lower_reshape, &rows, &result), layer->outputs);
}

static bool convert_gather(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0], *indices = &layer->inputs[1];
    int64_t batch_axes = tflite_option(layer, GATHER_BATCH_DIMS, 0);
    int axis;
    if (!importer_axis(importer, tflite_option(layer, GATHER_AXIS, 0), x->shape.rank, &axis))
        return false;
    batch_axes += batch_axes < 0 ? indices->shape.rank : 0;
    if (batch_axes < 0 || batch_axes > MIN(axis, indices->shape.rank))
        return fail(importer->error, ERROR_INVALID,
                    "batch_dims must be from 0 to its axis and its indices' rank");
    return batch_axes > 0 ? gather_by_batch(layer, axis, (int)batch_axes)
                          : lower_gather(importer, x, indices, axis, layer->outputs);
}

static bool convert_gather_nd(TfliteLayer *layer)
{
    return lower_gather_nd(layer->importer, &layer->inputs[0], &layer->inputs[1], 0,
                           layer->outputs);
}

/* Rows of symmetric codes become floats. TFLite reads these as signed even if they are uint8. */
static Value scaled_rows(Formula *f, TfliteTensor *table, Value ids)
{
    if (table->value.channel_scales && table->channel_axis != 0)
        FORMULA_FAIL(f, ERROR_UNSUPPORTED, "its scales are not one for each row");
    BlockWeights blocks;
    if (tflite_stays_packed(table))
        return gathered(f, tflite_packed_matrix(f, table, &blocks), ids, 0);
    f->failed = f->failed || !tflite_unpack(f->importer, table);
    Value codes = table->value, scales = tflite_scales(f, &codes, 0, codes.shape.rank);
    codes.channel_scales = NULL;
    codes.channel_count = 0;
    codes = cast_to(f, gathered(f, codes, ids, 0), DTYPE_QASYMM8_SIGNED);
    return binary(f, &op_mul, cast_to(f, codes, DTYPE_F32),
                  scales.shape.rank > 0 ? gathered(f, scales, ids, 0) : scales);
}

static bool convert_embedding(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *ids = &layer->inputs[0];
    TfliteTensor *table = layer->weights;
    const Shape *shape = &table->value.shape;
    if (ids->shape.rank != 1 || shape->rank < 2 || shape_elements(shape) == 0)
        return fail(importer->error, ERROR_INVALID, "ids %s are no list of the rows of %s",
                    shape_text(&ids->shape).text, shape_text(shape).text);
    Formula f = {importer};
    if (dtype_is_quantized(table->value.dtype) && dtype_is_float(layer->declared.dtype))
        return formula_end(&f, cast_to(&f, scaled_rows(&f, table, *ids), layer->declared.dtype),
                           layer->outputs);
    if (table->block || table->value.channel_scales)
        return fail(importer->error, ERROR_UNSUPPORTED, "rows with several scales stay 8-bit");
    return tflite_unpack(importer, table) &&
           lower_gather(importer, &table->value, ids, 0, layer->outputs);
}

static bool convert_one_hot(TfliteLayer *layer)
{
    const Value *inputs = layer->inputs;
    int64_t depth;
    Formula f = {layer->importer,
                 !lower_exact_integers(layer->importer, &inputs[1], "depth", 1, &depth)};
    Value hot = STEP(&f, lower_one_hot, inputs, depth, tflite_option(layer, ONE_HOT_AXIS, 0));
    Value on = tflite_plain(&f, reshaped(&f, inputs[2], (Shape){0})),
          off = tflite_plain(&f, reshaped(&f, inputs[3], (Shape){0}));
    return formula_end(&f, cast_to(&f, choose(&f, hot, on, off), inputs[2].dtype), layer->outputs);
}

Value tflite_window_start(Formula *f, Value starts, int axis, int32_t last)
{
    Value start = cast_to(f, part_of(f, starts, 0, axis, 1), DTYPE_I64);
    return with_number(f, &op_minimum, with_number(f, &op_maximum, start, 0), last);
}

/* The update is spread to the operand's size, one axis at a time, and chosen inside its window. */
static bool convert_update_slice(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    Value update = layer->inputs[1];
    int rank = x->shape.rank;
    bool fits =
        update.shape.rank == rank && shape_equal(&layer->inputs[2].shape, &(Shape){1, {rank}});
    for (int axis = 0; fits && axis < rank; axis++)
        fits = update.shape.dims[axis] <= x->shape.dims[axis];
    if (!fits)
        return fail(layer->importer->error, ERROR_INVALID,
                    "its update or its start does not fit %s", shape_text(&x->shape).text);
    Formula f = {layer->importer};
    if (shape_elements(&update.shape) == 0)
        return formula_end(&f, *x, layer->outputs);
    Value inside = number(&f, DTYPE_BOOL, 1);
    for (int axis = 0; axis < rank; axis++) {
        int32_t size = x->shape.dims[axis], count = layer->inputs[1].shape.dims[axis];
        if (count == size)
            continue;
        Value places = binary(&f, &op_sub, counting(&f, size, 0),
                              tflite_window_start(&f, layer->inputs[2], axis, size - count));
        Value held =
            with_number(&f, &op_minimum, with_number(&f, &op_maximum, places, 0), count - 1);
        if (count > 1)
            update = STEP(&f, lower_gather, &update, &held, axis);
        inside = binary(&f, &op_and, inside,
                        reshaped(&f, binary(&f, &op_equal, places, held),
                                 (Shape){rank - axis, {size, 1, 1, 1, 1, 1}}));
    }
    Value chosen = choose(&f, inside, tflite_plain(&f, update), tflite_plain(&f, *x));
    return formula_end(&f, cast_to(&f, chosen, x->dtype), layer->outputs);
}

/* The updates are added to zeros. */
static bool convert_scatter_nd(TfliteLayer *layer)
{
    const Value *indices = &layer->inputs[0];
    Shape shape;
    Value places;
    if (!tflite_shape(layer, 2, &shape) || !shape_check(&shape, layer->importer->error) ||
        !lower_flat_indices(layer->importer, &shape, indices, 0, &places))
        return false;
    int indexed = last_dimension(&indices->shape);
    int32_t count = (int32_t)shape_elements(&places.shape);
    Shape rows = {2,
                  {(int32_t)shape_span(&shape, 0, indexed),
                   (int32_t)shape_span(&shape, indexed, shape.rank)}};
    Formula f = {layer->importer};
    Value updates = layer->inputs[1];
    if (updates.dtype == DTYPE_BOOL || dtype_is_quantized(updates.dtype))
        updates = cast_to(&f, updates, DTYPE_I32);
    Value zeros = filled(&f, updates.dtype, rows, 0);
    updates = STEP(&f, lower_reshape_to, &updates, (int64_t[]){-1, rows.dims[1]}, 2);
    places = reshaped(&f, places, (Shape){1, {count}});
    Value sums = STEP(&f, lower_scatter, &zeros, &places, &updates, 0, &op_reduce_sum);
    return formula_end(&f, reshaped(&f, cast_to(&f, sums, layer->inputs[1].dtype), shape),
                       layer->outputs);
}

const TfliteRule TFLITE_INDEX_RULES[] = {
    {"GATHER", convert_gather, 2, 2, 23},
    {"GATHER_ND", convert_gather_nd, 2, 2},
    {"SCATTER_ND", convert_scatter_nd, 3, 3},
    {"EMBEDDING_LOOKUP", convert_embedding, 2, 2, .weights = WEIGHTS_PACKED},
    {"ONE_HOT", convert_one_hot, 4, 4, 61},
    {"DYNAMIC_UPDATE_SLICE", convert_update_slice, 3, 3},
    {0},
};
