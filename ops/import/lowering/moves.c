/* Layers that cut, join or repeat elements. */
#include <inttypes.h>
#include <string.h>

#include "ops/import/lowering/batch.h"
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

bool constant_resized(Importer *importer, const Value *x, int axis, int64_t size, Value *ret,
                      void **ret_data)
{
    int64_t dims[MAX_RANK];
    for (int i = 0; i < x->shape.rank; i++)
        dims[i] = i == axis ? size : x->shape.dims[i];
    Shape shape;
    if (!importer_shape(importer, dims, (size_t)x->shape.rank, &shape) ||
        !importer_constant(importer, x->dtype, &shape, ret, ret_data))
        return false;
    ret->quant = dtype_is_quantized(x->dtype) ? x->quant : (Quant){0};
    return true;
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
    Shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = ranges[axis].count;
    if (shape_elements(&shape) == 0) {
        *ret = value_of_data(importer->layer, x->dtype, &shape, NULL);
        return true;
    }
    AxisList order = storage_order(importer, x, 1);
    Params params = operator_defaults(&op_slice);
    params.view.begin.count = params.view.step.count = params.view.shape.rank = order.count;
    bool whole = true;
    for (int i = 0; i < order.count; i++) {
        AxisRange range = ranges[order.values[i]];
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

static bool concat_constants(Importer *importer, const Value *parts, int count, int axis,
                             Value *ret)
{
    int64_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].shape.dims[axis];
    Value joined;
    void *data;
    if (!constant_resized(importer, &parts[0], axis, size, &joined, &data))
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

/* A constant of the model's own batch, such as a class token, is one for each sample. */
static bool repeat_for_samples(Importer *importer, Value *parts, int count, int along)
{
    for (int i = 0; i < count && importer->own_batch == 1; i++) {
        int axis =
            batch_axis(&parts[i].shape, batch_place(importer, &parts[i]), importer->new_batch);
        for (Value *other = parts; axis >= 0 && axis != along && other < parts + count; other++) {
            Shape shape = other->shape;
            shape.dims[axis] = importer->new_batch;
            if (other->shape.dims[axis] == 1 && shape.rank > axis &&
                !lower_broadcast(importer, other, &shape, other))
                return false;
        }
    }
    return true;
}

/* The graph's concat converts codes between scales, and plain ones must be copied. */
static bool share_quant(Importer *importer, Value *parts, int count)
{
    Quant first = importer_quant(importer, parts);
    for (Value *part = parts; importer->plain_codes && part < parts + count; part++)
        if (dtype_is_quantized(part->dtype) &&
            !lower_reinterpret(importer, part, first.scale > 0 ? first : (Quant){1, 0}, part))
            return false;
    return true;
}

bool lower_concat(Importer *importer, const Value *given, int count, int64_t axis, Value *ret)
{
    CLEANUP(free)
    Value *parts = memcpy(must_calloc(count, sizeof *parts), given, count * sizeof *parts);
    int along;
    if (!importer_axis(importer, axis, parts[0].shape.rank, &along) ||
        !repeat_for_samples(importer, parts, count, along) || !share_quant(importer, parts, count))
        return false;
    bool foldable = !dtype_is_quantized(parts[0].dtype), empty = true;
    for (int i = 0; i < count; i++) {
        Shape shape = parts[i].shape;
        shape.dims[along] = parts[0].shape.dims[along];
        if (!shape_equal(&shape, &parts[0].shape) || parts[i].dtype != parts[0].dtype)
            return fail(importer->error, ERROR_INVALID, "%s %s cannot join %s %s along axis %d",
                        dtype_name(parts[i].dtype), shape_text(&parts[i].shape).text,
                        dtype_name(parts[0].dtype), shape_text(&parts[0].shape).text, along);
        foldable = foldable && value_is_constant(&parts[i]);
        empty = empty && shape_elements(&parts[i].shape) == 0;
    }
    return (foldable || empty ? concat_constants : concat_tensors)(importer, parts, count, along,
                                                                   ret);
}

static bool crop(Importer *importer, const Value *x, const int64_t *before, const int64_t *after,
                 Value *ret)
{
    AxisRange ranges[MAX_RANK] = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int32_t size = x->shape.dims[axis];
        if (MIN(before[axis], after[axis]) < -MAX_ELEMENTS ||
            MAX(before[axis], after[axis]) > MAX_ELEMENTS || size + before[axis] + after[axis] < 0)
            return fail(importer->error, ERROR_INVALID,
                        "an axis of %d cannot be padded by %" PRId64 " and %" PRId64, size,
                        before[axis], after[axis]);
        ranges[axis] =
            axis_range(size, -MIN(before[axis], 0), MAX(size + MIN(after[axis], 0), 0), 1);
    }
    return lower_slice(importer, x, ranges, ret);
}

static bool fill_all(Importer *importer, const Value *x, const int64_t *before,
                     const int64_t *after, float fill, Value *ret)
{
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        dims[axis] = x->shape.dims[axis] + before[axis] + after[axis];
    if (dtype_is_quantized(x->dtype) && !importer->plain_codes)
        return fail(importer->error, ERROR_UNSUPPORTED, "it crops all of an 8-bit tensor");
    Shape shape;
    return importer_shape(importer, dims, x->shape.rank, &shape) &&
           constant_filled(importer, x->dtype, &shape, fill, ret);
}

bool lower_pad(Importer *importer, const Value *x, const int64_t *before, const int64_t *after,
               const Params *params, Value *ret)
{
    Value whole = *x;
    if (!crop(importer, &whole, before, after, ret))
        return false;
    if (value_is_empty(ret)) {
        if (!fill_all(importer, &whole, before, after, params->pad.fill_value, ret))
            return false;
        return params->pad.fill == FILL_CONSTANT || value_is_empty(ret) ||
               fail(importer->error, ERROR_INVALID, "it has no elements left to repeat");
    }
    if (importer->plain_codes && dtype_is_quantized(ret->dtype) &&
        params->pad.fill == FILL_CONSTANT && !lower_reinterpret(importer, ret, (Quant){1, 0}, ret))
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
    int64_t counts[MAX_RANK], before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    if (!lower_exact_integers(importer, repeats, "repeats", x->shape.rank, counts))
        return false;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (counts[axis] < 0 || counts[axis] > MAX_ELEMENTS)
            return fail(importer->error, ERROR_UNSUPPORTED, "it repeats an axis %" PRId64 " times",
                        counts[axis]);
        after[axis] = (counts[axis] - 1) * x->shape.dims[axis];
    }
    Params params = operator_defaults(&op_pad);
    params.pad.fill = FILL_WRAP;
    return lower_pad(importer, x, before, after, &params, ret);
}

bool lower_broadcast(Importer *importer, const Value *x, const Shape *shape, Value *ret)
{
    Shape wide;
    if (!lower_common_shape(importer, &x->shape, shape, &wide))
        return false;
    Value ranked = value_with_rank(x, wide.rank);
    if (shape_elements(&wide) == 0) {
        *ret = value_of_data(importer->layer, x->dtype, &wide, NULL);
        return true;
    }
    if (value_is_constant(x) || shape_equal(&ranked.shape, &wide)) {
        view_broadcast(&ranked.view, &ranked.shape, &wide);
        ranked.shape = wide;
        *ret = ranked;
        return true;
    }
    AxisList order = storage_order(importer, &ranked, 1);
    Params params = operator_defaults(&op_broadcast);
    params.view.shape = shape_permuted(&wide, &order);
    return emit_in_order(importer, &op_broadcast, &params, &ranked, &order, ret);
}
