/* Picks places along an axis by indices that are known only when it runs. A negative index counts
 * from the end, and one that is still outside the axis takes the nearer end. */
#include "ops/operators/movement/gather.h"

#include <string.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Field FIELDS[] = {
    {PARAM(gather, axis, int), "The axis that the indices count along.", "0", AXIS_RANGE},
    {NULL},
};

static bool list_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                         Error *error)
{
    int32_t axis = params->gather.axis;
    (void)slot;
    if (!settle_axis(&axis, first->shape.rank, "axis", error))
        return false;
    *ret = (Operand){
        "indices", TENSOR_INPUT, ROLE_ACTIVATION, DTYPE_I32, {1, {first->shape.dims[axis]}}};
    return true;
}

static bool elements_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                             Error *error)
{
    (void)params, (void)slot, (void)error;
    *ret = (Operand){"indices", TENSOR_INPUT, ROLE_ACTIVATION, DTYPE_I32, first->shape};
    return true;
}

static const Tensor *require_indices(const Graph *graph, Node *node, Error *error)
{
    const Tensor *indices = node_input(graph, node, 1);
    if (!settle_axis(&node->params.gather.axis, node_input(graph, node, 0)->shape.rank, "axis",
                     error))
        return NULL;
    return indices && indices->dtype == DTYPE_I64
               ? indices
               : require_input(graph, node, 1, "the indices", DTYPE_I32, error);
}

static bool infer_gather(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *indices = require_indices(graph, node, error);
    const Shape *input = &node_input(graph, node, 0)->shape;
    if (!indices)
        return false;
    if (input->rank + indices->shape.rank - 1 > MAX_RANK)
        return fail(error, ERROR_UNSUPPORTED, "the output would have more than %d axes", MAX_RANK);
    Shape *shape = &output->shape;
    shape->rank = node->params.gather.axis;
    for (int axis = 0; axis < indices->shape.rank; axis++)
        shape->dims[shape->rank++] = indices->shape.dims[axis];
    for (int axis = node->params.gather.axis + 1; axis < input->rank; axis++)
        shape->dims[shape->rank++] = input->dims[axis];
    return true;
}

static bool infer_elements(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *indices = require_indices(graph, node, error);
    if (!indices)
        return false;
    output->shape.dims[node->params.gather.axis] = indices->shape.dims[node->params.gather.axis];
    return shape_equal(&output->shape, &indices->shape) ||
           fail(error, ERROR_INVALID,
                "the indices %s must have the input's shape %s, but for axis %d",
                shape_text(&indices->shape).text,
                shape_text(&node_input(graph, node, 0)->shape).text, node->params.gather.axis);
}

Gathering gathering_of(const Graph *graph, const Node *node)
{
    const Shape *input = &node_input(graph, node, 0)->shape;
    int axis = node->params.gather.axis;
    int64_t outer = shape_span(input, 0, axis), inner = shape_span(input, axis + 1, input->rank);
    int64_t count = shape_elements(&node_output(graph, node)->shape) / (outer * inner);
    return (Gathering){(int32_t)outer, input->dims[axis], (int32_t)count, (int32_t)inner};
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    Gathering g = gathering_of(evaluation->graph, evaluation->node);
    DType index_type = evaluated_input(evaluation, 1)->dtype;
    size_t size = dtype_size(evaluated_output(evaluation)->dtype);
    bool one_by_one = evaluation->node->op == &op_gather_elements;
    int64_t run = one_by_one ? 1 : g.inner, elements = (int64_t)g.outer * g.count * g.inner;
    for (int64_t to = 0; to < elements; to += run) {
        int64_t index = element_get_integer(index_type, evaluation->inputs[1],
                                            one_by_one ? to : to / g.inner % g.count);
        index = CLAMP(index < 0 ? index + g.size : index, 0, g.size - 1);
        int64_t from = (to / g.inner / g.count * g.size + index) * g.inner + to % g.inner;
        memcpy((char *)evaluation->output + to * size,
               (const char *)evaluation->inputs[0] + from * size, run * size);
    }
    return true;
}

static unsigned mixed_axes(const Graph *graph, const Node *node, int slot)
{
    (void)graph;
    return slot == 0 ? 1U << node->params.gather.axis : 0;
}

#define GATHER_OPERATOR                                                                            \
    .fields = FIELDS, .min_inputs = 2, .max_inputs = 2, .kind = KIND_MOVEMENT,                     \
    .uses = {USE_ANY, USE_INDEX}, .scale_rule = SCALE_KEPT, .macs = no_macs,                       \
    .mixed_axes = mixed_axes, .reference = reference, .bound = bound_by_corners

const Operator op_gather = {
    .name = "gather",
    .summary = "Takes the slices along an axis that the indices name, as NumPy's take does.",
    .example = "{\"op\":\"gather\",\"input\":[128,384]}",
    GATHER_OPERATOR,
    .operand = list_operand,
    .infer = infer_gather,
};

const Operator op_gather_elements = {
    .name = "gather_elements",
    .summary = "Takes one element for each index, as NumPy's take_along_axis does.",
    .example = "{\"op\":\"gather_elements\",\"input\":[128,384],\"params\":{\"axis\":1}}",
    GATHER_OPERATOR,
    .operand = elements_operand,
    .infer = infer_elements,
};
