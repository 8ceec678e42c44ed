#include "ops/operators/support/checks.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

bool expect_rank(const Tensor *input, int rank, const char *axes, Error *error)
{
    if (input->shape.rank != rank)
        return fail_at(error, ERROR_INVALID, "/input",
                       "the input must have %d dimensions (%s), and %s has %d", rank, axes,
                       shape_text(&input->shape).text, input->shape.rank);
    return true;
}

bool expect_float(const Tensor *input, Error *error)
{
    if (!dtype_is_float(input->dtype))
        return fail_at(error, ERROR_UNSUPPORTED, "/dtype", "the input must be f32 or f16, not %s",
                       dtype_name(input->dtype));
    return true;
}

bool expect_float_or_quantized(const Tensor *input, Error *error)
{
    if (!dtype_is_float(input->dtype) && !dtype_is_quantized(input->dtype))
        return fail_at(error, ERROR_UNSUPPORTED, "/dtype",
                       "the input must have a float or 8-bit type, not %s",
                       dtype_name(input->dtype));
    return true;
}

bool expect_float_or_integer(const Tensor *input, Error *error)
{
    return dtype_is_integer(input->dtype) || expect_float(input, error);
}

bool expect_image(const Tensor *input, Error *error)
{
    return expect_rank(input, 4, "batch, height, width and channels", error) &&
           expect_float_or_quantized(input, error);
}

const Tensor *require_input(const Graph *graph, const Node *node, int slot, const char *what,
                            DType dtype, Error *error)
{
    const Tensor *input = node_input(graph, node, slot);
    if (!input)
        error_set(error, ERROR_INVALID, "", "input %d (%s) is missing", slot, what);
    else if (input->dtype != dtype)
        error_set(error, ERROR_INVALID, "", "%s (\"%s\") must be %s, not %s", what, input->name,
                  dtype_name(dtype), dtype_name(input->dtype));
    else
        return input;
    return NULL;
}

bool expect_optional_input(const Graph *graph, const Node *node, int slot, const char *what,
                           DType dtype, const Shape *shape, Error *error)
{
    if (!node_input(graph, node, slot))
        return true;
    const Tensor *input = require_input(graph, node, slot, what, dtype, error);
    if (!input)
        return false;
    if (!shape_equal(&input->shape, shape))
        return fail(error, ERROR_INVALID, "%s (\"%s\") must have shape %s, not %s", what,
                    input->name, shape_text(shape).text, shape_text(&input->shape).text);
    return true;
}

void error_set_param(Error *error, const char *name, const char *format, ...)
{
    char detail[sizeof error->detail];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    error_set(error, ERROR_INVALID, "", "%s", detail);
    error_nest(error, "/params/%s", name);
}

bool require_param(int32_t value, const char *name, Error *error)
{
    return value > 0 || fail_param(error, name, "params.%s is required, and has no default", name);
}

bool settle_param(int32_t *value, int32_t implied, const char *name, const Tensor *weights,
                  Error *error)
{
    if (*value != 0 && *value != implied)
        return fail_param(error, name, "%s is %d, but weights of shape %s make it %d", name, *value,
                          shape_text(&weights->shape).text, implied);
    *value = implied;
    return true;
}

bool expect_finite(float value, const char *name, Error *error)
{
    return isfinite(value) || fail_param(error, name, "%s must be finite, not %g", name, value);
}

bool settle_axis(int32_t *axis, int rank, const char *name, Error *error)
{
    if (*axis < -rank || *axis >= rank)
        return fail_param(error, name, "axis %d is outside %d to %d, for an input of %d dimensions",
                          *axis, -rank, rank - 1, rank);
    *axis = (*axis + rank) % rank;
    return true;
}

bool settle_list(AxisList *list, int rank, int32_t fallback, const char *name, Error *error)
{
    if (list->count == 0)
        while (list->count < rank)
            list->values[list->count++] = fallback;
    if (list->count != rank)
        return fail_param(error, name, "%s has %d entries, and needs one for each of the %d axes",
                          name, list->count, rank);
    return true;
}

bool set_dimension(Tensor *output, int axis, int64_t size, Error *error)
{
    if (size < 1 || size > MAX_ELEMENTS)
        return fail(error, size < 1 ? ERROR_INVALID : ERROR_TOO_LARGE,
                    "axis %d of the output would have size %" PRId64
                    ", which is outside 1 to %" PRId64,
                    axis, size, MAX_ELEMENTS);
    output->shape.dims[axis] = (int32_t)size;
    return true;
}

bool broadcast_shapes(const Shape *a, const Shape *b, Shape *ret)
{
    Shape result = {.rank = MAX(a->rank, b->rank)};
    for (int back = 1; back <= result.rank; back++) {
        int32_t a_size = back <= a->rank ? a->dims[a->rank - back] : 1;
        int32_t b_size = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (a_size != b_size && a_size != 1 && b_size != 1)
            return false;
        result.dims[result.rank - back] = a_size == 1 ? b_size : a_size;
    }
    *ret = result;
    return true;
}

Operand weights_operand(const Tensor *first, Shape shape)
{
    return (Operand){"weights", TENSOR_CONSTANT, ROLE_WEIGHTS, first->dtype, shape};
}

bool twin_operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    (void)params, (void)error;
    *ret = (Operand){slot == 1 ? "input2" : NULL, TENSOR_INPUT, ROLE_ACTIVATION, first->dtype,
                     first->shape};
    return true;
}
