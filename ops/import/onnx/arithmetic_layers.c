/* ONNX's element-wise layers, matrix products, normalization and reductions. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

/* ONNX's 8-bit arithmetic wraps around, which the graph's does not. */
static bool combine(Importer *importer, const Operator *op, const Value *a, const Value *b,
                    Value *ret)
{
    if (dtype_is_quantized(a->dtype))
        return fail(importer->error, ERROR_UNSUPPORTED, "its operands are 8-bit integers");
    return lower_binary_folding(importer, op, a, b, ret);
}

static bool convert_binary(OnnxLayer *layer)
{
    layer->outputs[0] = layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++)
        if (!combine(layer->importer, layer->rule->op, layer->outputs, &layer->inputs[i],
                     layer->outputs))
            return false;
    return true;
}

static bool multiply(Importer *importer, const Value *x, float factor, Value *ret)
{
    Value constant = value_of_data(importer->layer, DTYPE_F32, &(Shape){0}, &factor);
    *ret = *x;
    return factor == 1 || (constant_cast(importer, &constant, x->dtype, &constant) &&
                           combine(importer, &op_mul, ret, &constant, ret));
}

static bool convert_negation(OnnxLayer *layer)
{
    return multiply(layer->importer, &layer->inputs[0], -1, layer->outputs);
}

static bool convert_unary(OnnxLayer *layer)
{
    const Operator *op = layer->rule->op;
    Params params = operator_defaults(op);
    /* ONNX has the same names and defaults. */
    for (const Field *field = op->fields; field->name; field++) {
        float *number = (float *)((char *)&params + field->offset);
        *number = onnx_real(layer, field->name, *number);
    }
    return lower_unary(layer->importer, op, &params, &layer->inputs[0], layer->outputs);
}

static bool convert_gelu(OnnxLayer *layer)
{
    const char *approximate = onnx_text(layer, "approximate", "none");
    return strcmp(approximate, "none") == 0 ? convert_unary(layer)
                                            : onnx_refuse_text(layer, "approximate", approximate);
}

/* False if the bound is not known at import. */
static bool read_bound(OnnxLayer *layer, const char *name, int index, float fallback, float *ret)
{
    const Value *bound = onnx_input(layer, index);
    if (bound && (!value_is_constant(bound) || shape_elements(&bound->shape) != 1))
        return false;
    *ret = bound ? (float)value_real(bound, 0) : onnx_real(layer, name, fallback);
    return true;
}

static bool convert_clip(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    Params params = operator_defaults(&op_clip);
    Value *y = layer->outputs;
    *y = layer->inputs[0];
    if (!read_bound(layer, "min", 1, -INFINITY, &params.map.a) ||
        !read_bound(layer, "max", 2, INFINITY, &params.map.b))
        return (!onnx_input(layer, 1) || combine(importer, &op_maximum, y, &layer->inputs[1], y)) &&
               (!onnx_input(layer, 2) || combine(importer, &op_minimum, y, &layer->inputs[2], y));
    params.map.a = MIN(params.map.a, params.map.b);
    /* These two can be fused into the layer before. */
    if (params.map.a == 0 && (params.map.b == 6 || params.map.b == INFINITY))
        return lower_unary(importer, params.map.b == 6 ? &op_relu6 : &op_relu, NULL, y, y);
    return lower_unary(importer, &op_clip, &params, y, y);
}

/* Both have at least two axes. */
static bool multiply_matrices(Importer *importer, const Value *a, const Value *b, Value *ret)
{
    if (!value_is_constant(b) || b->shape.rank != 2) {
        int rank = MAX(a->shape.rank, b->shape.rank);
        Value first = value_with_rank(a, rank), second = value_with_rank(b, rank);
        return importer_emit(importer, &op_matmul, NULL, (const Value *[]){&first, &second}, 2,
                             ret);
    }
    int last = a->shape.rank - 1;
    Shape flat = {2, {(int32_t)shape_span(&a->shape, 0, last), a->shape.dims[last]}};
    Shape result = a->shape;
    result.dims[last] = b->shape.dims[1];
    Value weights = value_transposed(b, &(AxisList){2, {1, 0}}), rows;
    return lower_reshape(importer, a, &flat, &rows) &&
           lower_fully_connected(importer, &rows, &weights, NULL, ACTIVATION_NONE, ret) &&
           lower_reshape(importer, ret, &result, ret);
}

static bool convert_matmul(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    Value *a = &layer->inputs[0], *b = &layer->inputs[1], *y = layer->outputs;
    if (a->shape.rank == 0 || b->shape.rank == 0)
        return fail(importer->error, ERROR_INVALID, "an operand is a scalar");
    /* A vector is a row on the left and a column on the right, and loses that axis again. */
    bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    if (!lower_unsqueeze(importer, a, (int64_t[]){0}, row, a) ||
        !lower_unsqueeze(importer, b, (int64_t[]){1}, column, b) ||
        !multiply_matrices(importer, a, b, y))
        return false;
    return lower_squeeze(importer, y, (row + 2U * column) << (y->shape.rank - 2), y);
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
    if (!multiply_matrices(importer, &layer->inputs[0], &layer->inputs[1], y) ||
        !multiply(importer, y, onnx_real(layer, "alpha", 1), y))
        return false;
    return !onnx_input(layer, 2) || beta == 0 ||
           (multiply(importer, &layer->inputs[2], beta, &offsets) &&
            combine(importer, &op_add, y, &offsets, y));
}

static bool check_statistics(const OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Shape *shape = &layer->inputs[0].shape;
    if (layer->node->n_output > 1)
        return fail(importer->error, ERROR_UNSUPPORTED, "it has the outputs of training");
    for (int i = 1; i < layer->input_count; i++) {
        if (!lower_require_constant(importer, &layer->inputs[i], "scale, bias, mean and variance"))
            return false;
        if (shape->rank < 2 || shape_elements(&layer->inputs[i].shape) != shape->dims[1])
            return fail(importer->error, ERROR_INVALID, "statistics %s do not fit an input %s",
                        shape_text(&layer->inputs[i].shape).text, shape_text(shape).text);
    }
    return true;
}

static bool convert_batch_normalization(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0], *gain = x + 1, *bias = x + 2, *mean = x + 3;
    const Value *variance = x + 4;
    double epsilon = onnx_real(layer, "epsilon", 1e-5F);
    onnx_real(layer, "momentum", 0); /* only of training */
    if (!onnx_require(layer, "spatial", 1) || !onnx_require(layer, "training_mode", 0) ||
        !check_statistics(layer))
        return false;

    Shape shape = {x->shape.rank - 1, {x->shape.dims[1], 1, 1, 1, 1, 1}};
    Value scale, shift;
    void *scales, *shifts;
    if (!importer_constant(importer, x->dtype, &shape, &scale, &scales) ||
        !importer_constant(importer, x->dtype, &shape, &shift, &shifts))
        return false;
    for (int32_t i = 0; i < shape.dims[0]; i++) {
        double factor = value_real(gain, i) / sqrt(value_real(variance, i) + epsilon);
        element_set(x->dtype, scales, i, factor);
        element_set(x->dtype, shifts, i, value_real(bias, i) - factor * value_real(mean, i));
    }
    return combine(importer, &op_mul, x, &scale, layer->outputs) &&
           combine(importer, &op_add, layer->outputs, &shift, layer->outputs);
}

static bool convert_lrn(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    Params params = operator_defaults(&op_lrn);
    params.lrn.alpha = onnx_real(layer, "alpha", 1e-4F);
    params.lrn.beta = onnx_real(layer, "beta", 0.75F);
    params.lrn.kappa = onnx_real(layer, "bias", 1);
    int axis;
    if (!importer_window(importer, "size", onnx_integer(layer, "size", 0), 1, &params.lrn.window) ||
        !importer_axis(importer, 1, layer->inputs[0].shape.rank, &axis))
        return false;
    return lower_along_axis(importer, &op_lrn, &params, &layer->inputs[0], axis, layer->outputs);
}

static bool convert_softmax(OnnxLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    const Shape *shape = &x->shape;
    bool flattens = layer->opset < 13; /* then it covers all the axes from `axis` on */
    int axis;
    if (!importer_axis(importer, onnx_integer(layer, "axis", flattens ? 1 : -1), shape->rank,
                       &axis))
        return false;
    if (!flattens || shape_span(shape, axis + 1, shape->rank) == 1)
        return lower_along_axis(importer, &op_softmax, NULL, x, axis, layer->outputs);
    Shape rows = {
        2, {(int32_t)shape_span(shape, 0, axis), (int32_t)shape_span(shape, axis, shape->rank)}};
    Value *y = layer->outputs;
    return lower_reshape(importer, x, &rows, y) &&
           importer_emit_one(importer, &op_softmax, NULL, y, y) &&
           lower_reshape(importer, y, shape, y);
}

static bool convert_reduction(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    OnnxList axes;
    unsigned set;
    if (!onnx_list(layer, "axes", 1, &axes) ||
        !lower_axis_set(layer->importer, axes.values, axes.count, x->shape.rank, &set))
        return false;
    if (!onnx_integer(layer, "noop_with_empty_axes", 0) && axes.count == 0)
        set = (1U << x->shape.rank) - 1;
    return (layer->rule->op == &op_mean ? lower_mean : lower_largest)(
        layer->importer, x, set, onnx_integer(layer, "keepdims", 1), layer->outputs);
}

static bool convert_arg_max(OnnxLayer *layer)
{
    Params params = operator_defaults(&op_arg_max);
    params.reduce.keep_dims = onnx_integer(layer, "keepdims", 1);
    params.reduce.last_on_tie = onnx_integer(layer, "select_last_index", 0);
    params.reduce.to = DTYPE_I64;
    return lower_arg_max(layer->importer, &layer->inputs[0], onnx_integer(layer, "axis", 0),
                         &params, layer->outputs);
}

const OnnxRule ONNX_ARITHMETIC_RULES[] = {
    {"Add", convert_binary, 2, 2, 0, &op_add},
    {"Sub", convert_binary, 2, 2, 0, &op_sub},
    {"Mul", convert_binary, 2, 2, 0, &op_mul},
    {"Div", convert_binary, 2, 2, 0, &op_div},
    {"Sum", convert_binary, 1, ANY_NUMBER, 0, &op_add},
    {"Max", convert_binary, 1, ANY_NUMBER, 0, &op_maximum},
    {"Min", convert_binary, 1, ANY_NUMBER, 0, &op_minimum},
    {"Neg", convert_negation, 1, 1},
    {"PRelu", convert_binary, 2, 2, RULE_FLOATS | RULE_FROM_FIRST_OPSET, &op_prelu},
    {"Relu", convert_unary, 1, 1, RULE_FLOATS, &op_relu},
    {"LeakyRelu", convert_unary, 1, 1, RULE_FLOATS, &op_leaky_relu},
    {"Sigmoid", convert_unary, 1, 1, RULE_FLOATS, &op_logistic},
    {"Tanh", convert_unary, 1, 1, RULE_FLOATS, &op_tanh},
    {"Exp", convert_unary, 1, 1, RULE_FLOATS, &op_exp},
    {"HardSigmoid", convert_unary, 1, 1, RULE_FLOATS, &op_hard_sigmoid},
    {"HardSwish", convert_unary, 1, 1, RULE_FLOATS, &op_hard_swish},
    {"Gelu", convert_gelu, 1, 1, RULE_FLOATS, &op_gelu},
    {"Clip", convert_clip, 1, 3, RULE_FLOATS},
    {"MatMul", convert_matmul, 2, 2, RULE_FLOATS},
    {"Gemm", convert_gemm, 2, 3, RULE_FLOATS},
    {"BatchNormalization", convert_batch_normalization, 5, 5, RULE_FLOATS | RULE_FROM_FIRST_OPSET},
    {"LRN", convert_lrn, 1, 1, RULE_FLOATS},
    {"Softmax", convert_softmax, 1, 1, RULE_FLOATS},
    {"ReduceMean", convert_reduction, 1, 2, RULE_FLOATS, &op_mean},
    {"ReduceMax", convert_reduction, 1, 2, RULE_FLOATS, &op_max_pool2d},
    {"ArgMax", convert_arg_max, 1, 1},
    {0},
};
