#include "ops/passes/rewrite.h"

#include <string.h>

#include "ops/quant.h"

/* Files and JSON write a bound that is not there as a number this large. */
#define UNBOUNDED 1e38F

Node *sole_reader(const Graph *graph, int tensor)
{
    if (graph_is_output(graph, tensor) || graph_reader_count(graph, tensor) != 1)
        return NULL;
    return &graph->nodes[graph_last_reader(graph, tensor)];
}

Node *producer_of_kind(const Graph *graph, int tensor, const Operator *op)
{
    int index = graph_producer(graph, tensor);
    return index >= 0 && graph->nodes[index].op == op ? &graph->nodes[index] : NULL;
}

Activation node_as_activation(const Node *node)
{
    if (node->op == &op_relu)
        return ACTIVATION_RELU;
    if (node->op == &op_relu6)
        return ACTIVATION_RELU6;
    if (node->op != &op_clip)
        return ACTIVATION_NONE;

    static const Activation CANDIDATES[] = {ACTIVATION_RELU, ACTIVATION_RELU6, ACTIVATION_RELU1};
    for (size_t i = 0; i < COUNT_OF(CANDIDATES); i++) {
        RealRange bounds = activation_bounds(CANDIDATES[i]);
        if (node->params.low == bounds.low &&
            MIN(node->params.high, UNBOUNDED) == MIN(bounds.high, UNBOUNDED))
            return CANDIDATES[i];
    }
    return ACTIVATION_NONE;
}

bool node_has_weights(const Node *node)
{
    return node->op == &op_conv2d || node->op == &op_depthwise_conv2d ||
           node->op == &op_transpose_conv2d || node->op == &op_fully_connected;
}

bool same_encoding(const Tensor *a, const Tensor *b)
{
    if (a->dtype != b->dtype)
        return false;
    return !dtype_is_quantized(a->dtype) ||
           (a->quant.scale == b->quant.scale && a->quant.zero_point == b->quant.zero_point &&
            !a->channel_scales && !b->channel_scales);
}

bool infer_again(const Graph *graph, const Node *node, Tensor *ret_output, Error *error)
{
    Node copy = *node;
    const Tensor *first = node_input(graph, node, 0);
    *ret_output = (Tensor){.name = node->name, .dtype = first->dtype, .shape = first->shape};
    return node->op->infer(graph, &copy, ret_output, error);
}

void replace_reads(Graph *graph, int from, int to)
{
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] == from)
                node->inputs[slot] = to;
    }
}

void remove_node(Graph *graph, int index)
{
    Node *node = &graph->nodes[index];
    free(node->name);
    graph->node_count--;
    memmove(node, node + 1, (size_t)(graph->node_count - index) * sizeof *node);
}
