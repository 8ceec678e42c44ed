/* An operator job: a graph of one node. */
#include <stdio.h>

#include "formats/job/build/build.h"
#include "ops/networks/operands.h"

static bool check_conv_method(const Job *job, const Node *node, Error *error)
{
    if (job->conv_method != CONV_WINOGRAD)
        return true;
    if (node->op == &op_depthwise_conv2d)
        return fail_at(error, ERROR_INVALID, "/conv_method",
                       "winograd runs conv2d, but not depthwise_conv2d");
    if (node->op != &op_conv2d)
        return true;
    Size2 kernel = node->params.window.kernel, stride = node->params.window.stride;
    Size2 dilation = node->params.window.dilation;
    if (dtype_is_float(job->dtype) && kernel.h == kernel.w && (kernel.h == 3 || kernel.h == 5) &&
        MAX(stride.h, stride.w) == 1 && MAX(dilation.h, dilation.w) == 1)
        return true;
    return fail_at(error, ERROR_INVALID, "/conv_method",
                   "winograd needs floats, a 3x3 or 5x5 kernel, stride 1 and dilation 1; this is "
                   "%s with a %dx%d kernel, stride %dx%d and dilation %dx%d",
                   dtype_name(job->dtype), kernel.h, kernel.w, stride.h, stride.w, dilation.h,
                   dilation.w);
}

/* A job may give an operand another shape than the usual one, to broadcast or to concatenate. */
static bool reshape_operand(const Job *job, const Node *node, Operand *operand, Error *error)
{
    const json_t *given = json_object_get(job->tensors, operand->name);
    if (!given && node->input_count == 1 && operand->kind == TENSOR_INPUT)
        given = json_object_get(job->tensors, "input2");
    TensorSpec spec = tensor_spec_of(given);
    if (!spec.shape.rank)
        return true;
    bool is_activation = operand->role == ROLE_ACTIVATION;
    operand->shape = is_activation ? shape_from_layout(&spec.shape, job->layout) : spec.shape;
    bool has_batch_axis = is_activation && spec.shape.rank == job->input.rank &&
                          (node->op->part || spec.shape.dims[0] > 1);
    return !has_batch_axis || apply_batch(job, node->op, &operand->shape, error);
}

static bool add_operands(const Build *build, Graph *graph, Node *node, Error *error)
{
    for (int slot = 1; slot < node->op->max_inputs; slot++) {
        Operand operand;
        if (!node_describe_operand(graph, node, slot, &operand, error))
            return false;
        char numbered[24];
        snprintf(numbered, sizeof numbered, "input%d", slot + 1);
        if (!operand.name && node->op->part && node->input_count == slot &&
            member_given(build->job->tensors, numbered))
            operand = (Operand){numbered, TENSOR_INPUT, ROLE_ACTIVATION, build->dtype,
                                node_input(graph, node, 0)->shape};
        if (operand.name && (!reshape_operand(build->job, node, &operand, error) ||
                             !node_add_operand(graph, node, slot, &operand, error)))
            return false;
    }
    return true;
}

bool build_operator(const Build *build, Graph **ret, Error *error)
{
    Job *job = build->job;
    Node node = {.name = (char *)job->op, .input_count = 1};
    if (!operator_find(job->op, &node.op, error) ||
        !params_read(node.op, job->params, job->layout, &node.params, error) ||
        !apply_batch(job, node.op, &job->input, error))
        return false;

    CLEANUP(graph_free) Graph *graph = graph_new(job->layout);
    Tensor input = {.name = "input",
                    .kind = TENSOR_INPUT,
                    .dtype = build->dtype,
                    .shape = shape_from_layout(&job->input, job->layout)};
    if (!graph_add_tensor(graph, &input, &node.inputs[0], error))
        return fail_instead_at(error, "/input");
    follow_batch(job, graph, &node);
    int output;
    if (!add_operands(build, graph, &node, error) || !graph_add_node(graph, &node, &output, error))
        return error->pointer[0] ? false : fail_instead_at(error, "/input");
    if (!check_conv_method(job, &graph->nodes[0], error))
        return false;
    graph_finish_with_output(graph, output);
    *ret = TAKE(graph);
    return true;
}
