#include "ops/import/lowering/formula.h"

Value number(Formula *f, DType dtype, double value)
{
    return STEP(f, constant_scalar, dtype, value);
}

Value unary(Formula *f, const Operator *op, Value x)
{
    return STEP(f, lower_map, op, NULL, &x);
}

Value binary(Formula *f, const Operator *op, Value x, Value y)
{
    return STEP(f, lower_binary, op, NULL, &x, &y);
}

Value with_number(Formula *f, const Operator *op, Value x, double y)
{
    return binary(f, op, x, number(f, x.dtype, y));
}

Value choose(Formula *f, Value condition, Value x, Value y)
{
    Value operands[] = {x, y, condition};
    return STEP(f, lower_map, &op_where, NULL, operands);
}

Value cast_to(Formula *f, Value x, DType dtype)
{
    return STEP(f, lower_cast, &x, dtype);
}

Value reshaped(Formula *f, Value x, Shape shape)
{
    return STEP(f, lower_reshape, &x, &shape);
}

Value reduced(Formula *f, const Operator *op, Value x, unsigned axes)
{
    return STEP(f, lower_reduce, op, &x, axes, true);
}

Value part_of(Formula *f, Value x, int axis, int32_t begin, int32_t count)
{
    if (axis < 0 || axis >= x.shape.rank || begin < 0 || count < 0 ||
        count > x.shape.dims[axis] - begin)
        FORMULA_FAIL(f, ERROR_INVALID, "an operand of the shape %s is too small",
                     shape_text(&x.shape).text);
    AxisRange range = {begin, 1, count};
    return STEP(f, lower_slice_axis, &x, axis, range);
}

Value permuted(Formula *f, Value x, AxisList order)
{
    int64_t axes[MAX_RANK];
    for (int i = 0; i < order.count; i++)
        axes[i] = order.values[i];
    return STEP(f, lower_transpose, &x, axes, order.count);
}

Value unsqueezed(Formula *f, Value x, int64_t axis)
{
    return STEP(f, lower_unsqueeze, &x, &axis, 1);
}

Value gathered(Formula *f, Value x, Value indices, int axis)
{
    return STEP(f, lower_gather, &x, &indices, axis);
}

Value filled(Formula *f, DType dtype, Shape shape, double value)
{
    return STEP(f, constant_filled, dtype, &shape, value);
}

Value multiplied(Formula *f, Value a, Value b)
{
    return STEP(f, lower_matmul, &a, &b, false);
}

Value joined(Formula *f, Value first, Value second, int axis)
{
    Value parts[] = {first, second};
    return STEP(f, lower_concat, parts, 2, axis);
}

Value counting(Formula *f, int32_t count, int trailing)
{
    Value start = number(f, DTYPE_I64, 0), limit = number(f, DTYPE_I64, count),
          step = number(f, DTYPE_I64, 1);
    return reshaped(f, STEP(f, constant_range, &start, &limit, &step),
                    (Shape){1 + trailing, {count, 1, 1, 1, 1, 1}});
}

bool formula_end(const Formula *f, Value value, Value *ret)
{
    *ret = value;
    return !f->failed;
}
