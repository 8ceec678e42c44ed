#include "ops/import/onnx/heads.h"

#include <math.h>

static const AxisList HEADS_FIRST = {4, {0, 2, 1, 3}};

Value split_heads(Formula *f, Value x, int64_t heads)
{
    if (x.shape.rank != 3)
        return permuted(f, x, order_identity(4));
    const int32_t *dims = x.shape.dims;
    int32_t count = (int32_t)CLAMP(heads, 1, MAX_WINDOW);
    return permuted(f, reshaped(f, x, (Shape){4, {dims[0], dims[1], count, dims[2] / count}}),
                    HEADS_FIRST);
}

Value merge_heads(Formula *f, Value x)
{
    const int32_t *dims = x.shape.dims;
    return reshaped(f, permuted(f, x, HEADS_FIRST),
                    (Shape){3, {dims[0], dims[2], dims[1] * dims[3]}});
}

void add_bias(Formula *f, Attention *attention, Value bias)
{
    bias = cast_to(f, bias, attention->queries.dtype);
    attention->bias = attention->bias.name ? binary(f, &op_add, attention->bias, bias) : bias;
}

void hide_keys(Formula *f, Attention *attention, Value visible)
{
    DType dtype = attention->queries.dtype;
    attention->bias =
        choose(f, visible, attention->bias.name ? attention->bias : number(f, dtype, 0),
               number(f, dtype, -INFINITY));
}

void hide_outside_window(Formula *f, Attention *attention, Value offset, int64_t left,
                         int64_t right)
{
    if (left < 0 && right < 0)
        return;
    Value key = counting(f, attention->keys.shape.dims[2], 0);
    Value own = binary(f, &op_add, counting(f, attention->queries.shape.dims[2], 1), offset);
    if (right >= 0)
        hide_keys(f, attention,
                  binary(f, &op_less_equal, key,
                         with_number(f, &op_add, own, (double)MIN(right, INT32_MAX))));
    if (left >= 0)
        hide_keys(f, attention,
                  binary(f, &op_greater_equal, key,
                         with_number(f, &op_sub, own, (double)MIN(left, INT32_MAX))));
}

/* Query heads that share a key head get an axis of their own, along which the keys broadcast. */
static Value grouped(Formula *f, Value x, int32_t groups)
{
    x = value_with_rank(&x, 4);
    const int32_t *dims = x.shape.dims;
    groups = dims[1] == 1 ? 1 : MAX(groups, 1);
    return reshaped(f, x, (Shape){5, {dims[0], groups, dims[1] / groups, dims[2], dims[3]}});
}

Value attend(Formula *f, const Attention *attention, Value ret_stages[STAGE_COUNT])
{
    const int32_t *dims = attention->queries.shape.dims;
    int32_t groups = attention->keys.shape.dims[1];
    float cap = attention->cap,
          scale = attention->scale != 0 ? attention->scale : 1 / sqrtf((float)dims[3]);
    Value keys = grouped(f, permuted(f, attention->keys, (AxisList){4, {0, 1, 3, 2}}), groups);
    Value stages[STAGE_COUNT], scores = multiplied(f, grouped(f, attention->queries, groups), keys);
    stages[STAGE_PRODUCT] = scores = with_number(f, &op_mul, scores, scale);
    if (cap > 0)
        scores =
            with_number(f, &op_mul, unary(f, &op_tanh, with_number(f, &op_div, scores, cap)), cap);
    stages[STAGE_CAPPED] = scores;
    if (attention->bias.name)
        scores = binary(f, &op_add, scores, grouped(f, attention->bias, groups));
    stages[STAGE_MASKED] = scores;
    Value shares = STEP(f, lower_along_axis, &op_softmax, NULL, &scores, 4);
    if (attention->bias.name && attention->may_hide_all)
        shares = choose(f, unary(f, &op_is_nan, shares), number(f, shares.dtype, 0), shares);
    stages[STAGE_SHARES] = shares;

    Shape result = attention->queries.shape;
    result.dims[3] = attention->keys.shape.dims[2];
    for (int stage = 0; ret_stages && stage < STAGE_COUNT; stage++)
        ret_stages[stage] = reshaped(f, stages[stage], result);
    result.dims[3] = attention->values.shape.dims[3];
    return reshaped(f, multiplied(f, shares, grouped(f, attention->values, groups)), result);
}

Value rotate_pairs(Formula *f, Value x, Value cosines, Value sines, bool interleaved)
{
    cosines = unsqueezed(f, cosines, -3);
    sines = unsqueezed(f, sines, -3);
    int32_t size = x.shape.dims[3], pairs = f->failed ? 0 : last_dimension(&cosines.shape);
    int32_t step = interleaved ? 2 : 1;
    if (pairs > size / 2)
        FORMULA_FAIL(f, ERROR_INVALID, "a head of %d has no %d pairs", size, pairs);
    if (f->failed)
        return x;
    AxisRange firsts = {0, step, pairs}, seconds = {interleaved ? 1 : pairs, step, pairs};
    Value a = STEP(f, lower_slice_axis, &x, 3, firsts),
          b = STEP(f, lower_slice_axis, &x, 3, seconds);
    Value real = binary(f, &op_sub, binary(f, &op_mul, a, cosines), binary(f, &op_mul, b, sines));
    Value imaginary =
        binary(f, &op_add, binary(f, &op_mul, a, sines), binary(f, &op_mul, b, cosines));
    int axis = interleaved ? 4 : 3;
    Shape turned = x.shape;
    turned.dims[3] = 2 * pairs;
    Value y = reshaped(
        f, joined(f, unsqueezed(f, real, axis), unsqueezed(f, imaginary, axis), axis), turned);
    return 2 * pairs < size ? joined(f, y, part_of(f, x, 3, 2 * pairs, size - 2 * pairs), 3) : y;
}
