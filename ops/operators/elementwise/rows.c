/* Turns each row of the table into an operator. */
#include <math.h>

#include "ops/operators/elementwise/evaluate.h"
#include "ops/operators/support/checks.h"

static const Field PAIR_FIELDS[] = {ACTIVATION_FIELD, {NULL}};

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
    {PARAM(map, to, choice), "The output's type.", "\"qasymm8\"", .choices = CODE_TYPES},
    {PARAM(map, ties_to_even, bool), "Whether a float half-way between codes goes to the even one.",
     "false"},
    {NULL},
};

static const Field DEQUANTIZE_FIELDS[] = {
    {PARAM(map, to, choice), "The output's type.", "\"f32\"", .choices = REAL_TYPES},
    {NULL},
};

static const Field CAST_FIELDS[] = {
    {PARAM(map, to, choice), "The output's type.", "\"f32\"", .choices = ANY_DTYPE_CHOICES},
    {NULL},
};

static bool choice_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                           Error *error)
{
    *ret = (Operand){"condition", TENSOR_INPUT, ROLE_ACTIVATION, DTYPE_BOOL, first->shape};
    return slot == 2 || twin_operand(params, first, slot, ret, error);
}

static bool slope_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                          Error *error)
{
    (void)params, (void)slot, (void)error;
    *ret = weights_operand(first, (Shape){1, {last_dimension(&first->shape)}});
    return true;
}

static bool settle_numbers(Node *node, Error *error)
{
    const Operator *op = node->op;
    MapParams *map = &node->params.map;
    if (!op->fields->name)
        *map = op->row.fixed;
    if (op->row.clamps)
        return map->a <= map->b ||
               fail_param(error, "low", "low is %g, and must not be above high, which is %g",
                          map->a, map->b);
    for (const Field *field = op->fields; field->name; field++)
        if (field->type == &field_float &&
            !expect_finite(field->offset == offsetof(Params, map.a) ? map->a : map->b, field->name,
                           error))
            return false;
    return true;
}

static bool expect_type(const ElementWise *row, const Tensor *x, Error *error)
{
    if (x->dtype == DTYPE_BOOL ? row->bools : dtype_is_integer(x->dtype) && row->integer)
        return true;
    if (row->no_floats)
        return fail_at(error, ERROR_UNSUPPORTED, "/dtype", "the input must be bool, not %s",
                       dtype_name(x->dtype));
    return (row->float_only ? expect_float : expect_float_or_quantized)(x, error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const ElementWise *row = &node->op->row;
    const Tensor *x = node_input(graph, node, 0);
    for (int slot = 1; slot < node->op->min_inputs; slot++) {
        const Tensor *y =
            require_input(graph, node, slot, slot == 1 ? "the second input" : "the condition",
                          slot == 1 ? x->dtype : DTYPE_BOOL, error);
        if (!y)
            return false;
        if (!broadcast_shapes(&output->shape, &y->shape, &output->shape))
            return fail(error, ERROR_INVALID,
                        "shapes %s and %s do not broadcast: from the last axis on, sizes must be "
                        "equal or 1",
                        shape_text(&output->shape).text, shape_text(&y->shape).text);
    }
    float low = row->output_range[0], width = row->output_range[1] - low;
    if (dtype_is_quantized(x->dtype) && width > 0)
        output->quant = (Quant){width / 256, dtype_min_code(x->dtype) - (int)(256 * low / width)};
    if (row->tests)
        output->dtype = DTYPE_BOOL;
    if (!dtype_is_float(x->dtype) && !dtype_is_quantized(x->dtype) && node->params.activation)
        return fail_param(error, "activation", "%s values take no activation",
                          dtype_name(x->dtype));
    return expect_type(row, x, error) && settle_numbers(node, error);
}

static bool infer_cast(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    (void)graph, (void)error;
    output->dtype = node->params.map.to;
    output->quant.scale = dtype_is_quantized(output->dtype) ? 1 : 0;
    return true;
}

static bool infer_quantize(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    output->dtype = node->params.map.to;
    return expect_float_or_quantized(node_input(graph, node, 0), error) &&
           (dtype_is_quantized(output->dtype) ||
            fail_param(error, "to", "the output cannot be %s", dtype_name(output->dtype)));
}

static bool infer_dequantize(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    output->dtype = node->params.map.to;
    if (!dtype_is_quantized(input->dtype))
        return fail_at(error, ERROR_INVALID, "/dtype",
                       "the input must be qasymm8 or qasymm8_signed, not %s",
                       dtype_name(input->dtype));
    return dtype_is_float(output->dtype) ||
           fail_param(error, "to", "the output cannot be %s", dtype_name(output->dtype));
}

/* A NaN stays one. */
static double held(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

/* Integers wrap around, and a division by zero gives zero. */
static int64_t integer_quotient(int64_t x, int64_t y)
{
    return y == 0 ? 0 : y == -1 ? -x : x / y;
}

static int64_t integer_remainder(int64_t x, int64_t y)
{
    return y == 0 || y == -1 ? 0 : x % y;
}

static double real_quotient(double x, double y)
{
    return x / y;
}

#define quotient(x, y) _Generic(x, int64_t : integer_quotient, default : real_quotient)(x, y)
#define left_over(x, y) _Generic(x, int64_t : integer_remainder, default : fmod)(x, y)
#define overshoots(rest, y) ((rest) != 0 && ((rest) < 0) != ((y) < 0))

/* It is as exact for a large x as for a small one. */
static double soft_plus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

#define ROW(name, summary, result, opencl, error, ...)                                             \
    static double real_##name(Reals operands)                                                      \
    {                                                                                              \
        UNUSED double x = operands.x, y = operands.y, z = operands.z, a = operands.a,              \
                      b = operands.b;                                                              \
        return result;                                                                             \
    }                                                                                              \
    UNUSED static int64_t integer_##name(int64_t x, UNUSED int64_t y, UNUSED int64_t z)            \
    {                                                                                              \
        UNUSED double a = 0, b = 0;                                                                \
        return (int64_t)(result);                                                                  \
    }                                                                                              \
    static double error_##name(Reals operands, UNUSED double r)                                    \
    {                                                                                              \
        UNUSED double x = operands.x, y = operands.y, z = operands.z, a = operands.a,              \
                      b = operands.b;                                                              \
        return error;                                                                              \
    }
#define UNUSED __attribute__((unused))
#include "ops/operators/elementwise/table.h"
#undef ROW

/* What rows say beyond the usual. */
/* clang-format off */
#define EXAMPLE(name, more) .example = "{\"op\":\"" #name "\",\"input\":[1,56,56,24]" more "}"
#define A(name, description, fallback) \
    {name, &field_float, offsetof(Params, map.a), description, fallback}
#define B(name, description, fallback) \
    {name, &field_float, offsetof(Params, map.b), description, fallback}
#define FIELDS(...) .fields = (const Field[]){__VA_ARGS__, {NULL}}
#define TWO_INPUTS .min_inputs = 2, .max_inputs = 2, .fields = PAIR_FIELDS, .operand = twin_operand
#define ARITHMETIC(name, codes) \
    TWO_INPUTS, .row.integer = integer_##name, .row.pair = &(codes), .row.cheap = true
#define FLOATS .row.float_only = true
#define INTEGERS_TOO(name) .row.integer = integer_##name
#define PLAIN_PAIR TWO_INPUTS, .fields = NO_FIELDS, FLOATS
#define COMPARES(name) PLAIN_PAIR, INTEGERS_TOO(name), .row.tests = true, .row.bools = true
#define LOGIC(name) \
    INTEGERS_TOO(name), .row.bools = true, .row.no_floats = true, .uses = {USE_CONDITION}
#define CLAMPS .row.clamps = true, .row.code = clamp_codes, .row.cheap = true

#pragma GCC diagnostic ignored "-Woverride-init"
#define ROW(op_name, op_summary, result, expression, error_bound, ...) \
    const Operator op_##op_name = { \
        .name = #op_name, .summary = (op_summary), EXAMPLE(op_name, ""), \
        .kind = KIND_ELEMENT_WISE, .fields = NO_FIELDS, .min_inputs = 1, .max_inputs = 1, \
        .uses = {USE_ANY}, .scale_rule = SCALE_OWN, .infer = infer, .macs = no_macs, \
        .reference = element_wise_reference, .bound = element_wise_bound, \
        .row.real = real_##op_name, .row.opencl = (expression), .row.error = error_##op_name, \
        __VA_ARGS__};
/* clang-format on */
#include "ops/operators/elementwise/table.h"

Activation node_as_activation(const Node *node)
{
    /* Files and JSON write a bound that is not there as a number this large. */
    const float unbounded = 1e38F;
    for (Activation each = ACTIVATION_RELU; node->op->row.clamps && each <= ACTIVATION_RELU1;
         each++) {
        RealRange bounds = activation_bounds(each);
        if (node->params.map.a == bounds.low &&
            MIN(node->params.map.b, unbounded) == MIN(bounds.high, unbounded))
            return each;
    }
    return ACTIVATION_NONE;
}
