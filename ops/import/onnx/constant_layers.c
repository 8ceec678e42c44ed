/* ONNX's layers that make constants or change an element type. */
#include <math.h>

#include "ops/import/onnx/reader.h"

#define ATTRIBUTE(layer, name, type)                                                               \
    onnx_attribute(layer, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type)

static bool convert_constant(OnnxLayer *layer)
{
    const char *name = layer->importer->layer;
    Value *y = layer->outputs;
    const Onnx__AttributeProto *tensor = ATTRIBUTE(layer, "value", TENSOR);
    const Onnx__AttributeProto *real = ATTRIBUTE(layer, "value_float", FLOAT);
    const Onnx__AttributeProto *reals = ATTRIBUTE(layer, "value_floats", FLOATS);
    const Onnx__AttributeProto *integer = ATTRIBUTE(layer, "value_int", INT);
    const Onnx__AttributeProto *integers = ATTRIBUTE(layer, "value_ints", INTS);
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
           constant_broadcast(layer->importer, x, &shape, layer->outputs);
}

static bool convert_constant_of_shape(OnnxLayer *layer)
{
    static const float ZERO = 0;
    Value fill = value_of_data(layer->importer->layer, DTYPE_F32, &(Shape){0}, &ZERO);
    const Onnx__AttributeProto *stated = ATTRIBUTE(layer, "value", TENSOR);
    if (stated && stated->t && !onnx_constant(layer->importer, stated->t, &fill))
        return false;
    return lower_reshape(layer->importer, &fill, &(Shape){0}, &fill) &&
           broadcast(layer, &fill, &layer->inputs[0]);
}

/* An operator on constants gives one at import only if it is among those folded there. */
static bool require_folded(const OnnxLayer *layer)
{
    return lower_require_constant(layer->importer, &layer->inputs[0], "operand");
}

static bool convert_expand(OnnxLayer *layer)
{
    return require_folded(layer) && broadcast(layer, &layer->inputs[0], &layer->inputs[1]);
}

static bool map(OnnxLayer *layer, double (*function)(double))
{
    return require_folded(layer) &&
           constant_map(layer->importer, &layer->inputs[0], function, layer->outputs);
}

static bool convert_floor(OnnxLayer *layer)
{
    return map(layer, floor);
}

static bool convert_ceil(OnnxLayer *layer)
{
    return map(layer, ceil);
}

static bool convert_square_root(OnnxLayer *layer)
{
    return map(layer, sqrt);
}

/* In ONNX the reader of 8-bit codes says what they mean; in the graph, their tensor does. */
static bool emit_dequantize(OnnxLayer *layer, Quant quant, DType to)
{
    Importer *importer = layer->importer;
    Value *x = &layer->inputs[0];
    if (!dtype_is_quantized(x->dtype) || !dtype_is_float(to))
        return fail(importer->error, ERROR_UNSUPPORTED, "from %s to %s, on a computed tensor",
                    dtype_name(x->dtype), dtype_name(to));
    Quant *has = &importer->graph->tensors[x->tensor].quant;
    if (has->scale == 0)
        *has = quant;
    if (has->scale != quant.scale || has->zero_point != quant.zero_point)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "its scale or zero point is not the one that its input already has");
    Params params = operator_defaults(&op_dequantize);
    params.map.to = to;
    return lower_unary(importer, &op_dequantize, &params, x, layer->outputs);
}

static bool convert_cast(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    int64_t code = onnx_integer(layer, "to", 0);
    bool to_double = code == ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE;
    onnx_integer(layer, "saturate", 1); /* only of the 8-bit float types */
    DType to;
    if (!onnx_type(code, to_double && value_is_constant(x), &to, layer->importer->error))
        return false;
    if (x->dtype == to) {
        layer->outputs[0] = *x;
        return true;
    }
    if (value_is_constant(x))
        return constant_cast(layer->importer, x, to, layer->outputs);
    return emit_dequantize(layer, (Quant){1, 0}, to);
}

static bool check_scales(OnnxLayer *layer)
{
    const Value *zero_point = onnx_input(layer, 2);
    if (!dtype_is_float(layer->inputs[1].dtype))
        return fail(layer->importer->error, ERROR_INVALID, "its scale is not a float");
    return onnx_require(layer, "block_size", 0) &&
           lower_require_constant(layer->importer, &layer->inputs[1], "scale") &&
           (!zero_point || lower_require_constant(layer->importer, zero_point, "zero point"));
}

/* For a tensor of `dtype` in the graph, which has one scale. */
static bool read_quant(OnnxLayer *layer, DType dtype, Quant *ret)
{
    Error *error = layer->importer->error;
    const Value *scale = &layer->inputs[1], *zero_point = onnx_input(layer, 2);
    onnx_integer(layer, "axis", 1); /* of several scales */
    if (shape_elements(&scale->shape) != 1 ||
        (zero_point && shape_elements(&zero_point->shape) != 1))
        return fail(error, ERROR_UNSUPPORTED, "it has a scale for each index of an axis");
    if (!dtype_is_quantized(dtype) || (zero_point && zero_point->dtype != dtype))
        return fail(error, ERROR_UNSUPPORTED, "its codes are not of one 8-bit type");
    *ret = (Quant){(float)value_real(scale, 0),
                   zero_point ? (int32_t)value_integer(zero_point, 0) : 0};
    if (!isfinite(ret->scale) || ret->scale <= 0)
        return fail(error, ERROR_UNSUPPORTED, "its scale is %g", ret->scale);
    return true;
}

static bool convert_quantize(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *zero_point = onnx_input(layer, 2);
    Params params = operator_defaults(&op_quantize);
    params.map.ties_to_even = true;
    params.map.to = zero_point ? zero_point->dtype : DTYPE_QASYMM8;
    int64_t code = onnx_integer(layer, "output_dtype", 0);
    onnx_integer(layer, "saturate", 1); /* only of the 8-bit float types */
    return (code == 0 || onnx_type(code, false, &params.map.to, importer->error)) &&
           check_scales(layer) && read_quant(layer, params.map.to, &importer->layer_quant) &&
           lower_unary(importer, &op_quantize, &params, &layer->inputs[0], layer->outputs);
}

static bool convert_dequantize(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0], *scales = &layer->inputs[1];
    if (!check_scales(layer))
        return false;
    if (!value_is_constant(x)) {
        Quant quant;
        return read_quant(layer, x->dtype, &quant) && emit_dequantize(layer, quant, scales->dtype);
    }
    int64_t stated = onnx_integer(layer, "axis", 1);
    int axis = 0;
    return (shape_elements(&scales->shape) == 1 ||
            importer_axis(layer->importer, stated, x->shape.rank, &axis)) &&
           constant_dequantize(layer->importer, x, scales, onnx_input(layer, 2), axis,
                               layer->outputs);
}

const OnnxRule ONNX_CONSTANT_RULES[] = {
    {"Constant", convert_constant, 0, 0},
    {"Shape", convert_shape, 1, 1},
    {"ConstantOfShape", convert_constant_of_shape, 1, 1, RULE_CONSTANTS},
    {"Expand", convert_expand, 2, 2, RULE_CONSTANTS},
    {"Floor", convert_floor, 1, 1, RULE_CONSTANTS | RULE_FLOATS},
    {"Ceil", convert_ceil, 1, 1, RULE_CONSTANTS | RULE_FLOATS},
    {"Sqrt", convert_square_root, 1, 1, RULE_CONSTANTS | RULE_FLOATS},
    {"Cast", convert_cast, 1, 1},
    {"QuantizeLinear", convert_quantize, 2, 3, RULE_FLOATS},
    {"DequantizeLinear", convert_dequantize, 2, 3},
    {0},
};
