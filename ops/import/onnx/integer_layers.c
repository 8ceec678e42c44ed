/* ONNX's and ONNX Runtime's layers on codes. Those with fixed scales are read as their float forms
 * between conversions, which a pass turns into 8-bit layers, as it does for a QDQ model. */
#include <string.h>

#include "ops/import/onnx/reader.h"

/* The three inputs from `first` on are codes, their scale and their zero point. */
static Value dequantized(Formula *f, const OnnxLayer *layer, int first, int64_t axis)
{
    const Value *codes = onnx_input(layer, first);
    OnnxQuant quant = {onnx_input(layer, first + 1), onnx_input(layer, first + 2), axis};
    if (!codes)
        FORMULA_FAIL(f, ERROR_INVALID, "input %d is missing", first);
    return STEP(f, onnx_dequantize, codes, &quant);
}

static bool wrap(Formula *f, OnnxLayer *layer, Value *inputs, int count, int scale, DType dtype)
{
    OnnxQuant quant = {onnx_input(layer, scale), onnx_input(layer, scale + 1), 1};
    return !f->failed &&
           onnx_convert_as(layer, layer->rule->inner, inputs, count, layer->outputs) &&
           (!quant.scale ||
            onnx_quantize(layer->importer, layer->outputs, &quant,
                          quant.zero_point ? quant.zero_point->dtype : dtype, layer->outputs));
}

static bool convert_unary(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = dequantized(&f, layer, 0, 1);
    layer->opset = (int)CLAMP(onnx_integer(layer, "opset", layer->opset), 1, LAST_OPSET);
    return !f.failed && onnx_require(layer, "channels_last", 0) &&
           wrap(&f, layer, &x, 1, 3, layer->inputs[0].dtype);
}

static bool convert_binary(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value inputs[] = {dequantized(&f, layer, 0, -2), dequantized(&f, layer, 3, -1)};
    return wrap(&f, layer, inputs, 2, 6, layer->inputs[0].dtype);
}

static bool convert_where(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value inputs[] = {layer->inputs[0], dequantized(&f, layer, 1, 1), dequantized(&f, layer, 4, 1)};
    return wrap(&f, layer, inputs, 3, 7, layer->inputs[1].dtype);
}

static bool convert_concat(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    int count = DIV_UP(layer->input_count - 2, 3);
    CLEANUP(free) Value *parts = must_calloc(count, sizeof *parts);
    for (int i = 0; i < count; i++)
        parts[i] = dequantized(&f, layer, 2 + 3 * i, 1);
    return wrap(&f, layer, parts, count, 0, DTYPE_QASYMM8);
}

/* A bias counts in steps of the product of both scales. */
static bool convert_weighted(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    bool is_gemm = strcmp(layer->rule->inner, "Gemm") == 0;
    const Value *bias = onnx_input(layer, is_gemm ? 6 : 8);
    Value inputs[3] = {dequantized(&f, layer, 0, 1),
                       dequantized(&f, layer, 3, is_gemm && !onnx_integer(layer, "transB", 0))};
    if (bias) {
        Value step =
            with_number(&f, &op_mul, binary(&f, &op_mul, layer->inputs[1], layer->inputs[4]),
                        onnx_real(layer, "alpha", 1));
        inputs[2] = binary(&f, &op_mul, cast_to(&f, *bias, step.dtype), step);
    }
    return wrap(&f, layer, inputs, 3, is_gemm ? 7 : 6, layer->inputs[0].dtype);
}

static bool emit_sums(void *context, const Value *x, const Value *weights, Value *ret)
{
    OnnxLayer *layer = context;
    layer->keeps_sums = true;
    return layer->rule->inner
               ? onnx_convert_as(layer, layer->rule->inner, (Value[]){*x, *weights}, 2, ret)
               : lower_matmul(layer->importer, x, weights, true, ret);
}

/* A list of zero points runs along one axis of the sums, with so many axes after it. */
static const Value *zero_point(Formula *f, OnnxLayer *layer, int index, int trailing)
{
    Value *zero = onnx_input(layer, index) ? &layer->inputs[index] : NULL;
    int32_t count = zero ? (int32_t)shape_elements(&zero->shape) : 0;
    if (zero && zero->shape.rank == 1)
        *zero = reshaped(f, *zero,
                         (Shape){count == 1 ? 0 : 1 + CLAMP(trailing, 0, 4), {count, 1, 1, 1, 1}});
    return zero;
}

static bool convert_integer_product(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    const Value *x = &layer->inputs[0], *x_zero = zero_point(&f, layer, 2, 1);
    const Value *weight_zero = zero_point(&f, layer, 3, layer->rule->inner ? x->shape.rank - 2 : 0);
    return formula_end(
        &f, STEP(&f, lower_integer_product, x, x_zero, x + 1, weight_zero, emit_sums, layer),
        layer->outputs);
}

Value onnx_scaled_product(Formula *f, OnnxLayer *layer, const Value operands[7])
{
    enum { LEFT, RIGHT, LEFT_SCALE, RIGHT_SCALE, LEFT_ZERO, RIGHT_ZERO, BIAS };
    Value codes[] = {operands[LEFT], operands[RIGHT], operands[LEFT_ZERO], operands[RIGHT_ZERO]};
    Value sums = {.tensor = NO_TENSOR};
    f->failed = f->failed || !onnx_convert_as(layer, "MatMulInteger", codes, 4, &sums);
    Value scale = binary(f, &op_mul, operands[LEFT_SCALE], operands[RIGHT_SCALE]);
    Value y = binary(f, &op_mul, cast_to(f, sums, scale.dtype), scale);
    return operands[BIAS].name ? binary(f, &op_add, y, operands[BIAS]) : y;
}

static bool convert_scaled_product(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value operands[7] = {{0}};
    memcpy(operands, layer->inputs, layer->input_count * sizeof *operands);
    return formula_end(&f, onnx_scaled_product(&f, layer, operands), layer->outputs);
}

static bool convert_dynamic_product(OnnxLayer *layer)
{
    Value given[5] = {{0}}, x[3];
    memcpy(given, layer->inputs, layer->input_count * sizeof *given);
    if (!onnx_convert_as(layer, "DynamicQuantizeLinear", given, 1, x))
        return false;
    Formula f = {layer->importer};
    Value operands[] = {x[0], given[1], x[1], given[2], x[2], given[3], given[4]};
    return formula_end(&f, onnx_scaled_product(&f, layer, operands), layer->outputs);
}

const OnnxRule ONNX_INTEGER_RULES[] = {
    {"QLinearConv", convert_weighted, 8, 9, .inner = "Conv"},
    {"QLinearMatMul", convert_binary, 8, 8, .inner = "MatMul"},
    {"com.microsoft.QGemm", convert_weighted, 6, 9, .inner = "Gemm"},
    {"com.microsoft.QLinearAdd", convert_binary, 2, 8, .inner = "Add"},
    {"com.microsoft.QLinearMul", convert_binary, 2, 8, .inner = "Mul"},
    {"com.microsoft.QLinearWhere", convert_where, 9, 9, .inner = "Where"},
    {"com.microsoft.QLinearConcat", convert_concat, 5, ANY_NUMBER, .inner = "Concat"},
    {"com.microsoft.QLinearAveragePool", convert_unary, 2, 5, .inner = "AveragePool"},
    {"com.microsoft.QLinearGlobalAveragePool", convert_unary, 2, 5, .inner = "GlobalAveragePool"},
    {"com.microsoft.QLinearSigmoid", convert_unary, 2, 5, .inner = "Sigmoid"},
    {"com.microsoft.QLinearLeakyRelu", convert_unary, 2, 5, .inner = "LeakyRelu"},
    {"com.microsoft.QLinearSoftmax", convert_unary, 2, 5, .inner = "Softmax"},
    {"ConvInteger", convert_integer_product, 2, 4, .inner = "Conv"},
    {"MatMulInteger", convert_integer_product, 2, 4},
    {"com.microsoft.MatMulIntegerToFloat", convert_scaled_product, 4, 7},
    {"com.microsoft.DynamicQuantizeMatMul", convert_dynamic_product, 3, 5, RULE_FLOATS},
    {0},
};
