/* ONNX's element-wise layers. */
#include <math.h>
#include <string.h>

#include "ops/import/onnx/reader.h"

static bool convert_binary(OnnxLayer *layer)
{
    layer->outputs[0] = layer->inputs[0];
    for (int i = 1; i < layer->input_count; i++)
        if (!lower_binary_folding(layer->importer, layer->rule->op, layer->outputs,
                                  &layer->inputs[i], layer->outputs))
            return false;
    return true;
}

static bool convert_mean(OnnxLayer *layer)
{
    Formula f = {layer->importer, !convert_binary(layer)};
    return formula_end(&f, with_number(&f, &op_div, layer->outputs[0], layer->input_count),
                       layer->outputs);
}

/* As a product it can go into the weights of the layer before. */
static bool convert_negation(OnnxLayer *layer)
{
    const Value *x = &layer->inputs[0];
    return dtype_is_float(x->dtype)
               ? lower_scale(layer->importer, x, -1, layer->outputs)
               : lower_unary(layer->importer, &op_neg, NULL, x, layer->outputs);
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
    static const Choice FORMS[] = {{"none", false}, {"tanh", true}, {NULL}};
    int by_tanh;
    return onnx_choice(layer, "approximate", FORMS, &by_tanh) &&
           lower_unary(layer->importer, by_tanh ? &op_gelu_tanh : &op_gelu, NULL, &layer->inputs[0],
                       layer->outputs);
}

static Value elu(Formula *f, Value x, float alpha)
{
    Params params = operator_defaults(&op_elu);
    params.map.a = alpha;
    return STEP(f, lower_unary, &op_elu, &params, &x);
}

static bool convert_selu(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value y = elu(&f, layer->inputs[0], onnx_real(layer, "alpha", 1.67326319F));
    return formula_end(&f, with_number(&f, &op_mul, y, onnx_real(layer, "gamma", 1.05070102F)),
                       layer->outputs);
}

static bool convert_celu(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    float alpha = onnx_real(layer, "alpha", 1);
    if (alpha <= 0)
        return fail(layer->importer->error, ERROR_UNSUPPORTED, "alpha is %g", alpha);
    Value y = with_number(&f, &op_mul, elu(&f, with_number(&f, &op_div, x, alpha), 1), alpha);
    return formula_end(&f, y, layer->outputs);
}

static bool convert_swish(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    float alpha = onnx_real(layer, "alpha", strcmp(layer->rule->name, "Swish") == 0 ? 1 : 1.702F);
    Value y = alpha == 1 ? unary(&f, &op_silu, x)
                         : binary(&f, &op_mul, x,
                                  unary(&f, &op_logistic, with_number(&f, &op_mul, x, alpha)));
    return formula_end(&f, y, layer->outputs);
}

/* An activation of the first input, times the second. */
static bool convert_gated(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    f.failed = !onnx_convert_as(layer, layer->rule->inner, layer->inputs, 1, layer->outputs);
    return formula_end(&f, binary(&f, &op_mul, layer->outputs[0], layer->inputs[1]),
                       layer->outputs);
}

static bool convert_softsign(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    return formula_end(&f,
                       binary(&f, &op_div, x, with_number(&f, &op_add, unary(&f, &op_abs, x), 1)),
                       layer->outputs);
}

static bool convert_thresholded_relu(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0],
          above = with_number(&f, &op_greater, x, onnx_real(layer, "alpha", 1));
    return formula_end(&f, choose(&f, above, x, number(&f, x.dtype, 0)), layer->outputs);
}

static bool convert_shrink(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    float limit = onnx_real(layer, "lambd", 0.5F), bias = onnx_real(layer, "bias", 0);
    Value above = choose(&f, with_number(&f, &op_greater, x, limit),
                         with_number(&f, &op_sub, x, bias), number(&f, x.dtype, 0));
    return formula_end(
        &f,
        choose(&f, with_number(&f, &op_less, x, -limit), with_number(&f, &op_add, x, bias), above),
        layer->outputs);
}

static bool convert_is_infinite(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    Value above =
        with_number(&f, &op_equal, x, onnx_integer(layer, "detect_positive", 1) ? INFINITY : NAN);
    Value below =
        with_number(&f, &op_equal, x, onnx_integer(layer, "detect_negative", 1) ? -INFINITY : NAN);
    return formula_end(&f, binary(&f, &op_or, above, below), layer->outputs);
}

static bool convert_bitwise_not(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    return formula_end(&f, with_number(&f, &op_xor, x, x.dtype == DTYPE_QASYMM8 ? UINT8_MAX : -1),
                       layer->outputs);
}

/* A shift multiplies or divides by a power of two. One that is out of range leaves only the sign.
 */
static bool convert_shift(OnnxLayer *layer)
{
    static const Choice DIRECTIONS[] = {{"LEFT", true}, {"RIGHT", false}, {NULL}};
    int left;
    Formula f = {layer->importer, !onnx_choice(layer, "direction", DIRECTIONS, &left)};
    Value x = cast_to(&f, layer->inputs[0], DTYPE_I64),
          y = cast_to(&f, layer->inputs[1], DTYPE_I64);
    Value two = number(&f, DTYPE_I64, 2), exponents = counting(&f, 64, 0);
    Value power =
        gathered(&f, STEP(&f, lower_power, &two, &exponents), with_number(&f, &op_and, y, 63), 0);
    Value fits = binary(&f, &op_and, with_number(&f, &op_greater_equal, y, 0),
                        with_number(&f, &op_less, y, left ? 64 : 63));
    Value moved =
        left ? binary(&f, &op_mul, x, power)
             : binary(&f, &op_div, binary(&f, &op_and, x, unary(&f, &op_neg, power)), power);
    Value sign =
        left ? number(&f, DTYPE_I64, 0) : with_number(&f, &op_minimum, unary(&f, &op_sign, x), 0);
    return formula_end(&f, cast_to(&f, choose(&f, fits, moved, sign), layer->inputs[0].dtype),
                       layer->outputs);
}

static bool convert_mod(OnnxLayer *layer)
{
    return lower_map(layer->importer, onnx_integer(layer, "fmod", 0) ? &op_fmod : &op_mod, NULL,
                     layer->inputs, layer->outputs);
}

static bool convert_power(OnnxLayer *layer)
{
    return lower_power(layer->importer, &layer->inputs[0], &layer->inputs[1], layer->outputs);
}

static bool convert_where(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    return formula_end(&f, choose(&f, layer->inputs[0], layer->inputs[1], layer->inputs[2]),
                       layer->outputs);
}

/* False if the bound is not known at import. */
static bool read_bound(OnnxLayer *layer, const char *name, int index, float fallback, float *ret)
{
    const Value *bound = onnx_input(layer, index);
    if (bound && !value_is_number(bound))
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
    if (!dtype_is_float(y->dtype) || !read_bound(layer, "min", 1, -INFINITY, &params.map.a) ||
        !read_bound(layer, "max", 2, INFINITY, &params.map.b))
        return (!onnx_input(layer, 1) ||
                lower_binary(importer, &op_maximum, NULL, y, &layer->inputs[1], y)) &&
               (!onnx_input(layer, 2) ||
                lower_binary(importer, &op_minimum, NULL, y, &layer->inputs[2], y));
    params.map.a = MIN(params.map.a, params.map.b);
    if (params.map.a == 0 && (params.map.b == 6 || params.map.b == INFINITY))
        return lower_unary(importer, params.map.b == 6 ? &op_relu6 : &op_relu, NULL, y, y);
    return lower_unary(importer, &op_clip, &params, y, y);
}

static bool convert_relu(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value x = layer->inputs[0];
    return formula_end(
        &f, dtype_is_float(x.dtype) ? unary(&f, &op_relu, x) : with_number(&f, &op_maximum, x, 0),
        layer->outputs);
}

const OnnxRule ONNX_ELEMENT_RULES[] = {
    {"Add", convert_binary, 2, 2, 0, &op_add},
    {"Sub", convert_binary, 2, 2, 0, &op_sub},
    {"Mul", convert_binary, 2, 2, 0, &op_mul},
    {"Div", convert_binary, 2, 2, 0, &op_div},
    {"Equal", convert_binary, 2, 2, 0, &op_equal},
    {"Less", convert_binary, 2, 2, 0, &op_less},
    {"LessOrEqual", convert_binary, 2, 2, 0, &op_less_equal},
    {"Greater", convert_binary, 2, 2, 0, &op_greater},
    {"GreaterOrEqual", convert_binary, 2, 2, 0, &op_greater_equal},
    {"And", convert_binary, 2, 2, 0, &op_and},
    {"Or", convert_binary, 2, 2, 0, &op_or},
    {"Xor", convert_binary, 2, 2, 0, &op_xor},
    {"BitwiseAnd", convert_binary, 2, 2, 0, &op_and},
    {"BitwiseOr", convert_binary, 2, 2, 0, &op_or},
    {"BitwiseXor", convert_binary, 2, 2, 0, &op_xor},
    {"Sum", convert_binary, 1, ANY_NUMBER, 0, &op_add},
    {"Mean", convert_mean, 1, ANY_NUMBER, RULE_FLOATS, &op_add},
    {"Max", convert_binary, 1, ANY_NUMBER, 0, &op_maximum},
    {"Min", convert_binary, 1, ANY_NUMBER, 0, &op_minimum},
    {"PRelu", convert_binary, 2, 2, RULE_FLOATS | RULE_FROM_FIRST_OPSET, &op_prelu},
    {"Pow", convert_power, 2, 2},
    {"BitShift", convert_shift, 2, 2},
    {"Mod", convert_mod, 2, 2},
    {"Where", convert_where, 3, 3},
    {"Clip", convert_clip, 1, 3},
    {"Neg", convert_negation, 1, 1},
    {"Relu", convert_relu, 1, 1},
    {"BitwiseNot", convert_bitwise_not, 1, 1},
    {"Not", convert_unary, 1, 1, 0, &op_not},
    {"Abs", convert_unary, 1, 1, 0, &op_abs},
    {"Sign", convert_unary, 1, 1, 0, &op_sign},
    {"LeakyRelu", convert_unary, 1, 1, RULE_FLOATS, &op_leaky_relu},
    {"Sigmoid", convert_unary, 1, 1, RULE_FLOATS, &op_logistic},
    {"HardSigmoid", convert_unary, 1, 1, RULE_FLOATS, &op_hard_sigmoid},
    {"HardSwish", convert_unary, 1, 1, RULE_FLOATS, &op_hard_swish},
    {"Elu", convert_unary, 1, 1, RULE_FLOATS, &op_elu},
    {"Softplus", convert_unary, 1, 1, RULE_FLOATS, &op_softplus},
    {"Mish", convert_unary, 1, 1, RULE_FLOATS, &op_mish},
    {"Exp", convert_unary, 1, 1, RULE_FLOATS, &op_exp},
    {"Log", convert_unary, 1, 1, RULE_FLOATS, &op_log},
    {"Expm1", convert_unary, 1, 1, RULE_FLOATS, &op_expm1},
    {"Log1p", convert_unary, 1, 1, RULE_FLOATS, &op_log1p},
    {"Sqrt", convert_unary, 1, 1, RULE_FLOATS, &op_sqrt},
    {"Reciprocal", convert_unary, 1, 1, RULE_FLOATS, &op_reciprocal},
    {"Erf", convert_unary, 1, 1, RULE_FLOATS, &op_erf},
    {"Floor", convert_unary, 1, 1, RULE_FLOATS, &op_floor},
    {"Ceil", convert_unary, 1, 1, RULE_FLOATS, &op_ceil},
    {"Round", convert_unary, 1, 1, RULE_FLOATS, &op_round},
    {"Sin", convert_unary, 1, 1, RULE_FLOATS, &op_sin},
    {"Cos", convert_unary, 1, 1, RULE_FLOATS, &op_cos},
    {"Tan", convert_unary, 1, 1, RULE_FLOATS, &op_tan},
    {"Asin", convert_unary, 1, 1, RULE_FLOATS, &op_asin},
    {"Acos", convert_unary, 1, 1, RULE_FLOATS, &op_acos},
    {"Atan", convert_unary, 1, 1, RULE_FLOATS, &op_atan},
    {"Sinh", convert_unary, 1, 1, RULE_FLOATS, &op_sinh},
    {"Cosh", convert_unary, 1, 1, RULE_FLOATS, &op_cosh},
    {"Tanh", convert_unary, 1, 1, RULE_FLOATS, &op_tanh},
    {"Asinh", convert_unary, 1, 1, RULE_FLOATS, &op_asinh},
    {"Acosh", convert_unary, 1, 1, RULE_FLOATS, &op_acosh},
    {"Atanh", convert_unary, 1, 1, RULE_FLOATS, &op_atanh},
    {"IsNaN", convert_unary, 1, 1, RULE_FLOATS, &op_is_nan},
    {"IsInf", convert_is_infinite, 1, 1, RULE_FLOATS},
    {"Gelu", convert_gelu, 1, 1, RULE_FLOATS},
    {"Selu", convert_selu, 1, 1, RULE_FLOATS},
    {"Celu", convert_celu, 1, 1, RULE_FLOATS},
    {"Swish", convert_swish, 1, 1, RULE_FLOATS},
    {"com.microsoft.QuickGelu", convert_swish, 1, 1, RULE_FLOATS},
    {"com.microsoft.Gelu", convert_unary, 1, 1, RULE_FLOATS, &op_gelu},
    {"SwiGLU", convert_gated, 2, 2, RULE_FLOATS, .inner = "Swish"},
    {"GeGLU", convert_gated, 2, 2, RULE_FLOATS, .inner = "Gelu"},
    {"Softsign", convert_softsign, 1, 1, RULE_FLOATS},
    {"ThresholdedRelu", convert_thresholded_relu, 1, 1, RULE_FLOATS},
    {"Shrink", convert_shrink, 1, 1, RULE_FLOATS},
    {0},
};
