#include "ops/networks/operands.h"

bool node_describe_operand(const Graph *graph, const Node *node, int slot, Operand *ret,
                           Error *error)
{
    *ret = (Operand){0};
    if (!node->op->operand || slot >= node->op->max_inputs)
        return true;
    return node->op->operand(&node->params, node_input(graph, node, 0), slot, ret, error);
}

bool node_add_operand(Graph *graph, Node *node, int slot, const Operand *operand, Error *error)
{
    if (!shape_check(&operand->shape, error)) {
        error_nest(error, "/params");
        return fail_within(error, "%s", operand->name);
    }
    Tensor tensor = {.name = (char *)operand->name,
                     .kind = operand->kind,
                     .role = operand->role,
                     .dtype = operand->dtype,
                     .shape = operand->shape};
    while (node->input_count <= slot)
        node->inputs[node->input_count++] = NO_TENSOR;
    return graph_add_tensor(graph, &tensor, &node->inputs[slot], error);
}

/* Given weights can stand in for parameters such as `filters`, which a bias's size needs. */
static bool describe_missing(const Graph *graph, const Node *node, int slot, Operand *ret,
                             Error *error)
{
    if (node_describe_operand(graph, node, slot, ret, error))
        return true;
    if (slot < node->op->min_inputs || !node_input(graph, node, INPUT_WEIGHTS))
        return false;
    Node completed = *node;
    const Tensor *first = node_input(graph, node, 0);
    Tensor output = {.dtype = first->dtype, .shape = first->shape};
    if (!node->op->infer(graph, &completed, &output, error))
        return false;
    completed.params.bias = node->params.bias;
    return node_describe_operand(graph, &completed, slot, ret, error);
}

bool node_add_missing_weights(Graph *graph, Node *node, Error *error)
{
    for (int slot = 1; slot < node->op->max_inputs; slot++) {
        if (node_input(graph, node, slot))
            continue;
        Operand operand;
        if (!describe_missing(graph, node, slot, &operand, error))
            return false;
        if (!operand.name || operand.kind != TENSOR_CONSTANT)
            continue;
        CLEANUP(free) char *name = must_format("%s/%s", node->name, operand.name);
        if (graph_find_tensor(graph, name) != NO_TENSOR)
            return fail_at(error, ERROR_INVALID, "/inputs",
                           "\"%s\" is declared, but not listed among the layer's inputs", name);
        operand.name = name;
        if (!node_add_operand(graph, node, slot, &operand, error))
            return false;
    }
    return true;
}

void graph_finish_with_output(Graph *graph, int tensor)
{
    graph_rename(graph, tensor, "output");
    graph_add_output(graph, tensor);
}
