/* ONNX's matrix products. */
#include "ops/import/onnx/reader.h"

static bool convert_matmul(OnnxLayer *layer)
{
    return lower_matmul(layer->importer, &layer->inputs[0], &layer->inputs[1], false,
                        layer->outputs);
}

static bool convert_gemm(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const char *flags[] = {"transA", "transB"};
    for (int i = 0; i < 2; i++) {
        if (layer->inputs[i].shape.rank != 2)
            return fail(importer->error, ERROR_INVALID, "an operand is %s, not a matrix",
                        shape_text(&layer->inputs[i].shape).text);
        if (onnx_integer(layer, flags[i], 0))
            layer->inputs[i] = value_transposed(&layer->inputs[i], &(AxisList){2, {1, 0}});
    }
    float beta = onnx_real(layer, "beta", 1);
    Value *y = layer->outputs, offsets;
    if (!lower_matmul(importer, &layer->inputs[0], &layer->inputs[1], false, y) ||
        !lower_scale(importer, y, onnx_real(layer, "alpha", 1), y))
        return false;
    return !onnx_input(layer, 2) || beta == 0 ||
           (lower_scale(importer, &layer->inputs[2], beta, &offsets) &&
            lower_binary_folding(importer, &op_add, y, &offsets, y));
}

const OnnxRule ONNX_PRODUCT_RULES[] = {
    {"MatMul", convert_matmul, 2, 2, RULE_FLOATS},
    {"Gemm", convert_gemm, 2, 3, RULE_FLOATS},
    {"Einsum", onnx_einsum, 1, ANY_NUMBER},
    {0},
};
