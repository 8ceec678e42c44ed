/* ONNX's and ONNX Runtime's layers on codes. Those with fixed scales are read as their float forms
 * between conversions, which a pass turns into 8-bit layers, as it does for a QDQ model. */
#include <string.h>

#include "ops/import/onnx/reader.h"

/* The three inputs from `first` on are codes, their scale and their zero point. */
static Value dequantized(Formula *f, const OnnxLayer *layer, int first, int64_t axis)
{
    const Value *codes = onnx_input(layer, first);
    OnnxQuant quant = {onnx_input(layer, first + 1), onnx_input(layer, first + 2), axis};
    if (!codes && !f->failed)
        f->failed = !fail(f->importer->error, ERROR_INVALID, "input %d is missing", first);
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

/* Each row starts on a whole byte. */
static bool unpack_zero_points(Importer *importer, const Value *packed, const Shape *shape,
                               int32_t bits, Value *ret)
{
    int64_t row_bytes = DIV_UP((int64_t)shape->dims[1] * bits, 8);
    void *data;
    if (packed->dtype != DTYPE_QASYMM8 || !value_is_constant(packed) ||
        shape_elements(&packed->shape) != shape->dims[0] * row_bytes)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "its zero points are not a packed constant");
    if (!importer_constant(importer, DTYPE_QASYMM8, shape, ret, &data))
        return false;
    for (int64_t i = 0; i < shape_elements(shape); i++) {
        int64_t bit = i % shape->dims[1] * bits;
        ((uint8_t *)data)[i] =
            (uint8_t)(value_integer(packed, i / shape->dims[1] * row_bytes + bit / 8) >> bit % 8 &
                      ((1 << bits) - 1));
    }
    ret->quant.scale = 1;
    return true;
}

static bool convert_packed_matmul(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    BlockWeights weights = {.bits = onnx_integer(layer, "bits", 4) == 8 ? 8 : 4};
    int64_t sizes[] = {onnx_integer(layer, "K", 0), onnx_integer(layer, "N", 0)};
    onnx_integer(layer, "accuracy_level", 0); /* the least that will do */
    Shape matrix;
    if (!onnx_require(layer, "bits", weights.bits) ||
        !importer_shape(importer, sizes, 2, &matrix) ||
        !importer_window(importer, "block_size", onnx_integer(layer, "block_size", 0), 8,
                         &weights.block))
        return false;
    if (onnx_input(layer, 4))
        return fail(importer->error, ERROR_UNSUPPORTED, "it has g_idx");
    Formula f = {importer};
    Shape blocks = {2, {matrix.dims[1], DIV_UP(matrix.dims[0], weights.block)}};
    weights.codes =
        reshaped(&f, layer->inputs[1],
                 (Shape){2, {blocks.dims[0], blocks.dims[1] * (weights.block / 8) * weights.bits}});
    weights.scales = reshaped(&f, layer->inputs[2], blocks);
    if (onnx_input(layer, 3))
        weights.zero_points =
            STEP(&f, unpack_zero_points, &layer->inputs[3], &blocks, weights.bits);
    Value packed = value_of_data(importer->layer, weights.scales.dtype, &matrix, NULL);
    packed.blocks = &weights;
    Value y = STEP(&f, lower_matmul, &layer->inputs[0], &packed, false);
    return formula_end(&f, onnx_input(layer, 5) ? binary(&f, &op_add, y, layer->inputs[5]) : y,
                       layer->outputs);
}

const OnnxRule ONNX_INTEGER_RULES[] = {
    {"QLinearConv", convert_weighted, 8, 9, .inner = "Conv"},
    {"QLinearMatMul", convert_binary, 8, 8, .inner = "MatMul"},
    {"com.microsoft.QGemm", convert_weighted, 6, 9, .inner = "Gemm"},
    {"com.microsoft.QLinearAdd", convert_binary, 2, 8, .inner = "Add"},
    {"com.microsoft.QLinearMul", convert_binary, 2, 8, .inner = "Mul"},
    {"com.microsoft.QLinearConcat", convert_concat, 5, ANY_NUMBER, .inner = "Concat"},
    {"com.microsoft.QLinearAveragePool", convert_unary, 2, 5, .inner = "AveragePool"},
    {"com.microsoft.QLinearGlobalAveragePool", convert_unary, 2, 5, .inner = "GlobalAveragePool"},
    {"com.microsoft.QLinearSigmoid", convert_unary, 2, 5, .inner = "Sigmoid"},
    {"com.microsoft.QLinearLeakyRelu", convert_unary, 2, 5, .inner = "LeakyRelu"},
    {"com.microsoft.QLinearSoftmax", convert_unary, 2, 5, .inner = "Softmax"},
    {"ConvInteger", convert_integer_product, 2, 4, .inner = "Conv"},
    {"MatMulInteger", convert_integer_product, 2, 4},
    {"com.microsoft.MatMulNBits", convert_packed_matmul, 3, 6, RULE_FLOATS},
    {0},
};
