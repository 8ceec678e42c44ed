/* ONNX's layers that make constants, choose by them, or change an element type. */
#include "ops/import/onnx/reader.h"

static bool convert_constant(OnnxLayer *layer)
{
    const char *name = layer->importer->layer;
    Value *y = layer->outputs;
    const Onnx__AttributeProto *tensor = ONNX_ATTRIBUTE(layer, "value", TENSOR);
    const Onnx__AttributeProto *real = ONNX_ATTRIBUTE(layer, "value_float", FLOAT);
    const Onnx__AttributeProto *reals = ONNX_ATTRIBUTE(layer, "value_floats", FLOATS);
    const Onnx__AttributeProto *integer = ONNX_ATTRIBUTE(layer, "value_int", INT);
    const Onnx__AttributeProto *integers = ONNX_ATTRIBUTE(layer, "value_ints", INTS);
    if (!onnx_check_attributes(layer))
        return false;
    if (layer->node->n_attribute != 1 || (tensor && !tensor->t))
        return fail(layer->importer->error, ERROR_INVALID, "it must have exactly one value");
    if (real)
        *y = value_of_data(name, DTYPE_F32, &(Shape){0}, &real->f);
    if (reals)
        *y = value_of_data(name, DTYPE_F32, &(Shape){1, {(int32_t)reals->n_floats}}, reals->floats);
    if (integer)
        *y = value_of_data(name, DTYPE_I64, &(Shape){0}, &integer->i);
    if (integers)
        *y = value_of_data(name, DTYPE_I64, &(Shape){1, {(int32_t)integers->n_ints}},
                           integers->ints);
    return !tensor || onnx_constant(layer->importer, tensor->t, y);
}

static bool convert_shape(OnnxLayer *layer)
{
    const Shape *shape = &layer->inputs[0].shape;
    layer->importer->reads_shapes = true;
    AxisRange range = axis_range(shape->rank, onnx_integer(layer, "start", 0),
                                 onnx_integer(layer, "end", shape->rank), 1);
    return constant_of_dims(layer->importer, DTYPE_I64, shape->dims + range.begin, range.count,
                            layer->outputs);
}

static bool broadcast(OnnxLayer *layer, const Value *x, const Value *target)
{
    int64_t dims[MAX_RANK];
    int rank;
    Shape shape;
    return lower_integers(layer->importer, target, "shape", MAX_RANK, dims, &rank) &&
           importer_shape(layer->importer, dims, (size_t)rank, &shape) &&
           lower_broadcast(layer->importer, x, &shape, layer->outputs);
}

static bool convert_constant_of_shape(OnnxLayer *layer)
{
    static const float ZERO = 0;
    Value fill = value_of_data(layer->importer->layer, DTYPE_F32, &(Shape){0}, &ZERO);
    const Onnx__AttributeProto *stated = ONNX_ATTRIBUTE(layer, "value", TENSOR);
    if (stated && stated->t && !onnx_constant(layer->importer, stated->t, &fill))
        return false;
    return lower_reshape(layer->importer, &fill, &(Shape){0}, &fill) &&
           broadcast(layer, &fill, &layer->inputs[0]);
}

static bool convert_expand(OnnxLayer *layer)
{
    return broadcast(layer, &layer->inputs[0], &layer->inputs[1]);
}

static bool convert_size(OnnxLayer *layer)
{
    layer->importer->reads_shapes = true;
    return constant_scalar(layer->importer, DTYPE_I64,
                           (double)shape_elements(&layer->inputs[0].shape), layer->outputs);
}

static bool convert_range(OnnxLayer *layer)
{
    onnx_integer(layer, "stash_type", 1); /* the numbers are computed in double */
    return constant_range(layer->importer, &layer->inputs[0], &layer->inputs[1], &layer->inputs[2],
                          layer->outputs);
}

static bool convert_cast(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0], *like = onnx_input(layer, 1);
    int64_t code = onnx_integer(layer, "to", 0);
    bool to_double = code == ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE;
    /* These two are only of the 8-bit float types. */
    onnx_integer(layer, "saturate", 1);
    onnx_text(layer, "round_mode", "");
    if (like && like->is_4_bit)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "its result has 4 bits");
    DType to = like ? like->dtype : DTYPE_F32;
    return (like ||
            onnx_type(code, to_double && value_is_constant(x), &to, layer->importer->error)) &&
           lower_cast(layer->importer, x, to, layer->outputs);
}

static bool convert_eye(OnnxLayer *layer)
{
    const Value *like = &layer->inputs[0];
    int64_t code = onnx_integer(layer, "dtype", 0);
    DType dtype = like->dtype;
    Formula f = {layer->importer, code && !onnx_type(code, true, &dtype, layer->importer->error)};
    if (like->shape.rank != 2)
        FORMULA_FAIL(&f, ERROR_INVALID, "its input is %s", shape_text(&like->shape).text);
    Value columns = with_number(&f, &op_add, counting(&f, like->shape.dims[0], 1),
                                (double)onnx_integer(layer, "k", 0));
    Value ones = binary(&f, &op_equal, columns, counting(&f, like->shape.dims[1], 0));
    return formula_end(&f, cast_to(&f, ones, dtype), layer->outputs);
}

/* Exporters write one where a step depends on a shape. */
static bool convert_if(OnnxLayer *layer)
{
    const Onnx__AttributeProto *yes = ONNX_ATTRIBUTE(layer, "then_branch", GRAPH);
    const Onnx__AttributeProto *no = ONNX_ATTRIBUTE(layer, "else_branch", GRAPH);
    if (!yes || !no || !value_is_number(&layer->inputs[0]))
        return fail(layer->importer->error, ERROR_UNSUPPORTED,
                    "it needs two branches, and a constant condition");
    return onnx_read_branch(layer, value_integer(&layer->inputs[0], 0) ? yes->g : no->g);
}

const OnnxRule ONNX_CONSTANT_RULES[] = {
    {"Constant", convert_constant, 0, 0},
    {"Shape", convert_shape, 1, 1, RULE_FIRST_PACKED},
    {"Size", convert_size, 1, 1},
    {"Range", convert_range, 3, 3},
    {"ConstantOfShape", convert_constant_of_shape, 1, 1},
    {"EyeLike", convert_eye, 1, 1},
    {"If", convert_if, 1, 1, RULE_SEVERAL_OUTPUTS},
    {"Expand", convert_expand, 2, 2},
    {"Cast", convert_cast, 1, 1},
    {"CastLike", convert_cast, 2, 2},
    {0},
};
