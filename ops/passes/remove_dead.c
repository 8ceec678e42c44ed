/* Removes the nodes and tensors on which no output depends. Unused inputs stay. */
#include <string.h>

#include "ops/passes/passes.h"

/* A node whose output was folded into a constant, or taken over by an earlier node, is dead too. */
static void remove_dead_nodes(Graph *graph, bool *live)
{
    int first_kept = graph->node_count;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        Node node = graph->nodes[i];
        if (!live[node.output] || graph_producer(graph, node.output) != i) {
            free(node.name);
            continue;
        }
        for (int slot = 0; slot < node.input_count; slot++)
            if (node.inputs[slot] != NO_TENSOR)
                live[node.inputs[slot]] = true;
        graph->nodes[--first_kept] = node;
    }
    graph->node_count -= first_kept;
    if (first_kept > 0)
        memmove(graph->nodes, graph->nodes + first_kept, graph->node_count * sizeof(Node));
}

static void renumber(int *tensors, int count, const int *new_index)
{
    for (int i = 0; i < count; i++)
        if (tensors[i] != NO_TENSOR)
            tensors[i] = new_index[tensors[i]];
}

static void remove_dead_tensors(Graph *graph, const bool *live)
{
    CLEANUP(free) int *new_index = must_calloc(graph->tensor_count, sizeof *new_index);
    int kept = 0;
    for (int i = 0; i < graph->tensor_count; i++) {
        if (live[i]) {
            new_index[i] = kept;
            graph->tensors[kept++] = graph->tensors[i];
        } else {
            tensor_done(&graph->tensors[i]);
        }
    }
    graph->tensor_count = kept;

    renumber(graph->inputs, graph->input_count, new_index);
    renumber(graph->outputs, graph->output_count, new_index);
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        renumber(node->inputs, node->input_count, new_index);
        renumber(&node->output, 1, new_index);
    }
}

void remove_dead(Graph *graph)
{
    CLEANUP(free) bool *live = must_calloc(graph->tensor_count, sizeof *live);
    for (int i = 0; i < graph->input_count; i++)
        live[graph->inputs[i]] = true;
    for (int i = 0; i < graph->output_count; i++)
        live[graph->outputs[i]] = true;
    remove_dead_nodes(graph, live);
    remove_dead_tensors(graph, live);
    graph_reindex(graph);
}
