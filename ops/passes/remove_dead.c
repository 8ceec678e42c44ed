/* Removes the nodes and tensors on which no output depends. Unused inputs stay. */
#include "ops/passes/passes.h"
#include "ops/passes/rewrite.h"

static void remove_dead_nodes(Graph *graph, bool *live)
{
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const Node *node = &graph->nodes[i];
        if (!live[node->output]) {
            remove_node(graph, i);
            continue;
        }
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] != NO_TENSOR)
                live[node->inputs[slot]] = true;
    }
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
}
