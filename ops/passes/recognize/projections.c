/* Makes one fully connected layer of those that compute queries, keys and values from one input.
 * Two stay apart: they are mostly a gate and its operand, whose product is the second one's tail.
 */
#include <string.h>

#include "ops/passes/recognize/rewrite.h"

#define PROJECTIONS 3

static bool is_constant(const Tensor *tensor)
{
    return !tensor || tensor->kind == TENSOR_CONSTANT;
}

static bool is_projection(const Graph *graph, const Node *node)
{
    return node->op == &op_fully_connected && node->params.activation == ACTIVATION_NONE &&
           dtype_is_float(node_output(graph, node)->dtype) &&
           is_constant(node_input(graph, node, INPUT_WEIGHTS)) &&
           is_constant(node_input(graph, node, INPUT_BIAS));
}

/* Stacks the weights or the biases. A bias that is left out is zeros. */
static int stack(const Rewrite *rewrite, const int *nodes, int slot, Shape shape)
{
    Graph *graph = rewrite->graph;
    DType dtype = node_output(graph, &graph->nodes[nodes[0]])->dtype;
    int made = slot == INPUT_BIAS
                   ? rewrite_constant(rewrite, "bias", ROLE_BIAS, dtype, shape)
                   : rewrite_constant(rewrite, "weights", ROLE_WEIGHTS, dtype, shape);
    size_t unit_bytes = (size_t)shape_span(&shape, 1, shape.rank) * dtype_size(dtype), offset = 0;
    for (int i = 0; made != NOT_MADE && i < PROJECTIONS; i++) {
        const Node *node = &graph->nodes[nodes[i]];
        size_t bytes = node->params.matrix.units * unit_bytes;
        if (node_input(graph, node, slot))
            memcpy((char *)graph->tensors[made].data + offset, node_input(graph, node, slot)->data,
                   bytes);
        offset += bytes;
    }
    return made;
}

static void merge(Graph *graph, const int *nodes)
{
    Rewrite rewrite = {graph, nodes[0]};
    Node first = graph->nodes[nodes[0]];
    int64_t units = 0, depth = last_dimension(&node_input(graph, &first, INPUT_WEIGHTS)->shape);
    bool biased = false;
    for (int i = 0; i < PROJECTIONS; i++) {
        units += graph->nodes[nodes[i]].params.matrix.units;
        biased |= graph->nodes[nodes[i]].params.bias;
    }
    if (units * depth > MAX_ELEMENTS)
        return;
    int inputs[] = {
        first.inputs[0],
        stack(&rewrite, nodes, INPUT_WEIGHTS, (Shape){2, {(int32_t)units, (int32_t)depth}}),
        biased ? stack(&rewrite, nodes, INPUT_BIAS, (Shape){1, {(int32_t)units}}) : NO_TENSOR};
    int all = rewrite_add(&rewrite, &op_fully_connected, NULL, inputs, 2 + biased);
    for (int32_t i = 0, begin = 0; i < PROJECTIONS; i++) {
        Params params = operator_defaults(&op_slice);
        params.view.shape = node_output(graph, &graph->nodes[nodes[i]])->shape;
        params.view.begin = (AxisList){2, {0, begin}};
        begin += params.view.shape.dims[1];
        rewrite.old = nodes[i];
        rewrite_replace(&rewrite, rewrite_add(&rewrite, &op_slice, &params, &all, 1));
    }
}

void merge_projections(Graph *graph)
{
    for (int i = 0, count = graph->node_count; i < count; i++) {
        int input = graph->nodes[i].inputs[0], nodes[PROJECTIONS], found = 0;
        if (!is_projection(graph, &graph->nodes[i]))
            continue;
        for (int other = i;
             other < count && other <= graph_last_reader(graph, input) && found < PROJECTIONS;
             other++)
            if (graph->nodes[other].inputs[0] == input &&
                is_projection(graph, &graph->nodes[other]))
                nodes[found++] = other;
        if (found == PROJECTIONS)
            merge(graph, nodes);
    }
}
