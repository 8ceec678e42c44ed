#include "ops/operators/reduce.h"

#include "base/parallel.h"
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Choice INDEX_TYPES[] = {
    {"i32", DTYPE_I32}, {"i64", DTYPE_I64}, {"int32", DTYPE_I32}, {"int64", DTYPE_I64}, {NULL},
};

static const Field MEAN_FIELDS[] = {
    {PARAM(reduce, axes, axis_list),
     "The axes to average over. By default, an image's height and width, or else the last axis.",
     AXIS_RANGE},
    {PARAM(reduce, keep_dims, bool), "Whether those axes stay, with size 1.", "false"},
    {NULL},
};

static const Field ARG_MAX_FIELDS[] = {
    {"axis", &field_int, offsetof(Params, reduce.axes.values[0]),
     "The axis to search along; -1 is the channels.", "-1", AXIS_RANGE},
    {PARAM(reduce, keep_dims, bool), "Whether that axis stays, with size 1.", "false"},
    {PARAM(reduce, last_on_tie, bool), "Whether a tie gives the highest index, not the lowest.",
     "false"},
    {PARAM(reduce, to, choice), "The type of the indices.", "\"i32\"", .choices = INDEX_TYPES},
    {NULL},
};

static bool is_reduced(const Node *node, int axis)
{
    for (int i = 0; i < node->params.reduce.axes.count; i++)
        if (node->params.reduce.axes.values[i] == axis)
            return true;
    return false;
}

Reduction reduction_of(const Graph *graph, const Node *node)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    Reduction reduction = {.terms = 1};
    for (int reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < input->rank; axis++)
            if (is_reduced(node, axis) == reduced) {
                reduction.order.values[reduction.order.count++] = axis;
                reduction.terms *= reduced ? input->dims[axis] : 1;
            }
    reduction.outputs = (int32_t)(shape_elements(input) / reduction.terms);
    return reduction;
}

/* With no axis left, the result is [1]. */
static Shape reduced_shape(const Node *node, const Shape *input)
{
    Shape result = {0, {1}};
    for (int axis = 0; axis < input->rank; axis++)
        if (node->params.reduce.keep_dims || !is_reduced(node, axis))
            result.dims[result.rank++] = is_reduced(node, axis) ? 1 : input->dims[axis];
    result.rank = MAX(result.rank, 1);
    return result;
}

static bool infer_mean(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    AxisList *axes = &node->params.reduce.axes;
    if (axes->count == 0)
        *axes = input->shape.rank == 4 ? (AxisList){2, {AXIS_H, AXIS_W}} : (AxisList){1, {-1}};
    for (int i = 0; i < axes->count; i++)
        if (!settle_axis(&axes->values[i], input->shape.rank, "axes", error))
            return false;

    output->shape = reduced_shape(node, &input->shape);
    int64_t count = shape_elements(&input->shape) / shape_elements(&output->shape);
    if (dtype_is_quantized(input->dtype) && count > MAX_SUMMED_CODES)
        return fail_at(error, ERROR_TOO_LARGE, "/params/axes",
                       "an 8-bit mean is over at most %d values, not %d", MAX_SUMMED_CODES,
                       (int32_t)count);
    return expect_float_or_quantized(input, error);
}

static bool infer_arg_max(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    node->params.reduce.axes.count = 1;
    if (!settle_axis(&node->params.reduce.axes.values[0], input->shape.rank, "axis", error))
        return false;
    if (node->params.reduce.to != DTYPE_I32 && node->params.reduce.to != DTYPE_I64)
        return fail_param(error, "to", "indices are i32 or i64, not %s",
                          dtype_name(node->params.reduce.to));
    output->dtype = node->params.reduce.to;
    output->shape = reduced_shape(node, &input->shape);
    return expect_float_or_quantized(input, error);
}

Multiplier mean_multiplier(const Graph *graph, const Node *node)
{
    const Tensor *input = node_input(graph, node, 0), *output = node_output(graph, node);
    int64_t count = shape_elements(&input->shape) / shape_elements(&output->shape);
    Multiplier ratio = multiplier_from((double)input->quant.scale / output->quant.scale);
    int shift = MIN(63 - __builtin_clzll(count), 31 + ratio.exponent);
    return (Multiplier){(int32_t)(((int64_t)ratio.fraction << shift) / count),
                        ratio.exponent - shift};
}

typedef struct Reducer Reducer;
struct Reducer {
    const Evaluation *evaluation;
    double (*reduce)(const Reducer *reducer, int32_t output);
    Source input;
    View view;     /* of the input, in the reduction's order */
    int32_t count; /* of each output's elements */
    Multiplier multiplier;
};

/* Loads some of an output's elements, from number `begin` on, and says how many. */
static int32_t load(const Reducer *reducer, int32_t output, int32_t begin, float *ret)
{
    Run run = reducer->view.count ? reducer->view.runs[reducer->view.count - 1] : (Run){1, 1};
    int32_t position = output * reducer->count + begin;
    int32_t count = MIN(MIN(run.size - position % run.size, reducer->count - begin), SPAN);
    span_load(&reducer->input, view_offset(&reducer->view, position), run.stride, count, ret);
    return count;
}

static double mean_of(const Reducer *reducer, int32_t output)
{
    float values[SPAN];
    double sum = 0;
    for (int32_t done = 0; done < reducer->count;)
        for (int32_t i = 0, count = load(reducer, output, done, values); i < count; i++, done++)
            sum += values[i];
    if (dtype_is_float(reducer->input.dtype))
        return sum / reducer->count;
    return (double)evaluated_output(reducer->evaluation)->quant.zero_point +
           rescale((int32_t)sum, reducer->multiplier);
}

static double index_of_largest(const Reducer *reducer, int32_t output)
{
    bool last_on_tie = reducer->evaluation->node->params.reduce.last_on_tie;
    float values[SPAN], largest = 0;
    int32_t index = 0;
    for (int32_t done = 0; done < reducer->count;)
        for (int32_t i = 0, count = load(reducer, output, done, values); i < count; i++, done++)
            if (done == 0 || values[i] > largest || (last_on_tie && values[i] == largest)) {
                largest = values[i];
                index = done;
            }
    return index;
}

static void reduce(void *context, int64_t begin, int64_t end)
{
    const Reducer *reducer = context;
    const Evaluation *evaluation = reducer->evaluation;
    for (int32_t i = (int32_t)begin; i < end; i++)
        element_set(stored_dtype(evaluation), evaluation->output, i, reducer->reduce(reducer, i));
}

static bool run(const Evaluation *evaluation, double (*function)(const Reducer *, int32_t))
{
    const Shape *input = &evaluated_input(evaluation, 0)->shape;
    Reduction reduction = reduction_of(evaluation->graph, evaluation->node);
    Reducer reducer = {evaluation, function, input_source(evaluation, 0),
                       view_dense(shape_elements(input)), reduction.terms};
    view_permute(&reducer.view, input, &reduction.order);
    if (dtype_is_quantized(evaluated_output(evaluation)->dtype))
        reducer.multiplier = mean_multiplier(evaluation->graph, evaluation->node);
    parallel_for(evaluation->threads, reduction.outputs, reduce, &reducer);
    return true;
}

static bool average(const Evaluation *evaluation, Error *error)
{
    (void)error;
    return run(evaluation, mean_of);
}

static bool search(const Evaluation *evaluation, Error *error)
{
    (void)error;
    return run(evaluation, index_of_largest);
}

static bool bound_mean(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    return bound_sum(bounding, reduction_of(expected->graph, expected->node).terms, error);
}

const Operator op_mean = {
    .name = "mean",
    .summary = "The average over some axes.",
    .example = "{\"op\":\"mean\",\"input\":[1,7,7,1280],\"params\":{\"axes\":[1,2]}}",
    .fields = MEAN_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_REDUCTION,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .infer = infer_mean,
    .reference = average,
    .bound = bound_mean,
};

const Operator op_arg_max = {
    .name = "arg_max",
    .summary = "The index of the largest value along an axis.",
    .example = "{\"op\":\"arg_max\",\"input\":[1,65,65,21]}",
    .fields = ARG_MAX_FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_REDUCTION,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .infer = infer_arg_max,
    .reference = search,
    .bound = bound_by_corners,
};
