/* TFLite's layers that compute element by element, and its conversions. */
#include <math.h>

#include "ops/import/tflite/reader.h"

enum { ONLY_FIELD }; /* these layers' option tables have one field that matters */

static bool convert_map(TfliteLayer *layer)
{
    const TfliteRule *rule = layer->rule;
    DType dtype = layer->inputs[0].dtype;
    if (rule->codes && dtype_is_quantized(dtype))
        return tflite_look_up(layer);
    Params params = operator_defaults(rule->op);
    Activation activation = ACTIVATION_NONE;
    if (rule->options_type && !tflite_activation(layer, ONLY_FIELD, &activation))
        return false;
    Formula f = {layer->importer};
    params.activation = dtype_is_integer(dtype) ? ACTIVATION_NONE : activation;
    Value y = STEP(&f, lower_map, rule->op, &params, layer->inputs);
    return formula_end(&f, dtype_is_integer(dtype) ? tflite_activated(&f, y, activation) : y,
                       layer->outputs);
}

static bool emit_unary(TfliteLayer *layer, const Operator *op, const Params *params)
{
    return lower_unary(layer->importer, op, params, &layer->inputs[0], layer->outputs);
}

static bool convert_leaky_relu(TfliteLayer *layer)
{
    Params params = operator_defaults(&op_leaky_relu);
    params.map.a = flat_float(&layer->options, ONLY_FIELD);
    return emit_unary(layer, &op_leaky_relu, &params);
}

static bool emit_clip(TfliteLayer *layer, float low)
{
    Params params = operator_defaults(&op_clip);
    params.map.a = low;
    params.map.b = 1;
    return emit_unary(layer, &op_clip, &params);
}

static bool convert_relu_around_zero(TfliteLayer *layer)
{
    return emit_clip(layer, -1);
}

static bool convert_relu_to_one(TfliteLayer *layer)
{
    return emit_clip(layer, 0);
}

static bool convert_relu(TfliteLayer *layer)
{
    Formula f = {layer->importer};
    if (!dtype_is_integer(layer->inputs[0].dtype))
        return convert_map(layer);
    return formula_end(&f, tflite_activated(&f, layer->inputs[0], ACTIVATION_RELU), layer->outputs);
}

static bool convert_gelu(TfliteLayer *layer)
{
    return emit_unary(layer, tflite_byte_option(layer, ONLY_FIELD) ? &op_gelu_tanh : &op_gelu,
                      NULL);
}

static bool convert_add_all(TfliteLayer *layer)
{
    Formula f = {layer->importer};
    Value sum = STEP(&f, lower_widen, &layer->inputs[0]);
    for (int i = 1; i < layer->input_count; i++)
        sum = binary(&f, &op_add, sum, STEP(&f, lower_widen, &layer->inputs[i]));
    return formula_end(&f, STEP(&f, lower_narrow, &sum, layer->inputs[0].dtype), layer->outputs);
}

/* By repeated squaring. Above 31, an exponent either overflows or counts only by its parity. */
static Value integer_power(Formula *f, Value base, Value exponent)
{
    Value parity = with_number(f, &op_and, exponent, 1);
    exponent = binary(f, &op_minimum, exponent, with_number(f, &op_add, parity, 30));
    Value one = number(f, base.dtype, 1), product = one;
    for (int bit = 1; bit < 32; bit *= 2) {
        base = bit > 1 ? unary(f, &op_square, base) : base;
        Value taken = with_number(f, &op_not_equal, with_number(f, &op_and, exponent, bit), 0);
        product = binary(f, &op_mul, product, choose(f, taken, base, one));
    }
    return product;
}

static bool convert_power(TfliteLayer *layer)
{
    const Value *base = &layer->inputs[0], *exponent = &layer->inputs[1];
    Formula f = {layer->importer};
    if (base->dtype == DTYPE_I32)
        return formula_end(&f, integer_power(&f, *base, *exponent), layer->outputs);
    return lower_power(layer->importer, base, exponent, layer->outputs);
}

/* Rounding x / y down would be wrong where that quotient was itself rounded up to a whole number.
 * So the remainder comes off first, and one more goes if its sign is not the divisor's. */
static Value floored_quotient(Formula *f, Value x, Value y)
{
    Value rest = binary(f, &op_fmod, x, y);
    Value quotient = binary(f, &op_div, binary(f, &op_sub, x, rest), y);
    if (dtype_is_float(x.dtype))
        quotient = unary(f, &op_round, quotient);
    Value signs = binary(f, &op_mul, unary(f, &op_sign, rest), unary(f, &op_sign, y));
    return binary(f, &op_add, quotient, with_number(f, &op_minimum, signs, 0));
}

/* These take 8-bit operands as plain integers. */
static bool convert_on_plain_numbers(TfliteLayer *layer)
{
    Formula f = {layer->importer};
    Value x = tflite_plain(&f, layer->inputs[0]), y = tflite_plain(&f, layer->inputs[1]);
    Value result = layer->rule->op ? binary(&f, layer->rule->op, x, y) : floored_quotient(&f, x, y);
    return formula_end(&f, cast_to(&f, result, layer->inputs[0].dtype), layer->outputs);
}

/* The smaller leg over the larger keeps the arctangent's argument within 1. */
static bool convert_atan2(TfliteLayer *layer)
{
    Formula f = {layer->importer};
    Value y = layer->inputs[0], x = layer->inputs[1];
    Value rise = unary(&f, &op_abs, y), run = unary(&f, &op_abs, x);
    Value larger = binary(&f, &op_maximum, rise, run);
    larger = choose(&f, with_number(&f, &op_equal, larger, 0), number(&f, x.dtype, 1), larger);
    Value angle =
        unary(&f, &op_atan, binary(&f, &op_div, binary(&f, &op_minimum, rise, run), larger));
    angle = choose(&f, binary(&f, &op_greater, rise, run),
                   binary(&f, &op_sub, number(&f, x.dtype, M_PI_2), angle), angle);
    angle = choose(&f, with_number(&f, &op_less, x, 0),
                   binary(&f, &op_sub, number(&f, x.dtype, M_PI), angle), angle);
    return formula_end(
        &f, choose(&f, with_number(&f, &op_less, y, 0), unary(&f, &op_neg, angle), angle),
        layer->outputs);
}

/* Codes are copied, whatever their scales. */
static bool convert_select(TfliteLayer *layer)
{
    Formula f = {layer->importer};
    const Value *inputs = layer->inputs;
    Value chosen = choose(&f, inputs[0], tflite_plain(&f, inputs[1]), tflite_plain(&f, inputs[2]));
    return formula_end(&f, cast_to(&f, chosen, inputs[1].dtype), layer->outputs);
}

/* In the first version, a list of conditions chooses along the first axis. */
static bool convert_select_rows(TfliteLayer *layer)
{
    Value *condition = &layer->inputs[0];
    Shape rows = {layer->inputs[1].shape.rank, {condition->shape.dims[0], 1, 1, 1, 1, 1}};
    return (condition->shape.rank != 1 || rows.rank < 2 ||
            lower_reshape(layer->importer, condition, &rows, condition)) &&
           convert_select(layer);
}

static bool convert_to_declared_type(TfliteLayer *layer)
{
    Params params = operator_defaults(layer->rule->op);
    params.map.to = layer->declared.dtype;
    return emit_unary(layer, layer->rule->op, &params);
}

static bool convert_dequantize(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    if (dtype_is_float(x->dtype))
        return lower_cast(layer->importer, x, DTYPE_F32, layer->outputs);
    if (!value_is_constant(x) || !dtype_is_quantized(x->dtype))
        return convert_to_declared_type(layer);
    Formula f = {layer->importer};
    Value scales = tflite_scales(&f, x, 0, 1);
    Value zero_point = value_of_data(x->name, DTYPE_I32, &(Shape){0}, &x->quant.zero_point);
    return !f.failed &&
           constant_dequantize(layer->importer, x, &scales, x->channel_scales ? NULL : &zero_point,
                               layer->weights->channel_axis, layer->outputs);
}

/* Pixels that become floats are a `dequantize`, which a job in 8 bits can take up as codes. */
static bool convert_cast(TfliteLayer *layer)
{
    const Value *x = &layer->inputs[0];
    Quant quant = importer_quant(layer->importer, x);
    if (!value_is_constant(x) && dtype_is_quantized(x->dtype) && quant.scale == 1 &&
        !quant.zero_point && layer->declared.dtype == DTYPE_F32)
        return convert_to_declared_type(layer);
    return lower_cast(layer->importer, x, layer->declared.dtype, layer->outputs);
}

#define UNARY(name, operator, ...)                                                                 \
    {                                                                                              \
        name, convert_map, 1, 1, .op = &(operator), __VA_ARGS__                                    \
    }
#define BINARY(name, operator, ...)                                                                \
    {                                                                                              \
        name, convert_map, 2, 2, .op = &(operator), __VA_ARGS__                                    \
    }

const TfliteRule TFLITE_ELEMENT_RULES[] = {
    BINARY("ADD", op_add, .options_type = 11),
    BINARY("SUB", op_sub, .options_type = 28),
    BINARY("MUL", op_mul, .options_type = 21),
    BINARY("DIV", op_div, .options_type = 29, .codes = div_codes),
    BINARY("MAXIMUM", op_maximum),
    BINARY("MINIMUM", op_minimum),
    BINARY("PRELU", op_prelu),
    BINARY("SQUARED_DIFFERENCE", op_squared_difference, .codes = squared_difference_codes),
    BINARY("EQUAL", op_equal, .codes = comparison_codes),
    BINARY("NOT_EQUAL", op_not_equal, .codes = comparison_codes),
    BINARY("LESS", op_less, .codes = comparison_codes),
    BINARY("LESS_EQUAL", op_less_equal, .codes = comparison_codes),
    BINARY("GREATER", op_greater, .codes = comparison_codes),
    BINARY("GREATER_EQUAL", op_greater_equal, .codes = comparison_codes),
    BINARY("LOGICAL_AND", op_and),
    BINARY("LOGICAL_OR", op_or),
    UNARY("LOGICAL_NOT", op_not),
    UNARY("RELU6", op_relu6),
    UNARY("LOGISTIC", op_logistic),
    UNARY("TANH", op_tanh),
    UNARY("HARD_SWISH", op_hard_swish),
    UNARY("ELU", op_elu),
    UNARY("EXP", op_exp, .codes = exp_codes),
    UNARY("LOG", op_log, .codes = log_codes),
    UNARY("SQRT", op_sqrt, .codes = sqrt_codes),
    UNARY("RSQRT", op_rsqrt, .codes = rsqrt_codes),
    UNARY("ABS", op_abs, .codes = abs_codes),
    UNARY("SQUARE", op_square),
    UNARY("NEG", op_neg),
    UNARY("SIGN", op_sign),
    UNARY("SIN", op_sin),
    UNARY("COS", op_cos),
    UNARY("FLOOR", op_floor),
    UNARY("CEIL", op_ceil),
    UNARY("ROUND", op_round),
    {"RELU", convert_relu, 1, 1, .op = &op_relu},
    {"RELU_N1_TO_1", convert_relu_around_zero, 1, 1},
    {"RELU_0_TO_1", convert_relu_to_one, 1, 1},
    {"LEAKY_RELU", convert_leaky_relu, 1, 1, 75},
    {"GELU", convert_gelu, 1, 1, 116},
    {"ADD_N", convert_add_all, 1, ANY_NUMBER},
    {"POW", convert_power, 2, 2},
    {"ATAN2", convert_atan2, 2, 2},
    {"FLOOR_DIV", convert_on_plain_numbers, 2, 2},
    {"FLOOR_MOD", convert_on_plain_numbers, 2, 2, .op = &op_mod},
    {"BITWISE_XOR", convert_on_plain_numbers, 2, 2, .op = &op_xor},
    {"SELECT", convert_select_rows, 3, 3},
    {"SELECT_V2", convert_select, 3, 3},
    {"QUANTIZE", convert_to_declared_type, 1, 1, .op = &op_quantize},
    {"DEQUANTIZE", convert_dequantize, 1, 1, .op = &op_dequantize, .weights = WEIGHTS_FIRST},
    {"CAST", convert_cast, 1, 1, .op = &op_dequantize},
    {0},
};
