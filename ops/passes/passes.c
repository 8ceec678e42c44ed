#include "ops/passes/passes.h"

bool graph_optimize(Graph *graph, Error *error)
{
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
        fuse_activations(graph);
        fuse_residuals(graph);
        remove_dead(graph);
    }
    return permute_depthwise_weights(graph, error);
}
