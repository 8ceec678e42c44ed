/* Layers that pick elements by indices. */
#include <inttypes.h>

#include "ops/import/lowering/formula.h"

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
    if (!constant_resized(importer, x, axis, count, ret, &data))
        return false;
    for (int32_t i = 0; i < count && shape_elements(&ret->shape) > 0; i++) {
        int32_t index;
        if (!read_index(importer, indices, i, x->shape.dims[axis], &index))
            return false;
        constant_copy_plane(x, axis, index, ret, data, i);
    }
    return true;
}

/* Evenly spaced constants make a slice, which may cost nothing; other indices get a step of 0. */
static bool find_range(Importer *importer, const Value *indices, int32_t size, AxisRange *ret)
{
    *ret = (AxisRange){0, value_is_constant(indices), (int32_t)shape_elements(&indices->shape)};
    for (int32_t i = 0; i < ret->count && value_is_constant(indices); i++) {
        int32_t index;
        if (!read_index(importer, indices, i, size, &index))
            return false;
        if (i == 0)
            ret->begin = index;
        if (i == 1)
            ret->step = index - ret->begin;
        if (index != ret->begin + (int64_t)i * ret->step)
            ret->step = 0;
    }
    return true;
}

static bool pick(Importer *importer, const Value *x, const Value *indices, int axis, Value *ret)
{
    AxisRange range;
    Value unpacked;
    if (x->blocks && axis == 0 && value_is_dense(x))
        return lower_packed_rows(importer, x, indices, ret);
    if (x->blocks)
        return lower_unpack(importer, x, &unpacked) &&
               pick(importer, &unpacked, indices, axis, ret);
    if (value_is_constant(x) && value_is_constant(indices))
        return gather_constant(importer, x, indices, axis, ret);
    if (!find_range(importer, indices, x->shape.dims[axis], &range))
        return false;
    if (range.step != 0)
        return lower_slice_axis(importer, x, axis, range, ret);

    AxisList order = storage_order(importer, x, 1), back = order_inverse(&order);
    Params params = operator_defaults(&op_gather);
    params.gather.axis = back.values[axis];
    Value stored = value_transposed(x, &order), list;
    if (!lower_reshape(importer, indices, &(Shape){1, {range.count}}, &list) ||
        !importer_emit(importer, &op_gather, &params, (const Value *[]){&stored, &list}, 2,
                       &stored))
        return false;
    *ret = value_transposed(&stored, &back);
    return true;
}

static bool expect_indices(Importer *importer, const Value *indices)
{
    return dtype_is_integer(indices->dtype) ||
           fail(importer->error, ERROR_UNSUPPORTED, "its indices are %s",
                dtype_name(indices->dtype));
}

bool lower_gather(Importer *importer, const Value *x, const Value *indices, int64_t axis,
                  Value *ret)
{
    int along;
    if (!importer_axis(importer, axis, x->shape.rank, &along) || !expect_indices(importer, indices))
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
    if (!importer_shape(importer, dims, rank, &shape))
        return false;
    if (shape_elements(&shape) == 0)
        return constant_filled(importer, x->dtype, &shape, 0, ret);
    return pick(importer, x, indices, along, &picked) &&
           lower_reshape(importer, &picked, &shape, ret);
}

bool lower_gather_elements(Importer *importer, const Value *x, const Value *indices, int64_t axis,
                           Value *ret)
{
    Params params = operator_defaults(&op_gather_elements);
    if (!importer_axis(importer, axis, x->shape.rank, &params.gather.axis) ||
        !expect_indices(importer, indices))
        return false;
    if (value_is_empty(indices))
        return constant_filled(importer, x->dtype, &indices->shape, 0, ret);
    Formula f = {importer};
    Value source = *x;
    for (int other = 0; other < indices->shape.rank; other++)
        if (other != params.gather.axis)
            source = part_of(&f, source, other, 0, indices->shape.dims[other]);
    return !f.failed && importer_emit(importer, &op_gather_elements, &params,
                                      (const Value *[]){&source, indices}, 2, ret);
}

/* Each coordinate is held inside its own axis, and then they make one index. */
bool lower_flat_indices(Importer *importer, const Shape *shape, const Value *indices,
                        int64_t batch_axes, Value *ret)
{
    int last = indices->shape.rank - 1;
    if (last < 0 || batch_axes < 0 || batch_axes > last || indices->shape.dims[last] < 1 ||
        indices->shape.dims[last] > shape->rank - batch_axes ||
        shape_span(shape, 0, (int)batch_axes) != shape_span(&indices->shape, 0, (int)batch_axes))
        return fail(importer->error, ERROR_INVALID, "indices %s do not fit %s",
                    shape_text(&indices->shape).text, shape_text(shape).text);
    Formula f = {importer, !expect_indices(importer, indices)};
    Shape batches = indices->shape;
    for (int axis = (int)batch_axes; axis <= last; axis++)
        batches.dims[axis] = 1;
    Value flat = reshaped(&f, counting(&f, (int32_t)shape_elements(&batches), 0), batches);
    for (int i = 0; i < indices->shape.dims[last]; i++) {
        int32_t size = shape->dims[batch_axes + i];
        Value index = cast_to(&f, part_of(&f, *indices, last, i, 1), DTYPE_I64);
        index = choose(&f, with_number(&f, &op_less, index, 0),
                       with_number(&f, &op_add, index, size), index);
        index = with_number(&f, &op_minimum, with_number(&f, &op_maximum, index, 0), size - 1);
        flat = binary(&f, &op_add, with_number(&f, &op_mul, flat, size), index);
    }
    return formula_end(&f, STEP(&f, lower_squeeze, &flat, 1U << last), ret);
}

bool lower_gather_nd(Importer *importer, const Value *x, const Value *indices, int64_t batch_axes,
                     Value *ret)
{
    Value flat, rows;
    if (!lower_flat_indices(importer, &x->shape, indices, batch_axes, &flat))
        return false;
    int indexed = (int)batch_axes + last_dimension(&indices->shape);
    Shape shape = {1, {(int32_t)shape_span(&x->shape, 0, indexed)}};
    for (int axis = indexed; axis < x->shape.rank; axis++)
        shape.dims[shape.rank++] = x->shape.dims[axis];
    return lower_reshape(importer, x, &shape, &rows) &&
           lower_gather(importer, &rows, &flat, 0, ret);
}

bool lower_one_hot(Importer *importer, const Value *indices, int64_t depth, int64_t axis,
                   Value *ret)
{
    int along;
    Shape classes;
    Value spread;
    if (!importer_axis(importer, axis, indices->shape.rank + 1, &along) ||
        !importer_shape(importer, &depth, 1, &classes) ||
        !lower_unsqueeze(importer, indices, &axis, 1, &spread))
        return false;
    Formula f = {importer};
    return formula_end(&f,
                       binary(&f, &op_equal, cast_to(&f, spread, DTYPE_I64),
                              counting(&f, classes.dims[0], indices->shape.rank - along)),
                       ret);
}
