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
    {"ReduceMean", convert_reduction, 1, 2, RULE_FLOATS, &op_mean},
    {"ReduceSum", convert_reduction, 1, 2, 0, &op_reduce_sum},
    {"ReduceProd", convert_reduction, 1, 2, 0, &op_reduce_prod},
    {"ReduceMax", convert_reduction, 1, 2, 0, &op_reduce_max},
    {"ReduceMin", convert_reduction, 1, 2, 0, &op_reduce_min},
    {"ReduceSumSquare", convert_reduction, 1, 2, 0, &op_reduce_sum, &op_square},
    {"ReduceL1", convert_reduction, 1, 2, 0, &op_reduce_sum, &op_abs},
    {"ReduceL2", convert_reduction, 1, 2, RULE_FLOATS, &op_reduce_sum, &op_square, &op_sqrt},
    {"ReduceLogSum", convert_reduction, 1, 2, RULE_FLOATS, &op_reduce_sum, .after = &op_log},
    {"ReduceLogSumExp", convert_log_sum_exp, 1, 2, RULE_FLOATS},
    {"ArgMax", convert_search, 1, 1, 0, &op_arg_max},
    {"ArgMin", convert_search, 1, 1, 0, &op_arg_min},
    {"CumSum", convert_cumsum, 2, 2},
    {"TopK", convert_top_k, 1, 2, RULE_SEVERAL_OUTPUTS},
    {0},
};
