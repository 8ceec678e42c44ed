/* Merges consecutive reshapes, and drops those that change nothing. */
#include "ops/passes/passes.h"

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

/* Connects the graph around a node, unless both of its ends have names that users see. Readers of a
 * tensor are to read its entry in `stand_ins`. */
static bool bypass(Graph *graph, const Node *node, int *stand_ins)
{
    int input = node->inputs[0], output = node->output, producer = graph_producer(graph, input);
    if (!graph_is_output(graph, output)) {
        stand_ins[output] = input;
        return true;
    }
    if (producer < 0 || graph_is_output(graph, input))
        return false;
    graph->nodes[producer].output = output;
    graph->tensors[output].producer = producer;
    stand_ins[input] = output;
    return true;
}

static void read_stand_ins(Node *node, const int *stand_ins)
{
    for (int *input = node->inputs; input < node->inputs + node->input_count; input++)
        while (*input != NO_TENSOR && stand_ins[*input] != *input)
            *input = stand_ins[*input];
}

bool simplify_reshapes(Graph *graph)
{
    CLEANUP(free) int *stand_ins = must_calloc(graph->tensor_count, sizeof *stand_ins);
    for (int i = 0; i < graph->tensor_count; i++)
        stand_ins[i] = i;
    bool changed = false;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        read_stand_ins(node, stand_ins);
        if (!node->op->only_reshapes)
            continue;
        changed |= merge_with_producer(graph, node);
        read_stand_ins(node, stand_ins);
        changed |= changes_nothing(graph, node) && bypass(graph, node, stand_ins);
    }
    for (int i = 0; i < graph->node_count; i++)
        read_stand_ins(&graph->nodes[i], stand_ins);
    return changed;
}
