#include "ops/import/lowering/value.h"

#include <math.h>
#include <string.h>

int64_t shape_span(const Shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

static Value dense_view(const char *name, DType dtype, const Shape *shape)
{
    Value value = {.name = name, .dtype = dtype, .shape = *shape, .tensor = NO_TENSOR};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            value.runs[value.run_count++] =
                (Run){shape->dims[axis], shape_span(shape, axis + 1, shape->rank)};
    return value;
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
    int64_t stride = 1;
    for (int run = value->run_count - 1; run >= 0; run--) {
        if (value->runs[run].stride != stride)
            return false;
        stride *= value->runs[run].size;
    }
    return true;
}

int value_first_run(const Value *value, int axis)
{
    int run = 0;
    for (int before = 0; before < axis; before++)
        for (int64_t covered = 1; covered != value->shape.dims[before];)
            covered *= value->runs[run++].size;
    return run;
}

Value value_transposed(const Value *value, const AxisList *order)
{
    Value result = *value;
    result.run_count = 0;
    for (int axis = 0; axis < order->count; axis++) {
        int source = order->values[axis], end = value_first_run(value, source + 1);
        result.shape.dims[axis] = value->shape.dims[source];
        for (int run = value_first_run(value, source); run < end; run++)
            result.runs[result.run_count++] = value->runs[run];
    }
    return result;
}

/* Takes the run at `*next`, joined with those after it that continue it in storage. */
static Run take_joined_run(const Value *value, int *next)
{
    Run run = value->runs[(*next)++];
    for (; *next < value->run_count; ++*next) {
        Run inner = value->runs[*next];
        if (run.stride != inner.stride * inner.size)
            break;
        run = (Run){run.size * inner.size, inner.stride};
    }
    return run;
}

bool value_try_reshape(const Value *value, const Shape *shape, Value *ret)
{
    Value result = *value;
    result.shape = *shape;
    result.run_count = 0;
    if (shape_elements(shape) == 0) {
        *ret = value_of_data(value->name, value->dtype, shape, value->data);
        return true;
    }
    Run rest = {1, 0};
    int next = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int32_t missing = shape->dims[axis]; missing > 1;) {
            if (rest.size == 1)
                rest = take_joined_run(value, &next);
            int32_t size = MIN(missing, rest.size);
            if (missing % size != 0 || rest.size % size != 0 || result.run_count == MAX_RANK)
                return false;
            missing /= size;
            rest.size /= size;
            result.runs[result.run_count++] = (Run){size, rest.stride * rest.size};
        }
    }
    *ret = result;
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
    int64_t offset = 0;
    for (int run = value->run_count - 1; run >= 0; run--) {
        offset += index % value->runs[run].size * value->runs[run].stride;
        index /= value->runs[run].size;
    }
    return (const char *)value->data + (size_t)offset * dtype_size(value->dtype);
}

double value_real(const Value *value, int64_t index)
{
    union {
        int64_t wide;
        int32_t narrow;
        uint16_t half;
        float real;
    } aligned;
    memcpy(&aligned, value_element(value, index), dtype_size(value->dtype));
    return element_get(value->dtype, &aligned, 0);
}

int64_t value_integer(const Value *value, int64_t index)
{
    if (value->dtype == DTYPE_I64) {
        int64_t exact;
        memcpy(&exact, value_element(value, index), sizeof exact);
        return exact;
    }
    double real = value_real(value, index);
    if (isnan(real))
        return 0;
    if (fabs(real) >= 0x1p63)
        return real < 0 ? INT64_MIN : INT64_MAX;
    return (int64_t)real;
}

void value_copy(const Value *value, void *dense)
{
    size_t size = dtype_size(value->dtype), count = (size_t)shape_elements(&value->shape);
    if (count == 0)
        return;
    if (value_is_dense(value)) {
        memcpy(dense, value->data, count * size);
        return;
    }
    Run inner = value->runs[value->run_count - 1];
    for (size_t row = 0; row < count; row += (size_t)inner.size) {
        const char *source = value_element(value, (int64_t)row);
        for (size_t i = 0; i < (size_t)inner.size; i++)
            memcpy((char *)dense + (row + i) * size, source + i * (size_t)inner.stride * size,
                   size);
    }
}

AxisList order_identity(int rank)
{
    AxisList order = {.count = rank};
    for (int axis = 0; axis < rank; axis++)
        order.values[axis] = axis;
    return order;
}

AxisList order_moving_last(int rank, int axis)
{
    AxisList order = order_identity(rank);
    for (int place = axis; place < rank; place++)
        order.values[place] = place + 1 < rank ? place + 1 : axis;
    return order;
}

AxisList order_inverse(const AxisList *order)
{
    AxisList inverse = {.count = order->count};
    for (int axis = 0; axis < order->count; axis++)
        inverse.values[order->values[axis]] = axis;
    return inverse;
}
