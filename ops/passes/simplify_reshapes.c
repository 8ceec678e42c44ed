/* Merges consecutive reshapes, and drops those that change nothing. */
#include "ops/passes/passes.h"
#include "ops/passes/rewrite.h"

static bool merge_with_producer(const Graph *graph, Node *node)
{
    const Node *earlier = producer_of_kind(graph, node->inputs[0], &op_reshape);
    if (!earlier || !same_encoding(node_input(graph, earlier, 0), node_output(graph, earlier)))
        return false;
    node->inputs[0] = earlier->inputs[0];
    return true;
}

static bool changes_nothing(const Graph *graph, const Node *node)
{
    const Tensor *input = node_input(graph, node, 0), *output = node_output(graph, node);
    return shape_equal(&input->shape, &output->shape) && same_encoding(input, output) &&
           tensor_layout(graph, input) == tensor_layout(graph, output);
}

/* Connects the graph around a node, unless both of its ends have names that users see. */
static bool bypass(Graph *graph, const Node *node)
{
    int input = node->inputs[0], output = node->output;
    if (!graph_is_output(graph, output)) {
        replace_reads(graph, output, input);
        return true;
    }
    int producer = graph_producer(graph, input);
    if (producer < 0 || graph_is_output(graph, input))
        return false;
    graph->nodes[producer].output = output;
    replace_reads(graph, input, output);
    return true;
}

bool simplify_reshapes(Graph *graph)
{
    bool changed = false;
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (node->op != &op_reshape)
            continue;
        changed |= merge_with_producer(graph, node);
        if (changes_nothing(graph, node) && bypass(graph, node)) {
            remove_node(graph, i--);
            changed = true;
        }
    }
    return changed;
}
