#include "ops/operators/reductions/reduce.h"
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Field FIELDS[] = {
    {"axis", &field_int, offsetof(Params, reduce.axes.values[0]), "The axis to sum along.", "-1",
     AXIS_RANGE},
    {PARAM(reduce, exclusive, bool), "Whether each sum leaves out its own element.", "false"},
    {PARAM(reduce, reverse, bool), "Whether the sums start at the end.", "false"},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    node->params.reduce.axes.count = 1;
    return settle_axis(&node->params.reduce.axes.values[0], output->shape.rank, "axis", error) &&
           expect_float_or_integer(node_input(graph, node, 0), error);
}

static void sum_line(const Evaluation *evaluation, int32_t place, int32_t step, int32_t count)
{
    Source input = input_source(evaluation, 0);
    bool exclusive = evaluation->node->params.reduce.exclusive;
    double sum = 0;
    uint64_t whole = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t at = place + i * step;
        if (dtype_is_integer(input.dtype)) {
            uint64_t term = (uint64_t)element_get_integer(input.dtype, input.data, at);
            element_set_integer(input.dtype, evaluation->output, at,
                                (int64_t)(whole + (exclusive ? 0 : term)));
            whole += term;
        } else {
            float term;
            span_load(&input, at, 1, 1, &term);
            element_set(stored_dtype(evaluation), evaluation->output, at,
                        exclusive ? sum : sum + term);
            sum += term;
        }
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const ReduceParams *params = &evaluation->node->params.reduce;
    const Shape *shape = &evaluated_output(evaluation)->shape;
    int axis = params->axes.values[0];
    int32_t size = shape->dims[axis], inner = (int32_t)shape_span(shape, axis + 1, shape->rank);
    for (int32_t line = 0; line < shape_elements(shape) / size; line++) {
        int32_t first = line / inner * inner * size + line % inner;
        sum_line(evaluation, params->reverse ? first + (size - 1) * inner : first,
                 params->reverse ? -inner : inner, size);
    }
    return true;
}

static bool bound(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    return bound_sum(bounding, reduction_of(expected->graph, expected->node).terms, error);
}

const Operator op_cumsum = {
    .name = "cumsum",
    .summary = "The running sums along an axis. No 8-bit form.",
    .example = "{\"op\":\"cumsum\",\"input\":[128,64]}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_REDUCTION,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .mixed_axes = reduced_axes,
    .infer = infer,
    .reference = reference,
    .bound = bound,
};
