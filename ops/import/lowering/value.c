#include "ops/import/lowering/value.h"

#include <string.h>

static Value dense_view(const char *name, DType dtype, const Shape *shape)
{
    return (Value){name, view_dense(shape_elements(shape)), *shape, dtype, .tensor = NO_TENSOR};
}

Value value_of_tensor(const Graph *graph, int tensor)
{
    const Tensor *stored = &graph->tensors[tensor];
    Value value = dense_view(stored->name, stored->dtype, &stored->shape);
    value.tensor = tensor;
    return value;
}

Value value_of_data(const char *name, DType dtype, const Shape *shape, const void *data)
{
    Value value = dense_view(name, dtype, shape);
    value.data = data;
    return value;
}

bool value_is_dense(const Value *value)
{
    return view_is_dense(&value->view);
}

View value_axis(const Value *value, int axis)
{
    View axes[MAX_RANK];
    return view_axes(&value->view, &value->shape, axes) ? axes[axis] : (View){0};
}

Value value_transposed(const Value *value, const AxisList *order)
{
    Value result = *value;
    result.shape = shape_permuted(&value->shape, order);
    if (shape_elements(&value->shape) > 0)
        view_permute(&result.view, &value->shape, order);
    return result;
}

bool value_try_reshape(const Value *value, const Shape *shape, Value *ret)
{
    /* A permute can then give each run an axis. */
    View axes[MAX_RANK] = {{0}};
    int runs = 0;
    if (shape_elements(shape) > 0 && !view_axes(&value->view, shape, axes))
        return false;
    for (int axis = 0; axis < shape->rank; axis++)
        runs += axes[axis].count;
    if (runs > MAX_RANK)
        return false;
    Shape wanted = *shape;
    *ret = *value;
    ret->shape = wanted;
    return true;
}

Value value_with_rank(const Value *value, int rank)
{
    Value result = *value;
    int added = MAX(rank - value->shape.rank, 0);
    result.shape.rank += added;
    for (int axis = 0; axis < result.shape.rank; axis++)
        result.shape.dims[axis] = axis < added ? 1 : value->shape.dims[axis - added];
    return result;
}

const void *value_element(const Value *value, int64_t index)
{
    return (const char *)value->data +
           (size_t)view_offset(&value->view, index) * dtype_size(value->dtype);
}

typedef union {
    int64_t wide;
    int32_t narrow;
    uint16_t half;
    float real;
} Aligned;

static Aligned aligned_element(const Value *value, int64_t index)
{
    Aligned aligned = {0};
    memcpy(&aligned, value_element(value, index), dtype_size(value->dtype));
    return aligned;
}

double value_real(const Value *value, int64_t index)
{
    Aligned aligned = aligned_element(value, index);
    return element_get(value->dtype, &aligned, 0);
}

int64_t value_integer(const Value *value, int64_t index)
{
    Aligned aligned = aligned_element(value, index);
    return element_get_integer(value->dtype, &aligned, 0);
}

bool value_is_uniform(const Value *value)
{
    if (!value_is_constant(value) || value_is_empty(value))
        return false;
    /* Only the stored elements are compared, however often the view repeats them. */
    Value stored = *value;
    for (Run *run = stored.view.runs; run < stored.view.runs + stored.view.count; run++)
        run->size = run->stride == 0 ? 1 : run->size;
    for (int64_t i = 1, count = view_elements(&stored.view); i < count; i++)
        if (value_real(&stored, i) != value_real(&stored, 0))
            return false;
    return true;
}

void value_copy(const Value *value, void *dense)
{
    if (shape_elements(&value->shape) > 0)
        view_gather(&value->view, value->dtype, value->data, dense);
}
