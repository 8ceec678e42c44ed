#include "ops/operators/elementwise/binary.h"

#include "ops/operators/support/checks.h"
#include "ops/operators/support/span.h"

static const Field FIELDS[] = {ACTIVATION_FIELD, {NULL}};

static bool slope_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                          Error *error)
{
    (void)params, (void)slot, (void)error;
    *ret = weights_operand(first, (Shape){1, {last_dimension(&first->shape)}});
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *a = node_input(graph, node, 0);
    const Tensor *b = require_input(graph, node, 1, "the second input", a->dtype, error);
    if (!b)
        return false;
    if (!broadcast_shapes(&a->shape, &b->shape, &output->shape))
        return fail(error, ERROR_INVALID,
                    "shapes %s and %s do not broadcast: from the last axis on, sizes must be equal "
                    "or 1",
                    shape_text(&a->shape).text, shape_text(&b->shape).text);
    return node->op == &op_div ? expect_float(a, error) : expect_float_or_quantized(a, error);
}

AddScaling binary_scaling(const Graph *graph, const Node *node)
{
    Quant a = node_input(graph, node, 0)->quant, b = node_input(graph, node, 1)->quant;
    Quant output = node_output(graph, node)->quant;
    if (node->op == &op_add || node->op == &op_sub)
        return add_scaling(a, b, output);
    /* In float, as TensorFlow Lite has it. */
    return (AddScaling){multiplier_from(a.scale / output.scale),
                        multiplier_from(b.scale / output.scale),
                        multiplier_from(a.scale * b.scale / output.scale)};
}

static float combine_reals(const Operator *op, float a, float b)
{
    if (op == &op_add)
        return a + b;
    if (op == &op_sub)
        return a - b;
    if (op == &op_mul)
        return a * b;
    if (op == &op_div)
        return a / b;
    if (op == &op_prelu)
        return a >= 0 ? a : a * b;
    return op == &op_maximum ? MAX(a, b) : MIN(a, b);
}

static int32_t combine_codes(const Operator *op, int32_t a, int32_t b, const AddScaling *scaling)
{
    if (op == &op_add || op == &op_sub)
        return add_rescaled(a, op == &op_add ? b : -b, scaling);
    if (op == &op_mul || (op == &op_prelu && a < 0))
        return rescale(a * b, scaling->sum);
    a = rescale(a, scaling->first);
    if (op == &op_prelu)
        return a;
    b = rescale(b, scaling->second);
    return op == &op_maximum ? MAX(a, b) : MIN(a, b);
}

typedef struct {
    const Evaluation *evaluation;
    Shape shape;
    Source inputs[2];
    Strides strides[2];
    AddScaling scaling;
    CodeRange codes;
} Binary;

static void combine(const void *context, Span span)
{
    const Binary *binary = context;
    const Node *node = binary->evaluation->node;
    const Tensor *output = evaluated_output(binary->evaluation);
    float a[SPAN], b[SPAN];
    for (int slot = 0; slot < 2; slot++) {
        const Strides *strides = &binary->strides[slot];
        span_load(&binary->inputs[slot], strided_offset(&binary->shape, strides, span.offset),
                  strides->steps[binary->shape.rank - 1], span.count, slot ? b : a);
    }

    if (dtype_is_quantized(output->dtype)) {
        for (int32_t i = 0; i < span.count; i++) {
            int32_t steps = combine_codes(node->op, (int32_t)a[i], (int32_t)b[i], &binary->scaling);
            a[i] = (float)clamp_code(output->quant.zero_point + steps, binary->codes);
        }
    } else {
        RealRange bounds = activation_bounds(node->params.activation);
        for (int32_t i = 0; i < span.count; i++)
            a[i] = clamp_real(combine_reals(node->op, a[i], b[i]), bounds);
    }
    span_store(binary->evaluation, span.offset, span.count, a);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Tensor *output = evaluated_output(evaluation);
    Binary binary = {.evaluation = evaluation, .shape = output->shape};
    for (int slot = 0; slot < 2; slot++) {
        binary.inputs[slot] = input_source(evaluation, slot);
        binary.strides[slot] =
            broadcast_strides(&evaluated_input(evaluation, slot)->shape, output->shape.rank);
    }
    if (dtype_is_quantized(output->dtype)) {
        binary.scaling = binary_scaling(evaluation->graph, evaluation->node);
        binary.codes =
            activation_codes(evaluation->node->params.activation, output->dtype, output->quant);
    }
    for_each_span(evaluation->threads, &binary.shape, combine, &binary);
    return true;
}

#define BINARY_OPERATOR(op_name, text, op_fields, op_operand)                                      \
    const Operator op_##op_name = {                                                                \
        .name = #op_name,                                                                          \
        .summary = (text),                                                                         \
        .example = "{\"op\":\"" #op_name "\",\"input\":[1,56,56,24]}",                             \
        .fields = (op_fields),                                                                     \
        .min_inputs = 2,                                                                           \
        .max_inputs = 2,                                                                           \
        .operand = (op_operand),                                                                   \
        .infer = infer,                                                                            \
        .reference = reference,                                                                    \
    }

BINARY_OPERATOR(add, "input + input2, with broadcasting.", FIELDS, twin_operand);
BINARY_OPERATOR(sub, "input - input2, with broadcasting.", FIELDS, twin_operand);
BINARY_OPERATOR(mul, "input * input2, with broadcasting.", FIELDS, twin_operand);
BINARY_OPERATOR(div, "input / input2, with broadcasting. Float only.", FIELDS, twin_operand);
BINARY_OPERATOR(maximum, "The larger of input and input2, with broadcasting.", FIELDS,
                twin_operand);
BINARY_OPERATOR(minimum, "The smaller of input and input2, with broadcasting.", FIELDS,
                twin_operand);
BINARY_OPERATOR(prelu, "Multiplies negative values by the weights, with broadcasting.", NO_FIELDS,
                slope_operand);
