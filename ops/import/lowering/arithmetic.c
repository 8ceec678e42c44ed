/* Layers that compute. */
#include "ops/import/lowering/lower.h"

bool lower_unary(Importer *importer, const Operator *op, const Params *params, const Value *x,
                 Value *ret)
{
    /* The order of the elements does not matter, so the result is seen as the operand is. */
    Value view = *x, result;
    Value stored = value_is_constant(x) ? *x : value_of_tensor(importer->graph, x->tensor);
    if (!importer_emit_one(importer, op, params, &stored, &result))
        return false;
    result.shape = view.shape;
    if (!value_is_constant(&view))
        result.view = view.view;
    *ret = result;
    return true;
}

bool lower_binary(Importer *importer, const Operator *op, const Params *params, const Value *a,
                  const Value *b, Value *ret)
{
    if (value_is_constant(a) && value_is_constant(b) && !dtype_is_quantized(a->dtype) &&
        op != &op_prelu && (!params || params->activation == ACTIVATION_NONE))
        return importer_fold(importer, op, NULL, (const Value *[]){a, b}, 2, ret);
    if (!dtype_is_float(a->dtype) && !dtype_is_quantized(a->dtype))
        return fail(importer->error, ERROR_UNSUPPORTED, "%s operands must be constant",
                    dtype_name(a->dtype));

    int rank = MAX(a->shape.rank, b->shape.rank);
    Value operands[] = {value_with_rank(a, rank), value_with_rank(b, rank)}, result;
    AxisList order = storage_order(importer, operands, 2), back = order_inverse(&order);
    for (int i = 0; i < 2; i++)
        operands[i] = value_transposed(&operands[i], &order);
    if (!importer_emit(importer, op, params, (const Value *[]){&operands[0], &operands[1]}, 2,
                       &result))
        return false;
    result.shape.rank = rank; /* scalars are stored with one axis */
    *ret = value_transposed(&result, &back);
    return true;
}

bool lower_along_axis(Importer *importer, const Operator *op, const Params *params, const Value *x,
                      int axis, Value *ret)
{
    AxisList order = order_moving_last(x->shape.rank, axis), back = order_inverse(&order);
    Value moved = value_transposed(x, &order);
    if (!importer_emit_one(importer, op, params, &moved, &moved))
        return false;
    *ret = value_transposed(&moved, &back);
    return true;
}

/* Runs mean or arg_max, which get their axes here. */
static bool reduce(Importer *importer, const Operator *op, Params params, const Value *x,
                   unsigned axes, Value *ret)
{
    AxisList order = storage_order(importer, x, 1), back = order_inverse(&order);
    params.reduce.axes.count = 0;
    for (int i = 0; i < order.count; i++)
        if (axes >> order.values[i] & 1)
            params.reduce.axes.values[params.reduce.axes.count++] = i;

    /* The node drops the axes itself only where that leaves the model's order and some axis. */
    bool keep_dims = params.reduce.keep_dims;
    bool drops = !keep_dims && params.reduce.axes.count < order.count &&
                 (order.count < 2 || order.values[1] == 1);
    params.reduce.keep_dims = !drops;
    Value stored = value_transposed(x, &order);
    if (!importer_emit_one(importer, op, &params, &stored, ret))
        return false;
    if (drops)
        return true;
    *ret = value_transposed(ret, &back);
    return keep_dims || lower_squeeze(importer, ret, axes, ret);
}

bool lower_mean(Importer *importer, const Value *x, unsigned axes, bool keep_dims, Value *ret)
{
    if (axes == 0) {
        *ret = *x;
        return true;
    }
    Params params = operator_defaults(&op_mean);
    params.reduce.keep_dims = keep_dims;
    return reduce(importer, &op_mean, params, x, axes, ret);
}

bool lower_arg_max(Importer *importer, const Value *x, int64_t axis, const Params *params,
                   Value *ret)
{
    int along;
    return importer_axis(importer, axis, x->shape.rank, &along) &&
           reduce(importer, &op_arg_max, *params, x, 1U << along, ret);
}

/* Pools over the axes from `first` to `last`, as the height and width of an image. */
static bool pool_axes(Importer *importer, Value *x, int first, int last)
{
    Shape reduced = x->shape;
    Shape image = {4,
                   {(int32_t)shape_span(&reduced, 0, first),
                    (int32_t)shape_span(&reduced, first, last), reduced.dims[last],
                    (int32_t)shape_span(&reduced, last + 1, reduced.rank)}};
    for (int axis = first; axis <= last; axis++)
        reduced.dims[axis] = 1;
    Params params = operator_defaults(&op_max_pool2d);
    params.window.kernel = (Size2){image.dims[AXIS_H], image.dims[AXIS_W]};
    params.window.stride = (Size2){1, 1};
    return lower_reshape(importer, x, &image, x) &&
           importer_emit_one(importer, &op_max_pool2d, &params, x, x) &&
           lower_reshape(importer, x, &reduced, x);
}

bool lower_largest(Importer *importer, const Value *x, unsigned axes, bool keep_dims, Value *ret)
{
    AxisList order = storage_order(importer, x, 1), back = order_inverse(&order);
    Value stored = value_transposed(x, &order);
    for (int first = 0; first < order.count; first++) {
        if (!(axes >> order.values[first] & 1))
            continue;
        int last = first;
        while (last + 1 < order.count && axes >> order.values[last + 1] & 1)
            last++;
        if (!pool_axes(importer, &stored, first, last))
            return false;
        first = last;
    }
    *ret = value_transposed(&stored, &back);
    return keep_dims || lower_squeeze(importer, ret, axes, ret);
}

/* Where a row of x is a flattened, transposed image, reorders the weights and not the row. */
static bool match_stored_order(Importer *importer, Value *x, Value *weights)
{
    View row = value_axis(x, 1);
    int count = row.count;
    if (value_is_dense(x) || !value_is_constant(weights) || count >= MAX_RANK)
        return true;
    Shape parts = {.rank = 1 + count};
    AxisList order = {.count = 1 + count};
    for (int i = 0; i < count; i++) {
        int place = 1;
        for (int other = 0; other < count; other++)
            place += row.runs[other].stride > row.runs[i].stride;
        parts.dims[1 + i] = row.runs[i].size;
        order.values[place] = 1 + i;
    }
    Value *matrices[] = {x, weights};
    for (int i = 0; i < 2; i++) {
        Value *matrix = matrices[i];
        Shape shape = matrix->shape;
        parts.dims[0] = shape.dims[0];
        if (!lower_reshape(importer, matrix, &parts, matrix))
            return false;
        *matrix = value_transposed(matrix, &order);
        if (!lower_reshape(importer, matrix, &shape, matrix))
            return false;
    }
    return true;
}

bool lower_fully_connected(Importer *importer, const Value *x, const Value *weights,
                           const Value *bias, Activation activation, Value *ret)
{
    if (x->shape.rank != 2 || weights->shape.rank != 2 ||
        x->shape.dims[1] != weights->shape.dims[1] || shape_elements(&x->shape) == 0)
        return fail(importer->error, ERROR_INVALID, "rows %s do not fit weights %s",
                    shape_text(&x->shape).text, shape_text(&weights->shape).text);
    Value rows = *x, matrix = *weights, offsets;
    if (!match_stored_order(importer, &rows, &matrix))
        return false;
    /* The operator flattens by itself. */
    if (!value_is_constant(&rows) && value_is_dense(&rows)) {
        Value stored = value_of_tensor(importer->graph, rows.tensor);
        if (stored.shape.rank > 1 && stored.shape.dims[0] == rows.shape.dims[0])
            rows = stored;
    }
    matrix.role = ROLE_WEIGHTS;
    if (bias) {
        offsets = *bias;
        offsets.role = ROLE_BIAS;
    }
    Params params = operator_defaults(&op_fully_connected);
    params.matrix.units = matrix.shape.dims[0];
    params.bias = bias != NULL;
    params.activation = activation;
    return importer_emit(importer, &op_fully_connected, &params,
                         (const Value *[]){&rows, &matrix, bias ? &offsets : NULL}, 3, ret);
}
