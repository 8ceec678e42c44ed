/* Moves a relu, a relu6 or an equal clip into the node before it. */
#include <string.h>

#include "ops/passes/passes.h"
#include "ops/passes/rewrite.h"

/* The activation that a node applies last, or NULL if its operator has none. */
static Activation *final_activation(const Graph *graph, Node *node)
{
    if (node->op == &op_conv2d && node_input(graph, node, INPUT_RESIDUAL))
        return &node->residual.activation;
    for (const Field *field = node->op->fields; field && field->name; field++)
        if (strcmp(field->name, "activation") == 0)
            return &node->params.activation;
    return NULL;
}

/* Replaces `*first` with the activation that does both, if there is one. */
static bool combine(Activation *first, Activation second)
{
    if (*first == ACTIVATION_NONE || *first == second) {
        *first = second;
        return true;
    }
    if (*first == ACTIVATION_RELU1 || second == ACTIVATION_RELU1)
        return false;
    *first = ACTIVATION_RELU6;
    return true;
}

static bool fuse(Graph *graph, const Node *node)
{
    Activation activation = node_as_activation(node);
    if (activation == ACTIVATION_NONE || sole_reader(graph, node->inputs[0]) != node)
        return false;
    /* An 8-bit activation that requantizes rounds a second time, which a fused one would not. */
    int index = graph_producer(graph, node->inputs[0]);
    if (index < 0 || !same_encoding(node_input(graph, node, 0), node_output(graph, node)))
        return false;

    Node *producer = &graph->nodes[index];
    Activation *place = final_activation(graph, producer);
    if (!place || !combine(place, activation))
        return false;
    producer->output = node->output;
    return true;
}

void fuse_activations(Graph *graph)
{
    for (int i = 0; i < graph->node_count; i++)
        if (fuse(graph, &graph->nodes[i]))
            remove_node(graph, i--);
}
