/* Layers that only change how stored elements are seen. */
#include <inttypes.h>

#include "ops/import/lowering/batch.h"
#include "ops/import/lowering/lower.h"

bool lower_require_constant(Importer *importer, const Value *value, const char *what)
{
    if (!value_is_constant(value))
        return fail(importer->error, ERROR_UNSUPPORTED, "its %s must be constant", what);
    return true;
}

bool lower_integers(Importer *importer, const Value *value, const char *what, int capacity,
                    int64_t *ret_numbers, int *ret_count)
{
    if (!lower_require_constant(importer, value, what))
        return false;
    if (value->dtype != DTYPE_I32 && value->dtype != DTYPE_I64)
        return fail(importer->error, ERROR_INVALID, "its %s must be integers, not %s", what,
                    dtype_name(value->dtype));
    int64_t count = shape_elements(&value->shape);
    if (count > capacity)
        return fail(importer->error, ERROR_UNSUPPORTED,
                    "its %s has %" PRId64 " numbers; at most %d are possible", what, count,
                    capacity);
    for (int i = 0; i < count; i++)
        ret_numbers[i] = value_integer(value, i);
    *ret_count = (int)count;
    return true;
}

bool lower_exact_integers(Importer *importer, const Value *value, const char *what, int count,
                          int64_t *ret_numbers)
{
    if (shape_elements(&value->shape) != count)
        return fail(importer->error, ERROR_INVALID, "its %s must have %d numbers, not the shape %s",
                    what, count, shape_text(&value->shape).text);
    return lower_integers(importer, value, what, count, ret_numbers, &count);
}

bool lower_axis_set(Importer *importer, const int64_t *axes, int count, int rank, unsigned *ret)
{
    unsigned set = 0;
    for (int i = 0; i < count; i++) {
        int axis;
        if (!importer_axis(importer, axes[i], rank, &axis))
            return false;
        set |= 1U << axis;
    }
    *ret = set;
    return true;
}

static bool is_stored_channels_last(const Importer *importer, const Value *value)
{
    if (value->shape.rank < 3)
        return false;
    if (value_is_dense(value)) {
        /* Such as [n,c,1,1], which is dense either way: follow the tensor's own shape. */
        const Shape *stored = &importer->graph->tensors[value->tensor].shape;
        AxisList order = order_moving_last(value->shape.rank, 1);
        Value moved = value_transposed(value, &order);
        return value_is_dense(&moved) && shape_equal(&moved.shape, stored) &&
               !shape_equal(&value->shape, stored);
    }
    View channels = value_axis(value, 1);
    for (int run = 0; run < channels.count; run++)
        if (channels.runs[run].stride == 1)
            return true;
    return false;
}

AxisList storage_order(const Importer *importer, const Value *values, int count)
{
    /* A constant takes any order, so its own counts only beside single numbers. */
    bool constants_count = count > 1;
    for (int i = 0; i < count; i++)
        constants_count &= value_is_constant(&values[i]) || shape_elements(&values[i].shape) == 1;
    for (int i = 0; i < count; i++)
        if ((!value_is_constant(&values[i]) || (constants_count && !value_is_dense(&values[i]))) &&
            is_stored_channels_last(importer, &values[i]))
            return order_moving_last(values[i].shape.rank, 1);
    return order_identity(values[0].shape.rank);
}

static bool make_dense(Importer *importer, Value *value)
{
    Value dense;
    if (value_is_constant(value)) {
        void *data;
        if (!importer_constant(importer, value->dtype, &value->shape, &dense, &data))
            return false;
        value_copy(value, data);
        value->data = data;
    } else {
        if (!importer_store(importer, value, &value->tensor))
            return false;
        dense = value_of_tensor(importer->graph, value->tensor);
    }
    value->view = dense.view;
    return true;
}

bool lower_reshape(Importer *importer, const Value *x, const Shape *shape, Value *ret)
{
    if (shape_elements(shape) != shape_elements(&x->shape))
        return fail(importer->error, ERROR_INVALID, "%s cannot be reshaped to %s",
                    shape_text(&x->shape).text, shape_text(shape).text);
    Value dense = *x;
    return value_try_reshape(x, shape, ret) ||
           (make_dense(importer, &dense) && value_try_reshape(&dense, shape, ret));
}

/* A shape that was written for the model's own batch grows along the axis that the samples lie in.
 */
static void follow_samples(const Importer *importer, const Value *x, int open_axis, Shape *shape)
{
    int64_t place = batch_place(importer, x), elements = shape_elements(&x->shape);
    bool fits = shape_elements(shape) == elements;
    if (!place || (fits && (open_axis < 0 || importer->reads_shapes)))
        return;
    Shape own = *shape;
    int64_t own_elements = elements / importer->new_batch * importer->own_batch;
    if (open_axis >= 0) {
        own.dims[open_axis] = 1;
        own.dims[open_axis] = (int32_t)MIN(own_elements / MAX(shape_elements(&own), 1), INT32_MAX);
    }
    int axis =
        shape_elements(&own) == own_elements ? batch_axis(&own, place, importer->own_batch) : -1;
    if (axis < 0)
        return;
    own.dims[axis] = own.dims[axis] / importer->own_batch * importer->new_batch;
    *shape = own;
}

bool lower_reshape_to(Importer *importer, const Value *x, const int64_t *dims, int rank, Value *ret)
{
    int64_t known[MAX_RANK];
    int open_axis = -1;
    for (int axis = 0; axis < MIN(rank, MAX_RANK); axis++) {
        if (dims[axis] == -1 && open_axis < 0)
            open_axis = axis;
        known[axis] = axis == open_axis ? 1 : dims[axis];
    }
    Shape shape;
    if (!importer_shape(importer, known, (size_t)rank, &shape))
        return false;

    int64_t elements = shape_elements(&x->shape);
    bool leads = importer->own_batch > 0 && !value_is_constant(x) && rank > 0 &&
                 batch_place(importer, x) <= 1 && dims[0] == importer->own_batch &&
                 (open_axis >= 0 || shape_elements(&shape) != elements);
    if (leads) {
        known[0] = importer->new_batch;
        if (!importer_shape(importer, known, (size_t)rank, &shape))
            return false;
    }
    if (open_axis >= 0 && shape_elements(&shape) > 0)
        shape.dims[open_axis] = (int32_t)(elements / shape_elements(&shape));
    if (!leads)
        follow_samples(importer, x, open_axis, &shape);
    return lower_reshape(importer, x, &shape, ret);
}

bool lower_transpose(Importer *importer, const Value *x, const int64_t *axes, int count, Value *ret)
{
    int rank = x->shape.rank;
    unsigned set = 0;
    if (count == rank && !lower_axis_set(importer, axes, count, rank, &set))
        return false;
    if (count != rank || set != (1U << rank) - 1)
        return fail(importer->error, ERROR_INVALID,
                    "its permutation must name each of the %d axes once", rank);
    AxisList order = {.count = rank};
    for (int i = 0; i < rank; i++)
        order.values[i] = (int32_t)(axes[i] < 0 ? axes[i] + rank : axes[i]);
    *ret = value_transposed(x, &order);
    return true;
}

unsigned unit_axes(const Shape *shape)
{
    unsigned axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == 1)
            axes |= 1U << axis;
    return axes;
}

bool lower_squeeze(Importer *importer, const Value *x, unsigned axes, Value *ret)
{
    if (axes & ~unit_axes(&x->shape))
        return fail(importer->error, ERROR_INVALID,
                    "it removes an axis of %s that is not of size 1", shape_text(&x->shape).text);
    Shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(axes >> axis & 1))
            shape.dims[shape.rank++] = x->shape.dims[axis];
    *ret = *x;
    ret->shape = shape;
    return true;
}

bool lower_unsqueeze(Importer *importer, const Value *x, const int64_t *axes, int count, Value *ret)
{
    Shape shape = {.rank = x->shape.rank + count};
    if (shape.rank > MAX_RANK)
        return fail(importer->error, ERROR_UNSUPPORTED, "its result has %d axes; the limit is %d",
                    shape.rank, MAX_RANK);
    unsigned added;
    if (!lower_axis_set(importer, axes, count, shape.rank, &added))
        return false;
    if (__builtin_popcount(added) != count)
        return fail(importer->error, ERROR_INVALID, "it names an axis twice");
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = added >> axis & 1 ? 1 : x->shape.dims[next++];
    *ret = *x;
    ret->shape = shape;
    return true;
}

bool lower_shuffle(Importer *importer, const Value *x, const int64_t *parts, const AxisList *order,
                   const int64_t *result, int result_rank, Value *ret)
{
    Shape split_shape, result_shape;
    Value split;
    if (!importer_shape(importer, parts, (size_t)order->count, &split_shape) ||
        !importer_shape(importer, result, (size_t)result_rank, &result_shape) ||
        !lower_reshape(importer, x, &split_shape, &split))
        return false;
    split = value_transposed(&split, order);
    return lower_reshape(importer, &split, &result_shape, ret);
}

static bool check_block(Importer *importer, const Value *x, int64_t block)
{
    int32_t checked;
    if (x->shape.rank != 4)
        return fail(importer->error, ERROR_INVALID, "its input must have 4 axes, not %d",
                    x->shape.rank);
    return importer_window(importer, "the block size", block, 1, &checked);
}

bool lower_depth_to_space(Importer *importer, const Value *x, int64_t block, bool channels_first,
                          Value *ret)
{
    if (!check_block(importer, x, block))
        return false;
    const int32_t *dims = x->shape.dims;
    int64_t n = dims[0], h = dims[1], w = dims[2], c = dims[3] / (block * block);
    int64_t result[] = {n, h * block, w * block, c};
    if (channels_first)
        return lower_shuffle(importer, x, (int64_t[]){n, h, w, c, block, block},
                             &(AxisList){6, {0, 1, 4, 2, 5, 3}}, result, 4, ret);
    return lower_shuffle(importer, x, (int64_t[]){n, h, w, block, block, c},
                         &(AxisList){6, {0, 1, 3, 2, 4, 5}}, result, 4, ret);
}

bool lower_space_to_depth(Importer *importer, const Value *x, int64_t block, Value *ret)
{
    if (!check_block(importer, x, block))
        return false;
    const int32_t *dims = x->shape.dims;
    int64_t n = dims[0], h = dims[1] / block, w = dims[2] / block, c = dims[3];
    return lower_shuffle(importer, x, (int64_t[]){n, h, block, w, block, c},
                         &(AxisList){6, {0, 1, 3, 2, 4, 5}},
                         (int64_t[]){n, h, w, c * block * block}, 4, ret);
}
