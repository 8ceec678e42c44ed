/* TFLite's element-wise layers, reductions and conversions. */
#include "ops/import/tflite/reader.h"

/* Field numbers of the schema's option tables; most have one field that matters. */
enum { ONLY_FIELD };
enum { LRN_RADIUS, LRN_BIAS, LRN_ALPHA, LRN_BETA };

static bool convert_binary(TfliteLayer *layer)
{
    Params params = operator_defaults(layer->rule->op);
    return (layer->rule->options_type == 0 ||
            tflite_activation(layer, ONLY_FIELD, &params.activation)) &&
           lower_binary(layer->importer, layer->rule->op, &params, &layer->inputs[0],
                        &layer->inputs[1], layer->outputs);
}

static bool emit_unary(TfliteLayer *layer, const Params *params)
{
    return lower_unary(layer->importer, layer->rule->op, params, &layer->inputs[0], layer->outputs);
}

static bool convert_unary(TfliteLayer *layer)
{
    return emit_unary(layer, NULL);
}

static bool convert_leaky_relu(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_leaky_relu);
    params.map.a = flat_float(&layer->options, ONLY_FIELD);
    return emit_unary(layer, &params);
}

static bool emit_clip(TfliteLayer *layer, float low)
{
    Params params = operator_defaults(&op_clip);
    params.map.a = low;
    params.map.b = 1;
    return emit_unary(layer, &params);
}

static bool convert_relu_around_zero(TfliteLayer *layer)
{
    return emit_clip(layer, -1);
}

static bool convert_relu_to_one(TfliteLayer *layer)
{
    return emit_clip(layer, 0);
}

static bool convert_softmax(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_softmax);
    params.softmax.beta = flat_float(&layer->options, ONLY_FIELD);
    return importer_emit_one(layer->importer, &op_softmax, &params, layer->inputs, layer->outputs);
}

static bool convert_lrn(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_lrn);
    int32_t radius;
    if (!importer_window(layer->importer, "the radius", tflite_option(layer, LRN_RADIUS, 0), 0,
                         &radius))
        return false;
    params.lrn.window = 2 * radius + 1;
    params.lrn.kappa = flat_float(&layer->options, LRN_BIAS);
    params.lrn.alpha = flat_float(&layer->options, LRN_ALPHA) * (float)params.lrn.window;
    params.lrn.beta = flat_float(&layer->options, LRN_BETA);
    return importer_emit_one(layer->importer, &op_lrn, &params, layer->inputs, layer->outputs);
}

static bool convert_reduction(TfliteLayer *layer)
{
    Importer *importer = layer->importer;
    const Value *x = &layer->inputs[0];
    int64_t axes[2 * MAX_RANK];
    int count;
    unsigned set;
    return lower_integers(importer, &layer->inputs[1], "axes", COUNT_OF(axes), axes, &count) &&
           lower_axis_set(importer, axes, count, x->shape.rank, &set) &&
           lower_reduce(importer, layer->rule->op, x, set, tflite_byte_option(layer, ONLY_FIELD),
                        layer->outputs);
}

static bool convert_arg_max(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_arg_max);
    params.reduce.keep_dims = false;
    params.reduce.to = layer->declared.dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_I64;
    int64_t axis;
    return lower_exact_integers(layer->importer, &layer->inputs[1], "axis", 1, &axis) &&
           lower_search(layer->importer, &op_arg_max, &layer->inputs[0], axis, &params,
                        layer->outputs);
}

static bool convert_to_declared_type(TfliteLayer *layer)
{
    Params params = operator_defaults(layer->rule->op);
    params.map.to = layer->declared.dtype;
    return emit_unary(layer, &params);
}

static bool convert_dequantize(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    if (!value_is_constant(x) && x->dtype == DTYPE_F16)
        return fail(layer->importer->error, ERROR_UNSUPPORTED,
                    "a float16 operand must be constant");
    if (!value_is_constant(x))
        return convert_to_declared_type(layer);
    if (!dtype_is_quantized(x->dtype))
        return constant_cast(layer->importer, x, DTYPE_F32, layer->outputs);
    Shape count = {1, {MAX(x->channel_count, 1)}};
    Value scales = value_of_data(x->name, DTYPE_F32, &count,
                                 x->channel_scales ? x->channel_scales : &x->quant.scale);
    Value zero_point = value_of_data(x->name, DTYPE_I32, &(Shape){0}, &x->quant.zero_point);
    return constant_dequantize(layer->importer, x, &scales, x->channel_scales ? NULL : &zero_point,
                               layer->channel_axes[0], layer->outputs);
}

static bool convert_cast(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    DType to = layer->declared.dtype;
    if (value_is_constant(x))
        return constant_cast(layer->importer, x, to, layer->outputs);
    if (x->dtype == to) {
        layer->outputs[0] = *x;
        return true;
    }
    Quant quant = importer_quant(layer->importer, x);
    if (dtype_is_quantized(x->dtype) && to == DTYPE_F32 && quant.scale == 1 && !quant.zero_point)
        return convert_to_declared_type(layer);
    return fail(layer->importer->error, ERROR_UNSUPPORTED, "from %s to %s, on a computed tensor",
                dtype_name(x->dtype), dtype_name(to));
}

const TfliteRule TFLITE_ARITHMETIC_RULES[] = {
    {"ADD", convert_binary, 2, 2, 11, .op = &op_add},
    {"SUB", convert_binary, 2, 2, 28, .op = &op_sub},
    {"MUL", convert_binary, 2, 2, 21, .op = &op_mul},
    {"DIV", convert_binary, 2, 2, 29, .op = &op_div},
    {"MAXIMUM", convert_binary, 2, 2, 0, .op = &op_maximum},
    {"MINIMUM", convert_binary, 2, 2, 0, .op = &op_minimum},
    {"PRELU", convert_binary, 2, 2, 0, .op = &op_prelu},
    {"RELU", convert_unary, 1, 1, 0, .op = &op_relu},
    {"RELU6", convert_unary, 1, 1, 0, .op = &op_relu6},
    {"RELU_N1_TO_1", convert_relu_around_zero, 1, 1, 0, .op = &op_clip},
    {"RELU_0_TO_1", convert_relu_to_one, 1, 1, 0, .op = &op_clip},
    {"LEAKY_RELU", convert_leaky_relu, 1, 1, 75, .op = &op_leaky_relu},
    {"LOGISTIC", convert_unary, 1, 1, 0, .op = &op_logistic},
    {"TANH", convert_unary, 1, 1, 0, .op = &op_tanh},
    {"EXP", convert_unary, 1, 1, 0, .op = &op_exp},
    {"HARD_SWISH", convert_unary, 1, 1, 0, .op = &op_hard_swish},
    {"SOFTMAX", convert_softmax, 1, 1, 9},
    {"LOCAL_RESPONSE_NORMALIZATION", convert_lrn, 1, 1, 13},
    {"MEAN", convert_reduction, 2, 2, 27, .op = &op_mean},
    {"REDUCE_MAX", convert_reduction, 2, 2, 27, .op = &op_reduce_max},
    {"ARG_MAX", convert_arg_max, 2, 2},
    {"QUANTIZE", convert_to_declared_type, 1, 1, 0, .op = &op_quantize},
    {"DEQUANTIZE", convert_dequantize, 1, 1, 0, .op = &op_dequantize, .has_weights = true},
    {"CAST", convert_cast, 1, 1, 0, .op = &op_dequantize},
    {0},
};
