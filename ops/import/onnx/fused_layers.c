/* The layers that ONNX Runtime's optimizers make of several, read as their parts again. */
#include "ops/import/onnx/reader.h"

static Value plus_input(Formula *f, const OnnxLayer *layer, Value x, int index)
{
    return onnx_input(layer, index)
               ? STEP(f, lower_binary_folding, &op_add, &x, &layer->inputs[index])
               : x;
}

/* An inner layer, a further term if it has a fourth input, and an activation. */
static bool convert_activated(OnnxLayer *layer)
{
    static const Choice NAMES[] = {
        {"", 0},          {"Relu", 1},        {"Tanh", 2}, {"Sigmoid", 3},
        {"LeakyRelu", 4}, {"HardSigmoid", 5}, {"Clip", 6}, {"HardSwish", 7},
        {"Elu", 8},       {"Softplus", 9},    {NULL}};
    static const Operator *const OPS[] = {
        NULL,     &op_relu,       &op_tanh, &op_logistic, &op_leaky_relu, &op_hard_sigmoid,
        &op_clip, &op_hard_swish, &op_elu,  &op_softplus};
    Formula f = {layer->importer};
    Value y;
    int activation;
    if (!onnx_choice(layer, "activation", NAMES, &activation) ||
        !onnx_convert_as(layer, layer->rule->inner, layer->inputs, MIN(layer->input_count, 3), &y))
        return false;
    y = plus_input(&f, layer, y, 3);
    if (!OPS[activation])
        return formula_end(&f, y, layer->outputs);
    Params params = operator_defaults(OPS[activation]);
    const Onnx__AttributeProto *list = ONNX_ATTRIBUTE(layer, "activation_params", FLOATS);
    size_t listed = list ? list->n_floats : 0;
    params.map.a =
        listed > 0 ? list->floats[0] : onnx_real(layer, "activation_alpha", params.map.a);
    params.map.b = listed > 1 ? list->floats[1] : onnx_real(layer, "activation_beta", params.map.b);
    return formula_end(&f, STEP(&f, lower_unary, OPS[activation], &params, &y), layer->outputs);
}

static bool convert_biased(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value sum = plus_input(&f, layer, layer->inputs[0], 1);
    return formula_end(&f, unary(&f, layer->rule->op, sum), layer->outputs);
}

static Value normalized_rows(Formula *f, OnnxLayer *layer, Value x, int scale, const Value *bias)
{
    Params params = operator_defaults(layer->rule->op);
    params.norm.epsilon = onnx_real(layer, "epsilon", 1e-12F);
    return onnx_normalized(f, layer->rule->op, &params, x, onnx_input(layer, scale), bias);
}

static bool convert_skip_norm(OnnxLayer *layer)
{
    enum { INPUT, SKIP, SCALE, SHIFT };
    enum { NORMALIZED, MEAN, SPREAD, SUM };
    Formula f = {layer->importer};
    bool shifts = layer->rule->op == &op_layer_norm;
    if (onnx_output_is_read(layer, MEAN) || onnx_output_is_read(layer, SPREAD))
        return fail(f.importer->error, ERROR_UNSUPPORTED, "it has the outputs of training");
    Value sum = plus_input(&f, layer, layer->inputs[INPUT], SHIFT + shifts);
    layer->outputs[SUM] = sum = binary(&f, &op_add, sum, layer->inputs[SKIP]);
    Value y = normalized_rows(&f, layer, sum, SCALE, shifts ? onnx_input(layer, SHIFT) : NULL);
    return formula_end(&f, y, &layer->outputs[NORMALIZED]);
}

static bool convert_embedding_norm(OnnxLayer *layer)
{
    enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, SHIFT, MASK, POSITION_IDS };
    enum { NORMALIZED, LENGTHS, SUM };
    Formula f = {layer->importer};
    const Value *x = layer->inputs;
    const int32_t *dims = x[WORD_IDS].shape.dims;
    onnx_integer(layer, "mask_index_type", 1); /* it only says whether the lengths are needed */
    if (!onnx_input(layer, WORDS) || !onnx_input(layer, POSITIONS) || x[WORD_IDS].shape.rank != 2 ||
        !onnx_input(layer, SEGMENT_IDS) != !onnx_input(layer, SEGMENTS))
        return fail(f.importer->error, ERROR_INVALID, "its ids do not fit its tables");
    Value places = onnx_input(layer, POSITION_IDS) ? x[POSITION_IDS] : counting(&f, dims[1], 0);
    Value sum = binary(&f, &op_add, gathered(&f, x[WORDS], x[WORD_IDS], 0),
                       gathered(&f, x[POSITIONS], places, 0));
    if (onnx_input(layer, SEGMENTS))
        sum = binary(&f, &op_add, sum, gathered(&f, x[SEGMENTS], x[SEGMENT_IDS], 0));
    layer->outputs[SUM] = sum;
    layer->outputs[LENGTHS] = onnx_input(layer, MASK)
                                  ? STEP(&f, lower_reduce, &op_reduce_sum, &x[MASK], 1U << 1, false)
                                  : filled(&f, DTYPE_I32, (Shape){1, {dims[0]}}, 0);
    Value y = normalized_rows(&f, layer, sum, SCALE, onnx_input(layer, SHIFT));
    return formula_end(&f, y, &layer->outputs[NORMALIZED]);
}

const OnnxRule ONNX_FUSED_RULES[] = {
    {"com.microsoft.FusedConv", convert_activated, 2, 4, RULE_FLOATS, .inner = "Conv"},
    {"com.microsoft.FusedGemm", convert_activated, 2, 3, RULE_FLOATS, .inner = "Gemm"},
    {"com.microsoft.BiasGelu", convert_biased, 2, 2, RULE_FLOATS, &op_gelu},
    {"com.microsoft.FastGelu", convert_biased, 1, 2, RULE_FLOATS, &op_gelu_tanh},
    {"com.microsoft.SkipLayerNormalization", convert_skip_norm, 3, 5,
     RULE_FLOATS | RULE_SEVERAL_OUTPUTS, &op_layer_norm},
    {"com.microsoft.SkipSimplifiedLayerNormalization", convert_skip_norm, 3, 4,
     RULE_FLOATS | RULE_SEVERAL_OUTPUTS, &op_rms_norm},
    {"com.microsoft.EmbedLayerNormalization", convert_embedding_norm, 1, 9, RULE_SEVERAL_OUTPUTS,
     &op_layer_norm},
    {0},
};
