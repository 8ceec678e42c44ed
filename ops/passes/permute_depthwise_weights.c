/* Depthwise weights arrive as [1,H,W,C], and NCHW kernels read [1,C,H,W]. Constants are repacked
 * once by the plan; weights that are an input need a layer that does it in every run. */
#include <stdio.h>
#include <string.h>

#include "ops/passes/passes.h"

#define LAYER_NAME "permute_layer"

static bool needs_permute(const Graph *graph, const Node *node)
{
    return node->op == &op_depthwise_conv2d && !node->params.conv.weights_chw &&
           node_input(graph, node, INPUT_WEIGHTS)->kind == TENSOR_INPUT;
}

static bool is_name_taken(const Graph *graph, const char *name)
{
    for (int i = 0; i < graph->node_count; i++)
        if (strcmp(graph->nodes[i].name, name) == 0)
            return true;
    return graph_find_tensor(graph, name) != NO_TENSOR;
}

static bool insert_permute(Graph *graph, int position, int weights, int *ret_output, Error *error)
{
    char name[32] = LAYER_NAME;
    for (int number = 2; is_name_taken(graph, name); number++)
        snprintf(name, sizeof name, LAYER_NAME "_%d", number);

    Node node = {name, &op_permute, operator_defaults(&op_permute), {weights}, 1};
    node.params.view.perm = (AxisList){4, {AXIS_N, AXIS_C, AXIS_H, AXIS_W}};
    if (!graph_add_node(graph, &node, ret_output, error))
        return false;

    graph_move_last_node(graph, position);

    const Tensor *source = &graph->tensors[weights];
    Tensor *permuted = &graph->tensors[*ret_output];
    permuted->role = ROLE_WEIGHTS;
    permuted->quant = source->quant;
    if (source->channel_scales && !permuted->channel_scales) {
        permuted->channel_count = source->channel_count;
        permuted->channel_scales = must_calloc(source->channel_count, sizeof(float));
        memcpy(permuted->channel_scales, source->channel_scales,
               source->channel_count * sizeof(float));
    }
    return true;
}

bool permute_depthwise_weights(Graph *graph, Error *error)
{
    if (graph->layout != LAYOUT_NCHW)
        return true;
    for (int i = 0; i < graph->node_count; i++) {
        if (!needs_permute(graph, &graph->nodes[i]))
            continue;
        int weights = graph->nodes[i].inputs[INPUT_WEIGHTS], permuted;
        if (!insert_permute(graph, i, weights, &permuted, error))
            return false;
        for (int later = i + 1; later < graph->node_count; later++) {
            Node *node = &graph->nodes[later];
            if (needs_permute(graph, node) && node->inputs[INPUT_WEIGHTS] == weights) {
                node->inputs[INPUT_WEIGHTS] = permuted;
                node->params.conv.weights_chw = true;
            }
        }
    }
    graph_reindex(graph);
    return true;
}
