/* ONNX's reductions, searches and running sums. */
#include <math.h>

#include "ops/import/onnx/reader.h"

static bool read_axes(OnnxLayer *layer, unsigned *ret)
{
    int rank = layer->inputs[0].shape.rank;
    OnnxList axes;
    if (!onnx_list(layer, "axes", 1, &axes) ||
        !lower_axis_set(layer->importer, axes.values, axes.count, rank, ret))
        return false;
    if (!onnx_integer(layer, "noop_with_empty_axes", 0) && axes.count == 0)
        *ret = (1U << rank) - 1;
    return true;
}

static bool convert_reduction(OnnxLayer *layer)
{
    const OnnxRule *rule = layer->rule;
    unsigned axes = 0;
    Formula f = {layer->importer, !read_axes(layer, &axes)};
    Value terms = rule->before ? unary(&f, rule->before, layer->inputs[0]) : layer->inputs[0];
    Value total =
        STEP(&f, lower_reduce, rule->op, &terms, axes, onnx_integer(layer, "keepdims", 1));
    return formula_end(&f, rule->after ? unary(&f, rule->after, total) : total, layer->outputs);
}

/* The mean of integers is cut towards zero. */
static bool convert_mean(OnnxLayer *layer)
{
    Value x = layer->inputs[0];
    if (dtype_is_float(x.dtype))
        return convert_reduction(layer);
    Formula f = {layer->importer};
    Value *y = layer->outputs;
    layer->inputs[0] = cast_to(&f, x, DTYPE_I64);
    if (f.failed || !onnx_convert_as(layer, "ReduceSum", layer->inputs, layer->input_count, y))
        return false;
    int64_t terms = shape_elements(&x.shape) / MAX(shape_elements(&y->shape), 1);
    return formula_end(&f, cast_to(&f, with_number(&f, &op_div, *y, (double)terms), x.dtype), y);
}

/* The largest term is taken out first, so that no exponential overflows. */
static bool convert_log_sum_exp(OnnxLayer *layer)
{
    unsigned axes = 0;
    Formula f = {layer->importer, !read_axes(layer, &axes)};
    Value x = layer->inputs[0], largest = reduced(&f, &op_reduce_max, x, axes);
    largest = choose(&f, with_number(&f, &op_less, unary(&f, &op_abs, largest), HUGE_VAL), largest,
                     number(&f, x.dtype, 0));
    Value total =
        reduced(&f, &op_reduce_sum, unary(&f, &op_exp, binary(&f, &op_sub, x, largest)), axes);
    Value y = binary(&f, &op_add, unary(&f, &op_log, total), largest);
    return formula_end(&f,
                       STEP(&f, lower_squeeze, &y, onnx_integer(layer, "keepdims", 1) ? 0 : axes),
                       layer->outputs);
}

static bool convert_search(OnnxLayer *layer)
{
    Params params = operator_defaults(&op_arg_max);
    params.reduce.keep_dims = onnx_integer(layer, "keepdims", 1);
    params.reduce.last_on_tie = onnx_integer(layer, "select_last_index", 0);
    params.reduce.to = DTYPE_I64;
    return lower_search(layer->importer, layer->rule->op, &layer->inputs[0],
                        onnx_integer(layer, "axis", 0), &params, layer->outputs);
}

static bool convert_cumsum(OnnxLayer *layer)
{
    int64_t axis;
    return lower_exact_integers(layer->importer, &layer->inputs[1], "axis", 1, &axis) &&
           lower_cumsum(layer->importer, &layer->inputs[0], axis,
                        onnx_integer(layer, "exclusive", 0), onnx_integer(layer, "reverse", 0),
                        layer->outputs);
}

/* Moves the elements along an axis, and fills in ones. */
static Value delayed(Formula *f, Value x, int axis, int64_t distance)
{
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    before[axis] = distance;
    after[axis] = -distance;
    Params params = operator_defaults(&op_pad);
    params.pad.fill_value = 1;
    return STEP(f, lower_pad, &x, before, after, &params);
}

/* Each round doubles the number of factors that an element has. */
static bool convert_cumprod(OnnxLayer *layer)
{
    Formula f = {layer->importer};
    Value y = layer->inputs[0];
    int64_t stated;
    int axis;
    if (!lower_exact_integers(f.importer, &layer->inputs[1], "axis", 1, &stated) ||
        !importer_axis(f.importer, stated, y.shape.rank, &axis))
        return false;
    int32_t size = y.shape.dims[axis];
    int64_t direction = onnx_integer(layer, "reverse", 0) ? -1 : 1;
    if (onnx_integer(layer, "exclusive", 0))
        y = delayed(&f, y, axis, direction);
    for (int64_t distance = 1; distance < size; distance *= 2)
        y = binary(&f, &op_mul, y, delayed(&f, y, axis, direction * distance));
    return formula_end(&f, y, layer->outputs);
}

static bool convert_top_k(OnnxLayer *layer)
{
    Params params = operator_defaults(&op_top_k);
    int64_t k = onnx_integer(layer, "k", 0);
    onnx_integer(layer, "sorted", 1); /* without it, any order will do */
    if (onnx_input(layer, 1) &&
        !lower_exact_integers(layer->importer, &layer->inputs[1], "K", 1, &k))
        return false;
    params.reduce.k = (int32_t)CLAMP(k, 0, INT32_MAX);
    params.reduce.smallest = !onnx_integer(layer, "largest", 1);
    params.reduce.to = DTYPE_I64;
    return lower_top_k(layer->importer, &layer->inputs[0], onnx_integer(layer, "axis", -1), &params,
                       &layer->outputs[0], &layer->outputs[1]);
}

const OnnxRule ONNX_REDUCTION_RULES[] = {
    {"ReduceMean", convert_mean, 1, 2, 0, &op_mean},
    {"ReduceSum", convert_reduction, 1, 2, 0, &op_reduce_sum},
    {"ReduceProd", convert_reduction, 1, 2, 0, &op_reduce_prod},
    {"ReduceMax", convert_reduction, 1, 2, 0, &op_reduce_max},
    {"ReduceMin", convert_reduction, 1, 2, 0, &op_reduce_min},
    {"ReduceSumSquare", convert_reduction, 1, 2, 0, &op_reduce_sum, &op_square},
    {"ReduceL1", convert_reduction, 1, 2, 0, &op_reduce_sum, &op_abs},
    {"ReduceL2", convert_reduction, 1, 2, RULE_FLOATS | RULE_IN_F32, &op_reduce_sum, &op_square,
     &op_sqrt},
    {"ReduceLogSum", convert_reduction, 1, 2, RULE_FLOATS | RULE_IN_F32, &op_reduce_sum,
     .after = &op_log},
    {"ReduceLogSumExp", convert_log_sum_exp, 1, 2, RULE_FLOATS | RULE_IN_F32},
    {"ArgMax", convert_search, 1, 1, 0, &op_arg_max},
    {"ArgMin", convert_search, 1, 1, 0, &op_arg_min},
    {"CumSum", convert_cumsum, 2, 2},
    {"CumProd", convert_cumprod, 2, 2, RULE_IN_F32},
    {"TopK", convert_top_k, 1, 2, RULE_SEVERAL_OUTPUTS},
    {0},
};
