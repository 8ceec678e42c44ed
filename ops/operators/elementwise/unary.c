#include "ops/operators/elementwise/unary.h"

#include <math.h>

#include "ops/operators/support/checks.h"
#include "ops/operators/support/span.h"

static const Field CLIP_FIELDS[] = {
    {PARAM(low, float), "The least real value.", "-1e38"},
    {PARAM(high, float), "The greatest real value.", "1e38"},
    {NULL},
};

static const Field LEAKY_RELU_FIELDS[] = {
    {PARAM(alpha, float), "The slope below zero.", "0.01"},
    {NULL},
};

static const Field HARD_SIGMOID_FIELDS[] = {
    {PARAM(alpha, float), "The slope.", "0.2"},
    {PARAM(beta, float), "The value at zero.", "0.5"},
    {NULL},
};

static const Choice CODE_TYPES[] = {
    {"qasymm8", DTYPE_QASYMM8},
    {"qasymm8_signed", DTYPE_QASYMM8_SIGNED},
    {"uint8", DTYPE_QASYMM8},
    {"int8", DTYPE_QASYMM8_SIGNED},
    {NULL},
};

static const Choice REAL_TYPES[] = {
    {"f32", DTYPE_F32},
    {"f16", DTYPE_F16},
    {"float32", DTYPE_F32},
    {"fp32", DTYPE_F32},
    {"float16", DTYPE_F16},
    {"fp16", DTYPE_F16},
    {NULL},
};

static const Field QUANTIZE_FIELDS[] = {
    {PARAM(to, choice), "The output's type.", "\"qasymm8\"", .choices = CODE_TYPES},
    {PARAM(ties_to_even, bool), "Whether a float half-way between codes goes to the even one.",
     "false"},
    {NULL},
};

static const Field DEQUANTIZE_FIELDS[] = {
    {PARAM(to, choice), "The output's type.", "\"f32\"", .choices = REAL_TYPES},
    {NULL},
};

static bool infer_conversion(const Tensor *input, const Node *node, Tensor *output, Error *error)
{
    output->dtype = node->params.to;
    if (node->op == &op_dequantize && !dtype_is_quantized(input->dtype))
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "the input must be qasymm8 or qasymm8_signed, not %s",
                       dtype_name(input->dtype));
    if (!(node->op == &op_quantize ? dtype_is_quantized : dtype_is_float)(output->dtype))
        return fail_param(error, "to", "the output cannot be %s", dtype_name(output->dtype));
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Params *params = &node->params;
    const Tensor *input = node_input(graph, node, 0);
    if (!(node->op == &op_exp ? expect_float : expect_float_or_quantized)(input, error))
        return false;
    if (node->op == &op_quantize || node->op == &op_dequantize)
        return infer_conversion(input, node, output, error);
    if (!(params->low <= params->high))
        return fail_param(error, "low", "low is %g, and must not be above high, which is %g",
                          params->low, params->high);

    int32_t lowest = dtype_min_code(output->dtype);
    if (dtype_is_quantized(output->dtype) && node->op == &op_logistic)
        output->quant = (Quant){1.0F / 256, lowest};
    if (dtype_is_quantized(output->dtype) && node->op == &op_tanh)
        output->quant = (Quant){1.0F / 128, lowest + 128};
    return expect_finite(params->alpha, "alpha", error) &&
           expect_finite(params->beta, "beta", error);
}

RealRange unary_bounds(const Node *node)
{
    if (node->op == &op_clip)
        return (RealRange){node->params.low, node->params.high};
    return activation_bounds(node->op == &op_relu6 ? ACTIVATION_RELU6 : ACTIVATION_RELU);
}

int32_t unary_quantize(const Graph *graph, const Node *node, float x)
{
    const Tensor *output = node_output(graph, node);
    Quant quant = output->quant;
    if (node->params.ties_to_even) {
        x = rintf(x / quant.scale);
        quant.scale = 1;
    }
    return quantize_real(x, output->dtype, quant);
}

static float map_value(const Evaluation *evaluation, float x)
{
    const Operator *op = evaluation->node->op;
    const Params *params = &evaluation->node->params;
    if (op == &op_leaky_relu)
        return x >= 0 ? x : params->alpha * x;
    if (op == &op_logistic)
        return (float)(1 / (1 + exp(-(double)x)));
    if (op == &op_exp)
        return (float)exp((double)x);
    if (op == &op_tanh)
        return (float)tanh((double)x);
    if (op == &op_hard_sigmoid)
        return clamp_real(params->alpha * x + params->beta, (RealRange){0, 1});
    if (op == &op_hard_swish)
        return x * (clamp_real(x + 3, (RealRange){0, 6}) / 6);
    if (op == &op_quantize)
        return (float)unary_quantize(evaluation->graph, evaluation->node, x);
    if (op == &op_dequantize)
        return x * evaluated_input(evaluation, 0)->quant.scale;
    return clamp_real(x, unary_bounds(evaluation->node));
}

static void map_span(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    Source input = input_source(evaluation, 0);
    float values[SPAN];
    span_load(&input, span.offset, 1, span.count, values);
    for (int32_t i = 0; i < span.count; i++)
        values[i] = map_value(evaluation, values[i]);
    span_store(evaluation, span.offset, span.count, values);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Tensor *input = evaluated_input(evaluation, 0);
    int32_t count = (int32_t)shape_elements(&input->shape);
    if (!dtype_is_quantized(input->dtype) || evaluation->node->op == &op_dequantize) {
        for_each_span(evaluation->threads, &(Shape){1, {count}}, map_span, evaluation);
        return true;
    }

    uint8_t table[256], *output = evaluation->output;
    const uint8_t *bytes = evaluation->inputs[0];
    unary_table(evaluation->graph, evaluation->node, table);
    for (int32_t i = 0; i < count; i++)
        output[i] = table[bytes[i]];
    return true;
}

#define UNARY_OPERATOR(op_name, text, op_fields, more_of_example)                                  \
    const Operator op_##op_name = {                                                                \
        .name = #op_name,                                                                          \
        .summary = (text),                                                                         \
        .example = "{\"op\":\"" #op_name "\",\"input\":[1,56,56,24]" more_of_example "}",          \
        .fields = (op_fields),                                                                     \
        .min_inputs = 1,                                                                           \
        .max_inputs = 1,                                                                           \
        .infer = infer,                                                                            \
        .reference = reference,                                                                    \
    }

UNARY_OPERATOR(relu, "max(x, 0).", NO_FIELDS, "");
UNARY_OPERATOR(relu6, "x, held between 0 and 6.", NO_FIELDS, "");
UNARY_OPERATOR(clip, "x, held between low and high.", CLIP_FIELDS,
               ",\"params\":{\"low\":-0.5,\"high\":0.5}");
UNARY_OPERATOR(leaky_relu, "x, or alpha*x below zero.", LEAKY_RELU_FIELDS, "");
UNARY_OPERATOR(logistic, "The sigmoid, 1 / (1 + exp(-x)).", NO_FIELDS, "");
UNARY_OPERATOR(tanh, "The hyperbolic tangent.", NO_FIELDS, "");
UNARY_OPERATOR(hard_sigmoid, "alpha*x + beta, held between 0 and 1.", HARD_SIGMOID_FIELDS, "");
UNARY_OPERATOR(hard_swish, "x * relu6(x + 3) / 6.", NO_FIELDS, "");
UNARY_OPERATOR(exp, "The exponential. Float only.", NO_FIELDS, "");
UNARY_OPERATOR(quantize, "Turns floats, or 8-bit codes, into codes of the output's scale.",
               QUANTIZE_FIELDS, "");
UNARY_OPERATOR(dequantize, "Turns 8-bit codes into floats.", DEQUANTIZE_FIELDS,
               ",\"dtype\":\"qasymm8\"");
