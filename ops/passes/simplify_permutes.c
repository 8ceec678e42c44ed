/* Merges consecutive permutes, and turns those that move no data into reshapes. Inverses merge
 * into the identity, which simplify_reshapes then drops. */
#include "ops/passes/passes.h"

static bool merge_with_producer(const Graph *graph, Node *node)
{
    const Node *earlier = producer_of_kind(graph, node->inputs[0], &op_permute);
    if (!earlier)
        return false;
    AxisList *perm = &node->params.view.perm;
    for (int i = 0; i < perm->count; i++)
        perm->values[i] = earlier->params.view.perm.values[perm->values[i]];
    node->inputs[0] = earlier->inputs[0];
    return true;
}

/* Only the order of the axes that are longer than 1 matters. */
static bool moves_data(const Shape *input, const AxisList *perm)
{
    int32_t previous = -1;
    for (int i = 0; i < perm->count; i++) {
        int32_t axis = perm->values[i];
        if (input->dims[axis] == 1)
            continue;
        if (axis < previous)
            return true;
        previous = axis;
    }
    return false;
}

bool simplify_permutes(Graph *graph)
{
    bool changed = false;
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (node->op != &op_permute)
            continue;
        changed |= merge_with_producer(graph, node);
        if (!moves_data(&node_input(graph, node, 0)->shape, &node->params.view.perm)) {
            node->op = &op_reshape;
            node->params = operator_defaults(&op_reshape);
            node->params.view.shape = node_output(graph, node)->shape;
            changed = true;
        }
    }
    return changed;
}
