/* ONNX's layers that pick or place elements by their indices. */
#include "ops/import/onnx/reader.h"

static bool convert_gather(OnnxLayer *layer)
{
    return lower_gather(layer->importer, &layer->inputs[0], &layer->inputs[1],
                        onnx_integer(layer, "axis", 0), layer->outputs);
}

static bool convert_gather_elements(OnnxLayer *layer)
{
    return lower_gather_elements(layer->importer, &layer->inputs[0], &layer->inputs[1],
                                 onnx_integer(layer, "axis", 0), layer->outputs);
}

static bool convert_gather_nd(OnnxLayer *layer)
{
    return lower_gather_nd(layer->importer, &layer->inputs[0], &layer->inputs[1],
                           onnx_integer(layer, "batch_dims", 0), layer->outputs);
}

static bool scatter(OnnxLayer *layer, Value x, Value indices, Value updates, int64_t axis)
{
    static const Choice REDUCTIONS[] = {{"none", 0}, {"add", 1},  {"mul", 2}, {"max", 3},
                                        {"min", 4},  {"mean", 5}, {NULL}};
    static const Operator *const MERGES[] = {NULL,           &op_reduce_sum, &op_reduce_prod,
                                             &op_reduce_max, &op_reduce_min, &op_mean};
    int reduction;
    return onnx_choice(layer, "reduction", REDUCTIONS, &reduction) &&
           lower_scatter(layer->importer, &x, &indices, &updates, axis, MERGES[reduction],
                         layer->outputs);
}

static bool convert_scatter_nd(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0],
          places = STEP(&f, lower_flat_indices, &x.shape, &layer->inputs[1], 0);
    if (f.failed)
        return false;
    int indexed = last_dimension(&layer->inputs[1].shape);
    int32_t count = (int32_t)shape_elements(&places.shape);
    int32_t row = (int32_t)shape_span(&x.shape, indexed, x.shape.rank);
    Value rows = reshaped(&f, x, (Shape){2, {(int32_t)shape_span(&x.shape, 0, indexed), row}});
    Value updates = reshaped(&f, layer->inputs[2], (Shape){2, {count, row}});
    places = reshaped(&f, places, (Shape){1, {count}});
    return !f.failed && scatter(layer, rows, places, updates, 0) &&
           lower_reshape(layer->importer, layer->outputs, &x.shape, layer->outputs);
}

static bool convert_scatter_elements(OnnxLayer *layer)
{
    const Value *inputs = layer->inputs;
    return scatter(layer, inputs[0], inputs[1], inputs[2], onnx_integer(layer, "axis", 0));
}

/* A list that runs along one of so many axes. */
static Value along_axis(Formula *f, Value list, int axis, int rank)
{
    Shape shape = {rank - axis, {(int32_t)shape_elements(&list.shape), 1, 1, 1, 1, 1}};
    return reshaped(f, cast_to(f, list, DTYPE_I64), shape);
}

/* As GatherElements, with indices that broadcast to a shape. */
static Value taken(Formula *f, Value x, Value indices, const Shape *shape, int axis)
{
    indices = STEP(f, lower_broadcast, &indices, shape);
    return STEP(f, lower_gather_elements, &x, &indices, axis);
}

Value onnx_updated_cache(Formula *f, Value cache, Value update, Value starts, int axis, bool wraps)
{
    int rank = cache.shape.rank;
    int32_t length = cache.shape.dims[axis];
    Value place =
        binary(f, &op_sub, counting(f, length, rank - 1 - axis), along_axis(f, starts, 0, rank));
    place = wraps ? with_number(f, &op_mod, place, length) : place;
    Value is_new = binary(f, &op_and, with_number(f, &op_greater_equal, place, 0),
                          with_number(f, &op_less, place, update.shape.dims[axis]));
    return choose(f, is_new, taken(f, update, place, &cache.shape, axis), cache);
}

static bool convert_tensor_scatter(OnnxLayer *layer)
{
    static const Choice MODES[] = {{"linear", false}, {"circular", true}, {NULL}};
    Formula f = {layer->importer};
    Value cache = layer->inputs[0];
    Value starts = onnx_input(layer, 2) ? layer->inputs[2] : number(&f, DTYPE_I64, 0);
    int wraps, axis;
    return onnx_choice(layer, "mode", MODES, &wraps) &&
           importer_axis(f.importer, onnx_integer(layer, "axis", -2), cache.shape.rank, &axis) &&
           formula_end(&f, onnx_updated_cache(&f, cache, layer->inputs[1], starts, axis, wraps),
                       layer->outputs);
}

Value onnx_reversed_sequences(Formula *f, Value x, Value lengths)
{
    if (f->failed)
        return x;
    Value step = counting(f, x.shape.dims[0], x.shape.rank - 1);
    Value last = with_number(f, &op_sub, along_axis(f, lengths, 1, x.shape.rank), 1);
    Value source =
        choose(f, binary(f, &op_less_equal, step, last), binary(f, &op_sub, last, step), step);
    return taken(f, x, source, &x.shape, 0);
}

static bool convert_reverse_sequence(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    bool batch_first = onnx_integer(layer, "time_axis", 0) == 1;
    if (!onnx_require(layer, "batch_axis", !batch_first) ||
        !importer_axis(f.importer, 1, x.shape.rank, &(int){0}))
        return false;
    AxisList order = {x.shape.rank, {batch_first, !batch_first, 2, 3, 4, 5}};
    Value y = onnx_reversed_sequences(&f, permuted(&f, x, order), layer->inputs[1]);
    return formula_end(&f, permuted(&f, y, order), layer->outputs);
}

/* The row-major places of a constant's elements that are not zero. */
static bool find_nonzero(Importer *importer, const Value *x, Value *ret)
{
    int32_t count = 0, elements = (int32_t)shape_elements(&x->shape);
    void *data;
    if (!lower_require_constant(importer, x, "condition") ||
        !importer_constant(importer, DTYPE_I64, &(Shape){1, {elements}}, ret, &data))
        return false;
    for (int32_t i = 0; i < elements; i++)
        if (value_real(x, i) != 0)
            ((int64_t *)data)[count++] = i;
    *ret = value_of_data(importer->layer, DTYPE_I64, &(Shape){1, {count}}, data);
    return true;
}

static bool convert_nonzero(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    const Shape *shape = &layer->inputs[0].shape;
    int32_t strides[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        strides[axis] = (int32_t)shape_span(shape, axis + 1, shape->rank);
    Value places = STEP(&f, find_nonzero, &layer->inputs[0]);
    Value steps = unsqueezed(&f, STEP(&f, constant_of_dims, DTYPE_I64, strides, shape->rank), 1);
    Value sizes =
        unsqueezed(&f, STEP(&f, constant_of_dims, DTYPE_I64, shape->dims, shape->rank), 1);
    return formula_end(&f, binary(&f, &op_mod, binary(&f, &op_div, places, steps), sizes),
                       layer->outputs);
}

static bool convert_compress(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0], places = STEP(&f, find_nonzero, &layer->inputs[1]);
    if (!ONNX_ATTRIBUTE(layer, "axis", INT))
        x = reshaped(&f, x, (Shape){1, {(int32_t)shape_elements(&x.shape)}});
    return formula_end(&f, STEP(&f, lower_gather, &x, &places, onnx_integer(layer, "axis", 0)),
                       layer->outputs);
}

static bool convert_one_hot(OnnxLayer *layer)
{
    const Value *depth = &layer->inputs[1];
    if (!value_is_number(depth))
        return fail(layer->importer->error, ERROR_UNSUPPORTED,
                    "its depth must be a constant number");
    Formula f = {layer->importer};
    int64_t classes = value_integer(depth, 0);
    Value indices = cast_to(&f, layer->inputs[0], DTYPE_I64),
          values = reshaped(&f, layer->inputs[2], (Shape){1, {2}});
    if (layer->opset >= 11)
        indices = choose(&f, with_number(&f, &op_less, indices, 0),
                         with_number(&f, &op_add, indices, (double)classes), indices);
    Value hot = STEP(&f, lower_one_hot, &indices, classes, onnx_integer(layer, "axis", -1));
    return formula_end(&f,
                       choose(&f, hot, part_of(&f, values, 0, 1, 1), part_of(&f, values, 0, 0, 1)),
                       layer->outputs);
}

static bool convert_triangle(OnnxLayer *layer)
{
    Value x = layer->inputs[0];
    int rows;
    if (!importer_axis(layer->importer, -2, x.shape.rank, &rows))
        return false;
    Formula f = {layer->importer};
    Value above = binary(&f, &op_sub, counting(&f, x.shape.dims[rows + 1], 0),
                         counting(&f, x.shape.dims[rows], 1));
    Value diagonal = onnx_input(layer, 1) ? layer->inputs[1] : number(&f, DTYPE_I64, 0);
    Value kept = binary(&f, onnx_integer(layer, "upper", 1) ? &op_greater_equal : &op_less_equal,
                        above, diagonal);
    return formula_end(&f, choose(&f, kept, x, number(&f, x.dtype, 0)), layer->outputs);
}

const OnnxRule ONNX_INDEX_RULES[] = {
    {"Gather", convert_gather, 2, 2, RULE_FIRST_PACKED},
    {"GatherElements", convert_gather_elements, 2, 2},
    {"GatherND", convert_gather_nd, 2, 2},
    {"ScatterND", convert_scatter_nd, 3, 3},
    {"ScatterElements", convert_scatter_elements, 3, 3},
    {"Scatter", convert_scatter_elements, 3, 3},
    {"TensorScatter", convert_tensor_scatter, 2, 3},
    {"ReverseSequence", convert_reverse_sequence, 2, 2},
    {"NonZero", convert_nonzero, 1, 1},
    {"Compress", convert_compress, 2, 2},
    {"GridSample", onnx_grid_sample, 2, 2, RULE_FLOATS | RULE_IN_F32},
    {"OneHot", convert_one_hot, 3, 3},
    {"Trilu", convert_triangle, 1, 2},
    {0},
};
