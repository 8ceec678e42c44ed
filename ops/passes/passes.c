#include "ops/passes/passes.h"

Node *producer_of_kind(const Graph *graph, int tensor, const Operator *op)
{
    int index = graph_producer(graph, tensor);
    return index >= 0 && graph->nodes[index].op == op ? &graph->nodes[index] : NULL;
}

bool graph_optimize(Graph *graph, Error *error)
{
    /* The passes know nothing of state, and would take its updates for dead. */
    if (graph->stage_count)
        return true;
    if (graph->node_count > 1) {
        remove_dead(graph);
        if (!fold_constants(graph, error))
            return false;

        /* A dropped reshape may bring two permutes together, and a permute may become a reshape. */
        for (bool changed = true; changed;) {
            changed = simplify_permutes(graph);
            changed |= simplify_reshapes(graph);
            remove_dead(graph);
        }
        fold_pads(graph);
        remove_dead(graph);
    }
    return permute_depthwise_weights(graph, error);
}
