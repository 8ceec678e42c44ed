/* 8-bit products whose scales and zero points are known only when they run. */
#include <float.h>

#include "ops/import/lowering/formula.h"

static Value held(Formula *f, Value x, double low, double high)
{
    Params params = operator_defaults(&op_clip);
    params.map.a = (float)low;
    params.map.b = (float)high;
    return STEP(f, lower_unary, &op_clip, &params, &x);
}

bool lower_dynamic_quantize(Importer *importer, const Value *x, unsigned axes, DType dtype,
                            bool symmetric, Quantized *ret)
{
    Formula f = {importer};
    Quant of_layer = importer->layer_quant;
    importer->layer_quant = (Quant){0};
    double lowest = dtype_min_code(dtype) + symmetric, highest = dtype_max_code(dtype);
    Value high = held(
        &f, reduced(&f, &op_reduce_max, symmetric ? unary(&f, &op_abs, *x) : *x, axes), 0, FLT_MAX);
    Value low = symmetric ? unary(&f, &op_neg, high)
                          : held(&f, reduced(&f, &op_reduce_min, *x, axes), -FLT_MAX, 0);
    Value width = binary(&f, &op_sub, high, low);
    /* All zeros take any scale. */
    ret->scales = choose(&f, with_number(&f, &op_equal, width, 0), number(&f, x->dtype, 1),
                         with_number(&f, &op_div, width, highest - lowest));
    Value zero = number(&f, x->dtype, 0);
    if (!symmetric)
        zero = unary(&f, &op_round,
                     held(&f,
                          binary(&f, &op_sub, number(&f, x->dtype, lowest),
                                 binary(&f, &op_div, low, ret->scales)),
                          lowest, highest));
    Value steps = unary(&f, &op_round, binary(&f, &op_div, *x, ret->scales));
    ret->codes = cast_to(
        &f, held(&f, symmetric ? steps : binary(&f, &op_add, steps, zero), lowest, highest), dtype);
    ret->zero_points = cast_to(&f, zero, DTYPE_I32);
    importer->layer_quant = of_layer;
    return !f.failed;
}

typedef struct {
    Value codes;
    Value zero; /* i32; it has no name if the codes' quantization has it all */
} Factor;

/* The kernels multiply codes of one type, and take a constant's one zero point off themselves. */
static Factor factor_of(Formula *f, const Value *codes, const Value *zero, DType dtype)
{
    int32_t shift = dtype_min_code(dtype) - dtype_min_code(codes->dtype);
    Factor factor = {*codes, zero ? cast_to(f, *zero, DTYPE_I32) : number(f, DTYPE_I32, 0)};
    if (shift != 0) {
        factor.codes =
            cast_to(f, with_number(f, &op_add, cast_to(f, *codes, DTYPE_I32), shift), dtype);
        factor.zero = with_number(f, &op_add, factor.zero, shift);
    }
    bool is_constant = value_is_constant(codes);
    factor.codes.channel_scales = NULL;
    factor.codes.channel_count = 0;
    if (is_constant)
        factor.codes.quant = (Quant){1, 0};
    else if (!f->failed && importer_quant(f->importer, &factor.codes).zero_point != 0)
        factor.codes = cast_to(f, cast_to(f, factor.codes, DTYPE_I32), dtype);
    if (!f->failed && value_is_uniform(&factor.zero) &&
        (is_constant || value_integer(&factor.zero, 0) == 0)) {
        factor.codes.quant.zero_point = (int32_t)value_integer(&factor.zero, 0);
        factor.zero.name = NULL;
    }
    return factor;
}

static Value ones_like(Formula *f, const Value *codes)
{
    return filled(f, codes->dtype, codes->shape, 1);
}

static Value sums_of(Formula *f, SumEmitter *emit, void *context, Value x, Value weights)
{
    Value sums = {.tensor = NO_TENSOR};
    f->failed = f->failed || !emit(context, &x, &weights, &sums);
    return sums;
}

/* A product is linear, so a zero point's share is itself times the product with all ones. Where
 * the other operand is a constant, that folds. */
static Value less_zero(Formula *f, SumEmitter *emit, void *context, const Factor *x, Value weights)
{
    Value sums = sums_of(f, emit, context, x->codes, weights);
    if (!x->zero.name)
        return sums;
    return binary(
        f, &op_sub, sums,
        binary(f, &op_mul, x->zero, sums_of(f, emit, context, ones_like(f, &x->codes), weights)));
}

bool lower_integer_product(Importer *importer, const Value *x, const Value *x_zero,
                           const Value *weights, const Value *weight_zero, SumEmitter *emit,
                           void *context, Value *ret)
{
    if (!dtype_is_quantized(x->dtype) || !dtype_is_quantized(weights->dtype))
        return fail(importer->error, ERROR_INVALID, "its operands must be 8-bit");
    Formula f = {importer};
    Quant of_layer = importer->layer_quant;
    importer->layer_quant = (Quant){0};
    Factor first = factor_of(&f, x, x_zero, x->dtype),
           second = factor_of(&f, weights, weight_zero, x->dtype);
    Value sums = less_zero(&f, emit, context, &first, second.codes);
    if (second.zero.name)
        sums = binary(&f, &op_sub, sums,
                      binary(&f, &op_mul, second.zero,
                             less_zero(&f, emit, context, &first, ones_like(&f, &second.codes))));
    importer->layer_quant = of_layer;
    return formula_end(&f, sums, ret);
}
