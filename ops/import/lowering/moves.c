/* Layers that select or join elements. */
#include <inttypes.h>

#include "ops/import/lowering/lower.h"

AxisRange axis_range(int32_t size, int64_t start, int64_t end, int64_t step)
{
    int64_t low = step < 0 ? -1 : 0, high = size + low;
    start = CLAMP(start < 0 ? start + size : start, low, high);
    end = CLAMP(end < 0 ? end + size : end, low, high);
    step = CLAMP(step, -MAX_ELEMENTS, MAX_ELEMENTS);
    int64_t distance = MAX(step < 0 ? start - end : end - start, 0);
    int64_t count = DIV_UP(distance, llabs(step));
    return (AxisRange){(int32_t)start, count > 1 ? (int32_t)step : 1, (int32_t)count};
}

static void whole_ranges(const Shape *shape, AxisRange *ret)
{
    for (int axis = 0; axis < shape->rank; axis++)
        ret[axis] = (AxisRange){0, 1, shape->dims[axis]};
}

static bool is_whole(AxisRange range, int32_t size)
{
    return range.count == size && (range.step == 1 || size <= 1);
}

/* A constant like `x`, but with `size` indices along an axis. */
static bool resized_constant(Importer *importer, const Value *x, int axis, int64_t size, Value *ret,
                             void **ret_data)
{
    int64_t dims[MAX_RANK];
    for (int i = 0; i < x->shape.rank; i++)
        dims[i] = i == axis ? size : x->shape.dims[i];
    Shape shape;
    if (!importer_shape(importer, dims, (size_t)x->shape.rank, &shape) ||
        !importer_constant(importer, x->dtype, &shape, ret, ret_data))
        return false;
    ret->quant = x->quant;
    return true;
}

static bool slice_constant(Importer *importer, Value x, const AxisRange *ranges, Value *ret)
{
    Params params = operator_defaults(&op_slice);
    params.view.begin.count = params.view.step.count = params.view.shape.rank = x.shape.rank;
    for (int axis = 0; axis < x.shape.rank; axis++) {
        params.view.begin.values[axis] = ranges[axis].begin;
        params.view.step.values[axis] = ranges[axis].step;
        params.view.shape.dims[axis] = ranges[axis].count;
    }
    void *nothing;
    if (shape_elements(&params.view.shape) == 0)
        return importer_constant(importer, x.dtype, &params.view.shape, ret, &nothing);
    return importer_fold(importer, &op_slice, &params, (const Value *[]){&x}, 1, ret);
}

/* Runs an operator on a value's axes in `order`, and gives the result the model's order again. */
static bool emit_in_order(Importer *importer, const Operator *op, const Params *params,
                          const Value *x, const AxisList *order, Value *ret)
{
    Value stored = value_transposed(x, order);
    if (!importer_emit_one(importer, op, params, &stored, &stored))
        return false;
    AxisList back = order_inverse(order);
    *ret = value_transposed(&stored, &back);
    return true;
}

bool lower_slice(Importer *importer, const Value *x, const AxisRange *ranges, Value *ret)
{
    if (value_is_constant(x))
        return slice_constant(importer, *x, ranges, ret);
    AxisList order = storage_order(importer, x, 1);
    Params params = operator_defaults(&op_slice);
    params.view.begin.count = params.view.step.count = params.view.shape.rank = order.count;
    bool whole = true;
    for (int i = 0; i < order.count; i++) {
        AxisRange range = ranges[order.values[i]];
        if (range.count == 0)
            return fail(importer->error, ERROR_UNSUPPORTED, "its result is empty");
        whole = whole && is_whole(range, x->shape.dims[order.values[i]]);
        params.view.begin.values[i] = range.begin;
        params.view.step.values[i] = range.step;
        params.view.shape.dims[i] = range.count;
    }
    if (whole) {
        *ret = *x;
        return true;
    }
    return emit_in_order(importer, &op_slice, &params, x, &order, ret);
}

bool lower_slice_axis(Importer *importer, const Value *x, int axis, AxisRange range, Value *ret)
{
    AxisRange ranges[MAX_RANK] = {0};
    whole_ranges(&x->shape, ranges);
    ranges[axis] = range;
    return lower_slice(importer, x, ranges, ret);
}

bool lower_split(Importer *importer, const Value *x, int axis, const int64_t *sizes, int count,
                 Value *ret_parts)
{
    int32_t size = x->shape.dims[axis], begin = 0;
    int made = 0;
    for (; made < count && sizes[made] >= 0 && sizes[made] <= size - begin; made++) {
        AxisRange range = {begin, 1, (int32_t)sizes[made]};
        if (!lower_slice_axis(importer, x, axis, range, &ret_parts[made]))
            return false;
        begin += range.count;
    }
    if (made != count || begin != size)
        return fail(importer->error, ERROR_INVALID,
                    "its %d parts do not add up to the %d elements of axis %d", count, size, axis);
    return true;
}

static bool read_index(Importer *importer, const Value *indices, int64_t place, int32_t size,
                       int32_t *ret)
{
    int64_t index = value_integer(indices, place);
    if (index < -size || index >= size)
        return fail(importer->error, ERROR_INVALID, "index %" PRId64 " is outside an axis of %d",
                    index, size);
    *ret = (int32_t)(index < 0 ? index + size : index);
    return true;
}

static bool gather_constant(Importer *importer, const Value *x, const Value *indices, int axis,
                            Value *ret)
{
    int64_t count = shape_elements(&indices->shape);
    void *data;
    if (!resized_constant(importer, x, axis, count, ret, &data))
        return false;
    for (int32_t i = 0; i < count && shape_elements(&ret->shape) > 0; i++) {
        int32_t index;
        if (!read_index(importer, indices, i, x->shape.dims[axis], &index))
            return false;
        constant_copy_plane(x, axis, index, ret, data, i);
    }
    return true;
}

static bool gather_as_slice(Importer *importer, const Value *x, const Value *indices, int axis,
                            Value *ret)
{
    AxisRange range = {0, 1, (int32_t)shape_elements(&indices->shape)};
    for (int32_t i = 0; i < range.count; i++) {
        int32_t index;
        if (!read_index(importer, indices, i, x->shape.dims[axis], &index))
            return false;
        if (i == 0)
            range.begin = index;
        if (i == 1)
            range.step = index - range.begin;
        if (range.step == 0 || index != range.begin + (int64_t)i * range.step)
            return fail(importer->error, ERROR_UNSUPPORTED, "its indices must be evenly spaced");
    }
    return lower_slice_axis(importer, x, axis, range, ret);
}

bool lower_gather(Importer *importer, const Value *x, const Value *indices, int64_t axis,
                  Value *ret)
{
    int along;
    if (!importer_axis(importer, axis, x->shape.rank, &along) ||
        !lower_require_constant(importer, indices, "indices"))
        return false;
    int64_t dims[2 * MAX_RANK];
    size_t rank = 0;
    for (int i = 0; i < x->shape.rank; i++) {
        if (i != along)
            dims[rank++] = x->shape.dims[i];
        for (int j = 0; i == along && j < indices->shape.rank; j++)
            dims[rank++] = indices->shape.dims[j];
    }
    Shape shape;
    Value picked;
    return importer_shape(importer, dims, rank, &shape) &&
           (value_is_constant(x) ? gather_constant : gather_as_slice)(importer, x, indices, along,
                                                                      &picked) &&
           lower_reshape(importer, &picked, &shape, ret);
}

static bool concat_constants(Importer *importer, const Value *parts, int count, int axis,
                             Value *ret)
{
    int64_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].shape.dims[axis];
    Value joined;
    void *data;
    if (!resized_constant(importer, &parts[0], axis, size, &joined, &data))
        return false;
    for (int i = 0, next = 0; i < count && shape_elements(&joined.shape) > 0; i++)
        for (int32_t index = 0; index < parts[i].shape.dims[axis]; index++)
            constant_copy_plane(&parts[i], axis, index, &joined, data, next++);
    *ret = joined;
    return true;
}

/* A node has a limited number of inputs, so a long list takes several. */
static bool concat_tensors(Importer *importer, const Value *parts, int count, int axis, Value *ret)
{
    AxisList order = storage_order(importer, parts, count), back = order_inverse(&order);
    Params params = operator_defaults(&op_concat);
    params.concat.axis = back.values[axis];
    Value stored[MAX_NODE_INPUTS];
    const Value *inputs[MAX_NODE_INPUTS];
    int used = 0;
    for (int i = 0; i < count; i++) {
        if (parts[i].shape.dims[axis] > 0 || (used == 0 && i + 1 == count)) {
            stored[used] = value_transposed(&parts[i], &order);
            inputs[used] = &stored[used];
            used++;
        }
        if (used == MAX_NODE_INPUTS || i + 1 == count) {
            if (!importer_emit(importer, &op_concat, &params, inputs, used, &stored[0]))
                return false;
            used = 1;
        }
    }
    *ret = value_transposed(&stored[0], &back);
    return true;
}

bool lower_concat(Importer *importer, const Value *parts, int count, int64_t axis, Value *ret)
{
    int along;
    if (!importer_axis(importer, axis, parts[0].shape.rank, &along))
        return false;
    bool foldable = !dtype_is_quantized(parts[0].dtype);
    for (int i = 0; i < count; i++) {
        Shape shape = parts[i].shape;
        shape.dims[along] = parts[0].shape.dims[along];
        if (!shape_equal(&shape, &parts[0].shape) || parts[i].dtype != parts[0].dtype)
            return fail(importer->error, ERROR_INVALID, "%s %s cannot join %s %s along axis %d",
                        dtype_name(parts[i].dtype), shape_text(&parts[i].shape).text,
                        dtype_name(parts[0].dtype), shape_text(&parts[0].shape).text, along);
        foldable = foldable && value_is_constant(&parts[i]);
    }
    return (foldable ? concat_constants : concat_tensors)(importer, parts, count, along, ret);
}

static bool crop(Importer *importer, const Value *x, const int64_t *before, const int64_t *after,
                 Value *ret)
{
    AxisRange ranges[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int32_t size = x->shape.dims[axis];
        if (MIN(before[axis], after[axis]) < -size || MAX(before[axis], after[axis]) > MAX_ELEMENTS)
            return fail(importer->error, ERROR_INVALID,
                        "an axis of %d cannot be padded by %" PRId64 " and %" PRId64, size,
                        before[axis], after[axis]);
        ranges[axis] = axis_range(size, -MIN(before[axis], 0), size + MIN(after[axis], 0), 1);
    }
    return lower_slice(importer, x, ranges, ret);
}

bool lower_pad(Importer *importer, const Value *x, const int64_t *before, const int64_t *after,
               const Params *params, Value *ret)
{
    if (!crop(importer, x, before, after, ret))
        return false;
    AxisList order = storage_order(importer, ret, 1);
    Params ordered = *params;
    ordered.pad.before.count = ordered.pad.after.count = order.count;
    bool grows = false;
    for (int i = 0; i < order.count; i++) {
        ordered.pad.before.values[i] = (int32_t)MAX(before[order.values[i]], 0);
        ordered.pad.after.values[i] = (int32_t)MAX(after[order.values[i]], 0);
        grows = grows || ordered.pad.before.values[i] > 0 || ordered.pad.after.values[i] > 0;
    }
    return !grows || emit_in_order(importer, &op_pad, &ordered, ret, &order, ret);
}

bool lower_tile(Importer *importer, const Value *x, const Value *repeats, Value *ret)
{
    int64_t counts[MAX_RANK], before[MAX_RANK] = {0}, after[MAX_RANK];
    if (!lower_exact_integers(importer, repeats, "repeats", x->shape.rank, counts))
        return false;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (counts[axis] < 1 || counts[axis] > MAX_ELEMENTS)
            return fail(importer->error, ERROR_UNSUPPORTED, "it repeats an axis %" PRId64 " times",
                        counts[axis]);
        after[axis] = (counts[axis] - 1) * x->shape.dims[axis];
    }
    Params params = operator_defaults(&op_pad);
    params.pad.fill = FILL_WRAP;
    return lower_pad(importer, x, before, after, &params, ret);
}
