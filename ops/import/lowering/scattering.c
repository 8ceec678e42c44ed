/* Layers that place elements by indices. The graph's nodes compute each output on its own, so an
 * element looks for its updates. */
#include "ops/import/lowering/formula.h"

/* Each place along the axis is compared with each index, which takes memory for all the pairs. */
#define MAX_COMPARISONS (1 << 26)

/* For each element, the place along the axis of its last update or, after those, of itself. */
static bool constant_sources(Importer *importer, const Value *indices, int32_t size, Value *ret)
{
    int64_t count = indices->shape.dims[1], inner = indices->shape.dims[2];
    void *data;
    if (!constant_resized(importer, indices, 1, size, ret, &data))
        return false;
    int64_t *sources = data;
    for (int64_t i = 0, end = shape_elements(&ret->shape); i < end; i++)
        sources[i] = count + i / inner % size;
    for (int64_t i = 0, end = shape_elements(&indices->shape); i < end; i++) {
        int64_t index = value_integer(indices, i);
        if (index >= 0 && index < size)
            sources[(i / inner / count * size + index) * inner + i % inner] = i / inner % count;
    }
    return true;
}

/* [outer, size, count, inner]: whether an update goes to an element. */
static Value hits_of(Formula *f, Value indices, int32_t size)
{
    return binary(f, &op_equal, unsqueezed(f, indices, 1), counting(f, size, 2));
}

static void limit_comparisons(Formula *f, const Value *x, const Value *compared)
{
    if (x->shape.dims[1] * shape_elements(&compared->shape) > MAX_COMPARISONS)
        FORMULA_FAIL(f, ERROR_UNSUPPORTED, "it has too many updates for an axis of %d",
                     x->shape.dims[1]);
}

static Value replaced(Formula *f, Value x, Value indices, Value updates)
{
    int32_t size = x.shape.dims[1], count = indices.shape.dims[1];
    Value sources;
    if (value_is_constant(&indices)) {
        sources = STEP(f, constant_sources, &indices, size);
    } else {
        limit_comparisons(f, &x, &indices);
        Value each =
            choose(f, hits_of(f, indices, size), counting(f, count, 1), number(f, DTYPE_I64, -1));
        Value last = STEP(f, lower_reduce, &op_reduce_max, &each, 1U << 2, false);
        sources = choose(f, with_number(f, &op_less, last, 0),
                         with_number(f, &op_add, counting(f, size, 1), count), last);
    }
    Value both = joined(f, updates, x, 1);
    if (shape_elements(&sources.shape) == size)
        return gathered(f, both, reshaped(f, sources, (Shape){1, {size}}), 1);
    sources = STEP(f, lower_broadcast, &sources, &x.shape);
    return STEP(f, lower_gather_elements, &both, &sources, 1);
}

static Value merged(Formula *f, Value x, Value indices, Value updates, const Operator *merge)
{
    limit_comparisons(f, &x, &updates);
    const Operator *op = merge == &op_mean ? &op_reduce_sum : merge;
    Value hits = hits_of(f, indices, x.shape.dims[1]);
    Value terms =
        choose(f, hits, unsqueezed(f, updates, 1), number(f, x.dtype, reduction_identity(op)));
    terms = joined(f, unsqueezed(f, x, 2), terms, 2);
    Value total = STEP(f, lower_reduce, op, &terms, 1U << 2, false);
    if (merge != &op_mean)
        return total;
    hits = cast_to(f, hits, x.dtype);
    Value counts = with_number(f, &op_add, STEP(f, lower_reduce, op, &hits, 1U << 2, false), 1);
    if (!dtype_is_float(x.dtype)) /* these round down */
        total = binary(f, &op_sub, total, binary(f, &op_mod, total, counts));
    return binary(f, &op_div, total, counts);
}

/* As [outer, the axis, inner]. */
static Value around(Formula *f, Value x, int axis)
{
    const Shape *shape = &x.shape;
    return reshaped(f, x,
                    (Shape){3,
                            {(int32_t)shape_span(shape, 0, axis), shape->dims[axis],
                             (int32_t)shape_span(shape, axis + 1, shape->rank)}});
}

/* Where there are fewer updates than lines, the other lines get some that are out of range. */
static Value for_all_lines(Formula *f, Value part, const Shape *whole, int axis, float fill)
{
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    for (int other = 0; other < whole->rank; other++)
        after[other] = other == axis ? 0 : whole->dims[other] - part.shape.dims[other];
    Params params = operator_defaults(&op_pad);
    params.pad.fill_value = fill;
    return STEP(f, lower_pad, &part, before, after, &params);
}

bool lower_scatter(Importer *importer, const Value *x, const Value *indices, const Value *updates,
                   int64_t axis, const Operator *merge, Value *ret)
{
    int along;
    if (!importer_axis(importer, axis, x->shape.rank, &along))
        return false;
    bool one_by_one = shape_equal(&indices->shape, &updates->shape);
    if (!dtype_is_integer(indices->dtype) || updates->shape.rank != x->shape.rank ||
        (!one_by_one && !shape_equal(&indices->shape, &(Shape){1, {updates->shape.dims[along]}})))
        return fail(importer->error, ERROR_INVALID, "%s indices %s and updates %s do not fit %s",
                    dtype_name(indices->dtype), shape_text(&indices->shape).text,
                    shape_text(&updates->shape).text, shape_text(&x->shape).text);
    Formula f = {importer};
    if (value_is_empty(updates) || value_is_empty(x))
        return formula_end(&f, *x, ret);
    Value places = cast_to(&f, *indices, DTYPE_I64);
    places = choose(&f, with_number(&f, &op_less, places, 0),
                    with_number(&f, &op_add, places, x->shape.dims[along]), places);
    places = one_by_one ? around(&f, for_all_lines(&f, places, &x->shape, along, -1), along)
                        : reshaped(&f, places, (Shape){3, {1, indices->shape.dims[0], 1}});
    Value lines = around(&f, *x, along);
    Value news = around(&f, for_all_lines(&f, *updates, &x->shape, along, 0), along);
    Value y = merge ? merged(&f, lines, places, news, merge) : replaced(&f, lines, places, news);
    return formula_end(&f, reshaped(&f, y, x->shape), ret);
}
