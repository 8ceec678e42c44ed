/* Layers that work along axes. */
#include <math.h>

#include "ops/import/lowering/formula.h"

/* One work-group takes each result, so more terms than this are reduced in two stages. */
#define MANY_TERMS 16384

bool lower_along_axis(Importer *importer, const Operator *op, const Params *params, const Value *x,
                      int axis, Value *ret)
{
    AxisList order = order_moving_last(x->shape.rank, axis), back = order_inverse(&order);
    Value moved = value_transposed(x, &order);
    if (!value_is_empty(x) && !importer_emit_one(importer, op, params, &moved, &moved))
        return false;
    *ret = value_transposed(&moved, &back);
    return true;
}

double reduction_identity(const Operator *op)
{
    if (op == &op_reduce_max || op == &op_reduce_min)
        return op == &op_reduce_max ? -INFINITY : INFINITY;
    return op == &op_mean ? NAN : op == &op_reduce_prod;
}

static bool reduce_nothing(Importer *importer, const Operator *op, const Params *params,
                           const Value *x, unsigned axes, Value *ret)
{
    Shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? 1 : shape.dims[axis];
    DType dtype = op == &op_arg_max || op == &op_arg_min ? params->reduce.to : x->dtype;
    return constant_filled(importer, dtype, &shape, reduction_identity(op), ret) &&
           lower_squeeze(importer, ret, params->reduce.keep_dims ? 0 : axes, ret);
}

/* Runs a reduction or a search, which get their axes here. */
static bool reduce(Importer *importer, const Operator *op, Params params, const Value *x,
                   unsigned axes, Value *ret)
{
    if (value_is_empty(x))
        return reduce_nothing(importer, op, &params, x, axes, ret);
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

/* All of a large tensor's elements, in whatever order they are stored. */
static bool reduce_all(Importer *importer, const Operator *op, const Params *params, const Value *x,
                       Value *ret)
{
    int32_t elements = (int32_t)shape_elements(&x->shape), row = 2048;
    while (elements % row != 0)
        row--;
    Value rows = value_of_tensor(importer->graph, x->tensor);
    Shape ones = {params->reduce.keep_dims ? x->shape.rank : 0, {1, 1, 1, 1, 1, 1}};
    return lower_reshape(importer, &rows, &(Shape){2, {elements / row, row}}, &rows) &&
           reduce(importer, op, *params, &rows, 2, &rows) &&
           reduce(importer, op, *params, &rows, 1, &rows) &&
           lower_reshape(importer, &rows, &ones, ret);
}

bool lower_reduce(Importer *importer, const Operator *op, const Value *x, unsigned axes,
                  bool keep_dims, Value *ret)
{
    Params params = operator_defaults(op);
    params.reduce.keep_dims = keep_dims;
    DType dtype = x->dtype;
    bool selects = op == &op_reduce_max || op == &op_reduce_min;
    if (axes == 0) {
        *ret = *x;
        return true;
    }
    if (dtype_is_quantized(dtype) && !selects && (op != &op_mean || importer->plain_codes))
        return lower_widen(importer, x, ret) &&
               lower_reduce(importer, op, ret, axes, keep_dims, ret) &&
               lower_narrow(importer, ret, dtype, ret);
    if (op != &op_mean && !value_is_constant(x) && shape_elements(&x->shape) > MANY_TERMS &&
        (axes | unit_axes(&x->shape)) == (1U << x->shape.rank) - 1 &&
        (keep_dims || __builtin_popcount(axes) == x->shape.rank))
        return reduce_all(importer, op, &params, x, ret);
    return reduce(importer, op, params, x, axes, ret);
}

bool lower_search(Importer *importer, const Operator *op, const Value *x, int64_t axis,
                  const Params *params, Value *ret)
{
    int along;
    return importer_axis(importer, axis, x->shape.rank, &along) &&
           reduce(importer, op, *params, x, 1U << along, ret);
}

bool lower_cumsum(Importer *importer, const Value *x, int64_t axis, bool exclusive, bool reverse,
                  Value *ret)
{
    Params params = operator_defaults(&op_cumsum);
    params.reduce.exclusive = exclusive;
    params.reduce.reverse = reverse;
    *ret = *x;
    return importer_axis(importer, axis, x->shape.rank, &params.reduce.axes.values[0]) &&
           (value_is_empty(x) || importer_emit_one(importer, &op_cumsum, &params, x, ret));
}

/* The operator compares 32 bits, and keeps the order of ties. So wider keys are sorted by their low
 * halves, and then chosen by their high ones. */
static Value top_of_wide(Formula *f, Value x, int axis, const Params *params)
{
    Params all = *params;
    all.reduce.k = x.shape.dims[axis];
    Value low = with_number(f, &op_mod, x, 0x1p32);
    Value high = cast_to(f, with_number(f, &op_div, binary(f, &op_sub, x, low), 0x1p32), DTYPE_I32);
    low = cast_to(f, with_number(f, &op_sub, low, 0x1p31), DTYPE_I32);
    Value by_low = STEP(f, lower_along_axis, &op_top_k, &all, &low, axis);
    high = STEP(f, lower_gather_elements, &high, &by_low, axis);
    Value by_high = STEP(f, lower_along_axis, &op_top_k, params, &high, axis);
    return STEP(f, lower_gather_elements, &by_low, &by_high, axis);
}

bool lower_top_k(Importer *importer, const Value *x, int64_t axis, const Params *params,
                 Value *ret_values, Value *ret_indices)
{
    int along;
    if (!importer_axis(importer, axis, x->shape.rank, &along))
        return false;
    Formula f = {importer};
    Value indices;
    if (params->reduce.k == 0 || value_is_empty(x))
        indices = cast_to(&f, part_of(&f, *x, along, 0, params->reduce.k), params->reduce.to);
    else if (x->dtype == DTYPE_I64)
        indices = top_of_wide(&f, *x, along, params);
    else
        indices = STEP(&f, lower_along_axis, &op_top_k, params, x, along);
    *ret_values = STEP(&f, lower_gather_elements, x, &indices, along);
    return formula_end(&f, indices, ret_indices);
}

/* The largest term is 1, beside which small ones would be lost. So it is left to log1p. */
bool lower_log_softmax(Importer *importer, const Value *x, unsigned axes, Value *ret)
{
    Formula f = {importer};
    Value shifted = binary(&f, &op_sub, *x, reduced(&f, &op_reduce_max, *x, axes));
    Value largest = cast_to(&f, with_number(&f, &op_equal, shifted, 0), shifted.dtype);
    Value smaller = binary(&f, &op_sub, unary(&f, &op_exp, shifted), largest);
    Value ties = with_number(&f, &op_sub, reduced(&f, &op_reduce_sum, largest, axes), 1);
    Value others = binary(&f, &op_add, reduced(&f, &op_reduce_sum, smaller, axes), ties);
    return formula_end(&f, binary(&f, &op_sub, shifted, unary(&f, &op_log1p, others)), ret);
}
