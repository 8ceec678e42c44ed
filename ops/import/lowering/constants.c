/* Computes at import what does not depend on a model's inputs. */
#include <math.h>
#include <string.h>

#include "ops/import/lowering/lower.h"
#include "ops/operators/support/checks.h"

/* Wraps around, as a cast between integer types does. */
static void set_integer(DType dtype, void *data, int64_t index, int64_t number)
{
    if (dtype == DTYPE_I64)
        ((int64_t *)data)[index] = number;
    else if (dtype == DTYPE_I32)
        ((uint32_t *)data)[index] = (uint32_t)number;
    else
        ((uint8_t *)data)[index] = (uint8_t)number;
}

bool constant_of_integers(Importer *importer, DType dtype, const Shape *shape,
                          const int64_t *numbers, Value *ret)
{
    Value wide = value_of_data(importer->layer, DTYPE_I64, shape, numbers);
    return constant_cast(importer, &wide, dtype, ret);
}

bool constant_of_dims(Importer *importer, DType dtype, const int32_t *dims, int count, Value *ret)
{
    Value narrow = value_of_data(importer->layer, DTYPE_I32, &(Shape){1, {count}}, dims);
    return constant_cast(importer, &narrow, dtype, ret);
}

bool constant_cast(Importer *importer, const Value *x, DType dtype, Value *ret)
{
    Value result;
    void *data;
    if (!importer_constant(importer, dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++) {
        if (dtype_is_float(dtype))
            element_set(dtype, data, i, value_real(x, i));
        else
            set_integer(dtype, data, i, value_integer(x, i));
    }
    result.quant.scale = dtype_is_quantized(dtype) ? 1 : 0;
    *ret = result;
    return true;
}

bool constant_map(Importer *importer, const Value *x, double (*function)(double), Value *ret)
{
    Value result;
    void *data;
    if (!importer_constant(importer, x->dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++)
        element_set(x->dtype, data, i, function(value_real(x, i)));
    *ret = result;
    return true;
}

static bool common_shape(Importer *importer, const Shape *a, const Shape *b, Shape *ret)
{
    if (shape_elements(a) == 0 || shape_elements(b) == 0)
        return fail(importer->error, ERROR_UNSUPPORTED, "an operand is empty");
    if (!broadcast_shapes(a, b, ret))
        return fail(importer->error, ERROR_INVALID, "%s and %s cannot be broadcast together",
                    shape_text(a).text, shape_text(b).text);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < ret->rank; axis++)
        dims[axis] = ret->dims[axis];
    return importer_shape(importer, dims, (size_t)ret->rank, ret);
}

bool constant_broadcast(Importer *importer, const Value *x, const Shape *shape, Value *ret)
{
    Shape wide;
    if (!common_shape(importer, &x->shape, shape, &wide))
        return false;
    Value source = value_with_rank(x, wide.rank);
    /* With one run for each axis, a repeated axis is a run that does not advance. */
    if (source.run_count != wide.rank - __builtin_popcount(unit_axes(&source.shape)) &&
        !constant_cast(importer, &source, source.dtype, &source))
        return false;
    Value result = source;
    result.shape = wide;
    result.run_count = 0;
    for (int axis = 0, run = 0; axis < wide.rank; axis++) {
        int64_t stride = source.shape.dims[axis] != 1 ? source.runs[run++].stride : 0;
        if (wide.dims[axis] != 1)
            result.runs[result.run_count++] = (Run){wide.dims[axis], stride};
    }
    result.quant = x->quant;
    *ret = result;
    return true;
}

static double real_result(const Operator *op, double a, double b)
{
    if (op == &op_add || op == &op_sub)
        return op == &op_add ? a + b : a - b;
    if (op == &op_mul || op == &op_div)
        return op == &op_mul ? a * b : a / b;
    return op == &op_maximum ? fmax(a, b) : fmin(a, b);
}

static bool integer_result(const Operator *op, int64_t a, int64_t b, int64_t *ret)
{
    if (op == &op_add)
        return !__builtin_add_overflow(a, b, ret);
    if (op == &op_sub)
        return !__builtin_sub_overflow(a, b, ret);
    if (op == &op_mul)
        return !__builtin_mul_overflow(a, b, ret);
    if (op != &op_div)
        *ret = op == &op_maximum ? MAX(a, b) : MIN(a, b);
    else if (b == 0 || (a == INT64_MIN && b == -1))
        return false;
    else
        *ret = a / b;
    return true;
}

bool constant_arithmetic(Importer *importer, const Operator *op, const Value *a, const Value *b,
                         Value *ret)
{
    if (a->dtype != b->dtype)
        return fail(importer->error, ERROR_INVALID, "its operands are %s and %s",
                    dtype_name(a->dtype), dtype_name(b->dtype));
    Value first, second, result;
    void *data;
    if (!constant_broadcast(importer, a, &b->shape, &first) ||
        !constant_broadcast(importer, b, &a->shape, &second) ||
        !importer_constant(importer, a->dtype, &first.shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&result.shape), number; i < count; i++) {
        if (dtype_is_float(result.dtype))
            element_set(result.dtype, data, i,
                        real_result(op, value_real(&first, i), value_real(&second, i)));
        else if (integer_result(op, value_integer(&first, i), value_integer(&second, i), &number))
            set_integer(result.dtype, data, i, number);
        else
            return fail(importer->error, ERROR_INVALID, "it overflows or divides by zero");
    }
    *ret = result;
    return true;
}

bool constant_dequantize(Importer *importer, const Value *x, const Value *scales,
                         const Value *zero_points, int axis, Value *ret)
{
    int64_t channels = shape_elements(&scales->shape), inner = 1;
    if (channels != 1 && (axis < 0 || axis >= x->shape.rank || x->shape.dims[axis] != channels))
        return fail(importer->error, ERROR_INVALID, "scales %s do not fit axis %d of %s",
                    shape_text(&scales->shape).text, axis, shape_text(&x->shape).text);
    if (zero_points && shape_elements(&zero_points->shape) != channels)
        return fail(importer->error, ERROR_INVALID, "it has unequally many scales and zero points");
    if (channels != 1)
        inner = shape_span(&x->shape, axis + 1, x->shape.rank);

    Value result;
    void *data;
    if (!importer_constant(importer, scales->dtype, &x->shape, &result, &data))
        return false;
    for (int64_t i = 0, count = shape_elements(&x->shape); i < count; i++) {
        int64_t channel = i / inner % channels;
        double zero = zero_points ? value_real(zero_points, channel) : 0;
        element_set(result.dtype, data, i, (value_real(x, i) - zero) * value_real(scales, channel));
    }
    *ret = result;
    return true;
}

void constant_copy_plane(const Value *source, int axis, int32_t index, const Value *target,
                         void *target_data, int32_t target_index)
{
    const Shape *shape = &source->shape;
    size_t size = dtype_size(source->dtype);
    int64_t outer = shape_span(shape, 0, axis), inner = shape_span(shape, axis + 1, shape->rank);
    for (int64_t row = 0; row < outer; row++) {
        int64_t from = (row * shape->dims[axis] + index) * inner;
        int64_t to = (row * target->shape.dims[axis] + target_index) * inner;
        for (int64_t i = 0; i < inner; i++)
            memcpy((char *)target_data + (size_t)(to + i) * size, value_element(source, from + i),
                   size);
    }
}
