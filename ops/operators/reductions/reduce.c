#include "ops/operators/reductions/reduce.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

const Choice INDEX_TYPES[] = {
    {"i32", DTYPE_I32}, {"i64", DTYPE_I64}, {"int32", DTYPE_I32}, {"int64", DTYPE_I64}, {NULL},
};

static const Field FIELDS[] = {
    {PARAM(reduce, axes, axis_list),
     "The axes to reduce. By default, an image's height and width, or else the last axis.",
     AXIS_RANGE},
    {PARAM(reduce, keep_dims, bool), "Whether those axes stay, with size 1.", "false"},
    {NULL},
};

static const Field SEARCH_FIELDS[] = {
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

static bool infer_shape(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    AxisList *axes = &node->params.reduce.axes;
    if (axes->count == 0)
        *axes = input->shape.rank == 4 ? (AxisList){2, {AXIS_H, AXIS_W}} : (AxisList){1, {-1}};
    for (int i = 0; i < axes->count; i++)
        if (!settle_axis(&axes->values[i], input->shape.rank, "axes", error))
            return false;

    output->shape = reduced_shape(node, &input->shape);
    return true;
}

static bool infer_total(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    return infer_shape(graph, node, output, error) &&
           expect_float_or_integer(node_input(graph, node, 0), error);
}

static bool infer_mean(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    if (!infer_shape(graph, node, output, error))
        return false;
    int64_t count = shape_elements(&input->shape) / shape_elements(&output->shape);
    if (dtype_is_quantized(input->dtype) && count > MAX_SUMMED_CODES)
        return fail_at(error, ERROR_TOO_LARGE, "/params/axes",
                       "an 8-bit mean is over at most %d values, not %d", MAX_SUMMED_CODES,
                       (int32_t)count);
    return expect_float_or_quantized(input, error);
}

static bool infer_search(const Graph *graph, Node *node, Tensor *output, Error *error)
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
    return true;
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

typedef struct {
    const Evaluation *evaluation;
    const Operator *op;
    Source input;
    View view;     /* of the input, in the reduction's order */
    int32_t count; /* of each output's elements */
    Multiplier multiplier;
} Reducer;

/* Loads some of an output's elements, from number `begin` on, and says how many. */
static int32_t load(const Reducer *reducer, int32_t output, int32_t begin, float *ret)
{
    Run run = reducer->view.count ? reducer->view.runs[reducer->view.count - 1] : (Run){1, 1};
    int32_t position = output * reducer->count + begin;
    int32_t count = MIN(MIN(run.size - position % run.size, reducer->count - begin), SPAN);
    span_load(&reducer->input, view_offset(&reducer->view, position), run.stride, count, ret);
    return count;
}

/* What a reduction has made of its terms so far. Integers wrap, and keep all their bits. */
typedef struct {
    double real;
    int64_t whole;
    int32_t index; /* of the largest or smallest */
} Total;

static void add_term(const Reducer *reducer, Total *total, Total term)
{
    const Operator *op = reducer->op;
    if (op == &op_mean || op == &op_reduce_sum) {
        total->real += term.real;
        total->whole = (int64_t)((uint64_t)total->whole + (uint64_t)term.whole);
    } else if (op == &op_reduce_prod) {
        total->real *= term.real;
        total->whole = (int64_t)((uint64_t)total->whole * (uint64_t)term.whole);
    } else {
        bool above = term.real > total->real || term.whole > total->whole;
        bool below = term.real < total->real || term.whole < total->whole;
        bool ties = term.real == total->real && term.whole == total->whole;
        if ((seeks_smallest(op) ? below : above) ||
            (ties && reducer->evaluation->node->params.reduce.last_on_tie))
            *total = term;
    }
}

static Total total_of(const Reducer *reducer, int32_t output)
{
    float values[SPAN];
    Total total = {0};
    bool wide = reducer->input.dtype == DTYPE_I32 || reducer->input.dtype == DTYPE_I64;
    for (int32_t done = 0; done < reducer->count;) {
        for (int32_t i = 0, count = load(reducer, output, done, values); i < count; i++, done++) {
            Total term = {wide ? 0 : values[i], .index = done};
            if (wide)
                term.whole = element_get_integer(
                    reducer->input.dtype, reducer->input.data,
                    view_offset(&reducer->view, (int64_t)output * reducer->count + done));
            if (done == 0)
                total = term;
            else
                add_term(reducer, &total, term);
        }
    }
    return total;
}

static void reduce(void *context, int64_t begin, int64_t end)
{
    const Reducer *reducer = context;
    const Evaluation *evaluation = reducer->evaluation;
    DType dtype = stored_dtype(evaluation);
    for (int32_t i = (int32_t)begin; i < end; i++) {
        Total total = total_of(reducer, i);
        if (reducer->op == &op_mean)
            total.real = dtype_is_float(dtype) ? total.real / reducer->count
                                               : rescale((int32_t)total.real, reducer->multiplier);
        if (dtype_is_integer(dtype))
            element_set_integer(dtype, evaluation->output, i,
                                reducer->op->fields == SEARCH_FIELDS ? total.index : total.whole);
        else
            element_set(dtype, evaluation->output, i,
                        dtype_is_float(dtype)
                            ? total.real
                            : total.real + evaluated_output(evaluation)->quant.zero_point);
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Shape *input = &evaluated_input(evaluation, 0)->shape;
    Reduction reduction = reduction_of(evaluation->graph, evaluation->node);
    Reducer reducer = {evaluation, evaluation->node->op, input_source(evaluation, 0),
                       view_dense(shape_elements(input)), reduction.terms};
    view_permute(&reducer.view, input, &reduction.order);
    if (reducer.op == &op_mean && dtype_is_quantized(evaluated_output(evaluation)->dtype))
        reducer.multiplier = mean_multiplier(evaluation->graph, evaluation->node);
    parallel_for(evaluation->threads, reduction.outputs, reduce, &reducer);
    return true;
}

static bool bound_total(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    return bound_sum(bounding, reduction_of(expected->graph, expected->node).terms, error);
}

static bool bound_product(const Bounding *bounding, Error *error)
{
    (void)error;
    const Evaluation *expected = bounding->expected;
    Reduction reduction = reduction_of(expected->graph, expected->node);
    for (int32_t i = 0; i < reduction.outputs; i++)
        bounding->bounds[i] =
            (float)(summation_error(expected, reduction.terms) *
                    fabs(element_get(evaluated_output(expected)->dtype, expected->output, i)));
    bound_storing(bounding);
    return true;
}

unsigned reduced_axes(const Graph *graph, const Node *node, int slot)
{
    unsigned axes = 0;
    for (int axis = 0; axis < node_input(graph, node, slot)->shape.rank; axis++)
        axes |= (unsigned)is_reduced(node, axis) << axis;
    return axes;
}

/* clang-format off */
#define REDUCTION(op_name, op_summary, shape, ...) \
    const Operator op_##op_name = { \
        .name = #op_name, .summary = (op_summary), \
        .example = "{\"op\":\"" #op_name "\",\"input\":" shape "}", .min_inputs = 1, \
        .max_inputs = 1, .kind = KIND_REDUCTION, .macs = no_macs, .mixed_axes = reduced_axes, \
        .reference = reference, __VA_ARGS__};
#define TOTAL .fields = FIELDS, .scale_rule = SCALE_OWN
#define EXTREME \
    .fields = FIELDS, .uses = {USE_ANY}, .scale_rule = SCALE_KEPT, .infer = infer_shape, \
    .bound = bound_by_corners
#define SEARCH \
    .fields = SEARCH_FIELDS, .uses = {USE_ANY}, .scale_rule = SCALE_OWN, .infer = infer_search, \
    .bound = bound_by_corners

REDUCTION(mean, "The average over some axes.", "[1,7,7,1280],\"params\":{\"axes\":[1,2]}",
          TOTAL, .uses = {USE_ANY}, .infer = infer_mean, .bound = bound_total)
REDUCTION(reduce_sum, "The sum over some axes. No 8-bit form.", "[128,384]",
          TOTAL, .uses = {USE_ANY}, .infer = infer_total, .bound = bound_total)
REDUCTION(reduce_prod, "The product over some axes. No 8-bit form.", "[128,16]",
          TOTAL, .uses = {USE_POSITIVE}, .infer = infer_total, .bound = bound_product,
          .headless = true)
REDUCTION(reduce_max, "The largest value over some axes; of bools, whether any is true.",
          "[128,384]", EXTREME)
REDUCTION(reduce_min, "The smallest value over some axes; of bools, whether all are true.",
          "[128,384]", EXTREME)
REDUCTION(arg_max, "The index of the largest value along an axis.", "[1,65,65,21]", SEARCH)
REDUCTION(arg_min, "The index of the smallest value along an axis.", "[1,65,65,21]", SEARCH)
/* clang-format on */
