/* Layers that compute element by element. */
#include <math.h>

#include "ops/import/lowering/formula.h"

#define MAX_OPERANDS 3

/* The order of the elements does not matter, so the result is seen as the operand is. */
static bool emit_as_stored(Importer *importer, const Operator *op, const Params *params, Value x,
                           Value *ret)
{
    Value stored = value_is_constant(&x) ? x : value_of_tensor(importer->graph, x.tensor);
    if (!importer_emit_one(importer, op, params, &stored, ret))
        return false;
    ret->shape = x.shape;
    if (!value_is_constant(&x))
        ret->view = x.view;
    return true;
}

static bool emit_map(Importer *importer, const Operator *op, const Params *params,
                     const Value *operands, Value *ret)
{
    Shape shape = operands[0].shape;
    for (int i = 1; i < op->min_inputs; i++)
        if (!lower_common_shape(importer, &shape, &operands[i].shape, &shape))
            return false;
    if (shape_elements(&shape) == 0) {
        DType dtype = op->row.converts ? params->map.to
                      : op->row.tests  ? DTYPE_BOOL
                                       : operands[0].dtype;
        *ret = value_of_data(importer->layer, dtype, &shape, NULL);
        return true;
    }
    if (op->min_inputs == 1)
        return emit_as_stored(importer, op, params, operands[0], ret);

    Value ordered[MAX_OPERANDS] = {{0}}, result;
    for (int i = 0; i < op->min_inputs; i++)
        ordered[i] = value_with_rank(&operands[i], shape.rank);
    AxisList order = storage_order(importer, ordered, op->min_inputs), back = order_inverse(&order);
    for (int i = 0; i < op->min_inputs; i++)
        ordered[i] = value_transposed(&ordered[i], &order);
    if (!importer_emit(importer, op, params, (const Value *[]){ordered, ordered + 1, ordered + 2},
                       op->min_inputs, &result))
        return false;
    result.shape.rank = shape.rank; /* scalars are stored with one axis */
    *ret = value_transposed(&result, &back);
    return true;
}

static bool convert(Importer *importer, const Operator *op, const Value *x, DType dtype, Value *ret)
{
    Params params = operator_defaults(op);
    params.map.to = dtype;
    return emit_map(importer, op, &params, x, ret);
}

bool lower_cast(Importer *importer, const Value *x, DType dtype, Value *ret)
{
    if (x->dtype == dtype) {
        *ret = *x;
        return true;
    }
    return value_is_constant(x) ? constant_cast(importer, x, dtype, ret)
                                : convert(importer, &op_cast, x, dtype, ret);
}

bool lower_reinterpret(Importer *importer, const Value *x, Quant quant, Value *ret)
{
    *ret = *x;
    Quant *has = value_is_constant(x) ? &ret->quant : &importer->graph->tensors[x->tensor].quant;
    if (has->scale == 0 || value_is_constant(x))
        *has = quant;
    if (has->scale == quant.scale && has->zero_point == quant.zero_point)
        return true;
    Quant of_layer = importer->layer_quant;
    importer->layer_quant = quant;
    bool copied = convert(importer, &op_cast, x, x->dtype, ret);
    importer->layer_quant = of_layer;
    return copied;
}

bool lower_widen(Importer *importer, const Value *x, Value *ret)
{
    if (importer->plain_codes || !dtype_is_quantized(x->dtype))
        return lower_cast(importer, x, dtype_is_quantized(x->dtype) ? DTYPE_I32 : x->dtype, ret);
    return convert(importer, &op_dequantize, x, DTYPE_F32, ret);
}

bool lower_narrow(Importer *importer, const Value *x, DType dtype, Value *ret)
{
    if (importer->plain_codes || !dtype_is_quantized(dtype))
        return lower_cast(importer, x, dtype, ret);
    return convert(importer, &op_quantize, x, dtype, ret);
}

bool lower_map(Importer *importer, const Operator *op, const Params *params, const Value *operands,
               Value *ret)
{
    DType dtype = operands[0].dtype;
    if (!dtype_is_quantized(dtype) || op->row.converts ||
        !(importer->plain_codes || op->row.float_only))
        return emit_map(importer, op, params, operands, ret);
    Value wide[MAX_OPERANDS] = {{0}};
    for (int i = 0; i < op->min_inputs; i++)
        if (!lower_widen(importer, &operands[i], &wide[i]))
            return false;
    return emit_map(importer, op, params, wide, ret) &&
           (op->row.tests || lower_narrow(importer, ret, dtype, ret));
}

bool lower_unary(Importer *importer, const Operator *op, const Params *params, const Value *x,
                 Value *ret)
{
    return lower_map(importer, op, params, x, ret);
}

bool lower_binary(Importer *importer, const Operator *op, const Params *params, const Value *a,
                  const Value *b, Value *ret)
{
    return lower_map(importer, op, params, (Value[]){*a, *b}, ret);
}

/* The bits that some exponent has, or -1 unless all are constant, whole and not negative. */
static int64_t exponent_bits(const Value *exponent)
{
    int64_t bits = value_is_constant(exponent) ? 0 : -1;
    for (int64_t i = 0; bits >= 0 && i < shape_elements(&exponent->shape); i++) {
        int64_t whole = value_integer(exponent, i);
        bits |= (double)whole == value_real(exponent, i) ? whole : -1;
    }
    return bits < 0 ? -1 : bits;
}

/* Integers are multiplied, since a float would lose their low bits. */
static Value whole_power(Formula *f, Value x, Value exponent)
{
    int64_t bits = exponent_bits(&exponent);
    if (bits < 0)
        FORMULA_FAIL(f, ERROR_UNSUPPORTED,
                     "an integer's exponent must be a constant whole number, from 0 on");
    Shape shape = STEP(f, lower_broadcast, &exponent, &x.shape).shape;
    Value result = filled(f, x.dtype, shape, 1);
    exponent = cast_to(f, exponent, DTYPE_I64);
    for (int bit = 0; bit < 63 && bits >> bit > 0; bit++) {
        x = bit > 0 ? unary(f, &op_square, x) : x;
        Value is_set = cast_to(f, with_number(f, &op_and, exponent, ldexp(1, bit)), DTYPE_BOOL);
        if (bits >> bit & 1)
            result = choose(f, is_set, binary(f, &op_mul, result, x), result);
    }
    return result;
}

bool lower_power(Importer *importer, const Value *x, const Value *exponent, Value *ret)
{
    Formula f = {importer};
    bool is_number = value_is_number(exponent) && exponent->shape.rank <= x->shape.rank;
    double power = is_number ? value_real(exponent, 0) : 0;
    if (power == 2 || power == 3) {
        Value square = unary(&f, &op_square, *x);
        return formula_end(&f, power == 2 ? square : binary(&f, &op_mul, square, *x), ret);
    }
    if (!dtype_is_float(x->dtype) && (!value_is_constant(x) || exponent_bits(exponent) >= 0))
        return formula_end(&f, whole_power(&f, *x, *exponent), ret);
    Value base = dtype_is_float(x->dtype) ? *x : cast_to(&f, *x, DTYPE_F32);
    Value result = power == 0.5 || power == -0.5
                       ? unary(&f, power > 0 ? &op_sqrt : &op_rsqrt, base)
                       : binary(&f, &op_pow, base, cast_to(&f, *exponent, base.dtype));
    return formula_end(&f, cast_to(&f, result, x->dtype), ret);
}
