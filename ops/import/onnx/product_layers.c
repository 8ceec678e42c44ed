/* ONNX's matrix products. */
#include "ops/import/onnx/reader.h"

static bool convert_matmul(OnnxLayer *layer)
{
    if (dtype_is_quantized(layer->inputs[0].dtype))
        return fail(layer->importer->error, ERROR_INVALID, "its operands are 8-bit");
    return lower_matmul(layer->importer, &layer->inputs[0], &layer->inputs[1], false,
                        layer->outputs);
}

static void swap_last_axes(Value *x)
{
    AxisList order = order_moving_last(x->shape.rank, x->shape.rank - 2);
    *x = value_transposed(x, &order);
}

static void transpose_operands(OnnxLayer *layer)
{
    static const char *const FLAGS[] = {"transA", "transB"};
    for (int i = 0; i < 2; i++)
        if (onnx_integer(layer, FLAGS[i], 0) && layer->inputs[i].shape.rank >= 2)
            swap_last_axes(&layer->inputs[i]);
}

static bool convert_fused_matmul(OnnxLayer *layer)
{
    static const char *const FLAGS[] = {"transBatchA", "transBatchB"};
    for (int i = 0; i < 2; i++) {
        Value *x = &layer->inputs[i];
        if (!onnx_integer(layer, FLAGS[i], 0) || x->shape.rank < 3)
            continue;
        AxisList order = order_moving_last(x->shape.rank, 0);
        *x = value_transposed(x, &order);
        swap_last_axes(x);
    }
    transpose_operands(layer);
    return convert_matmul(layer) && lower_scale(layer->importer, layer->outputs,
                                                onnx_real(layer, "alpha", 1), layer->outputs);
}

static bool convert_gemm(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    if (layer->inputs[1].shape.rank != 2)
        return fail(importer->error, ERROR_INVALID, "its second operand is %s, not a matrix",
                    shape_text(&layer->inputs[1].shape).text);
    transpose_operands(layer);
    float beta = onnx_real(layer, "beta", 1);
    Value *y = layer->outputs, offsets;
    if (!convert_matmul(layer) || !lower_scale(importer, y, onnx_real(layer, "alpha", 1), y))
        return false;
    return !onnx_input(layer, 2) || beta == 0 ||
           (lower_scale(importer, &layer->inputs[2], beta, &offsets) &&
            lower_binary_folding(importer, &op_add, y, &offsets, y));
}

const OnnxRule ONNX_PRODUCT_RULES[] = {
    {"MatMul", convert_matmul, 2, 2, RULE_SECOND_PACKED},
    {"Gemm", convert_gemm, 2, 3, RULE_FLOATS | RULE_SECOND_PACKED},
    {"com.microsoft.FusedMatMul", convert_fused_matmul, 2, 2, RULE_FLOATS | RULE_SECOND_PACKED},
    {"Einsum", onnx_einsum, 1, ANY_NUMBER},
    {0},
};
