/* Moves an add into the conv2d that computes one of its operands. */
#include "ops/passes/passes.h"
#include "ops/passes/rewrite.h"

static bool fuse(Graph *graph, const Node *add, int slot)
{
    int result = add->inputs[slot], other = add->inputs[1 - slot];
    Node *convolution = producer_of_kind(graph, result, &op_conv2d);
    if (!convolution || node_input(graph, convolution, INPUT_RESIDUAL) ||
        sole_reader(graph, result) != add)
        return false;

    const Tensor *ours = &graph->tensors[result], *theirs = &graph->tensors[other];
    if (!shape_equal(&ours->shape, &theirs->shape) ||
        tensor_layout(graph, ours) != tensor_layout(graph, theirs) ||
        graph_producer(graph, other) > convolution - graph->nodes)
        return false;

    if (convolution->input_count <= INPUT_BIAS)
        convolution->inputs[INPUT_BIAS] = NO_TENSOR;
    convolution->inputs[INPUT_RESIDUAL] = other;
    convolution->input_count = INPUT_RESIDUAL + 1;
    convolution->residual = (Residual){ours->quant, add->params.activation};
    convolution->output = add->output;
    return true;
}

void fuse_residuals(Graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node->op == &op_add && (fuse(graph, node, 0) || fuse(graph, node, 1)))
            remove_node(graph, i--);
    }
}
