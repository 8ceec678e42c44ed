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

static bool only_replaces(OnnxLayer *layer)
{
    static const Choice REDUCTIONS[] = {{"none"}, {NULL}};
    return onnx_choice(layer, "reduction", REDUCTIONS, &(int){0}) &&
           lower_require_constant(layer->importer, &layer->inputs[1], "indices");
}

static bool convert_scatter_nd(OnnxLayer *layer)
{
    Value places;
    return only_replaces(layer) &&
           lower_flat_indices(layer->importer, &layer->inputs[0].shape, &layer->inputs[1], 0,
                              &places) &&
           lower_scatter(layer->importer, &layer->inputs[0], &places, &layer->inputs[2],
                         layer->outputs);
}

/* An update goes where GatherElements would take it from. */
static bool convert_scatter_elements(OnnxLayer *layer)
{
    Formula f = {layer->importer, !only_replaces(layer)};
    const Value *x = &layer->inputs[0];
    Value all = reshaped(&f, counting(&f, (int32_t)shape_elements(&x->shape), 0), x->shape);
    Value places =
        STEP(&f, lower_gather_elements, &all, &layer->inputs[1], onnx_integer(layer, "axis", 0));
    return formula_end(&f, STEP(&f, lower_scatter, x, &places, &layer->inputs[2]), layer->outputs);
}

static bool convert_one_hot(OnnxLayer *layer)
{
    const Value *depth = &layer->inputs[1];
    if (!value_is_constant(depth) || shape_elements(&depth->shape) != 1)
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
    Formula f = {layer->importer, !importer_axis(layer->importer, -2, x.shape.rank, &rows)};
    if (f.failed)
        return false;
    Value above = binary(&f, &op_sub, counting(&f, x.shape.dims[rows + 1], 0),
                         counting(&f, x.shape.dims[rows], 1));
    Value diagonal = onnx_input(layer, 1) ? layer->inputs[1] : number(&f, DTYPE_I64, 0);
    Value kept = binary(&f, onnx_integer(layer, "upper", 1) ? &op_greater_equal : &op_less_equal,
                        above, diagonal);
    return formula_end(&f, choose(&f, kept, x, number(&f, x.dtype, 0)), layer->outputs);
}

const OnnxRule ONNX_INDEX_RULES[] = {
    {"Gather", convert_gather, 2, 2},
    {"GatherElements", convert_gather_elements, 2, 2},
    {"GatherND", convert_gather_nd, 2, 2},
    {"ScatterND", convert_scatter_nd, 3, 3},
    {"ScatterElements", convert_scatter_elements, 3, 3},
    {"OneHot", convert_one_hot, 3, 3},
    {"Trilu", convert_triangle, 1, 2},
    {0},
};
