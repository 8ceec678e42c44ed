#include "ops/passes/recognize/rewrite.h"

#include "ops/passes/passes.h"
#include "ops/passes/recognize/recognize.h"

static char *part_name(const Rewrite *rewrite, const char *suffix)
{
    return must_format("%s/%s", rewrite->graph->nodes[rewrite->old].name, suffix);
}

int rewrite_add(const Rewrite *rewrite, const Operator *op, const Params *params, const int *inputs,
                int count)
{
    CLEANUP(free) char *name = part_name(rewrite, op->name);
    Node node = {name, op, params ? *params : operator_defaults(op), .input_count = count};
    for (int slot = 0; slot < count; slot++)
        node.inputs[slot] = inputs[slot];
    Error ignored;
    int made;
    return graph_add_node(rewrite->graph, &node, &made, &ignored) ? made : NOT_MADE;
}

int rewrite_pair(const Rewrite *rewrite, const Operator *op, int x, int y)
{
    return rewrite_add(rewrite, op, NULL, (int[]){x, y}, 2);
}

int rewrite_to_shape(const Rewrite *rewrite, const Operator *op, int x, Shape shape)
{
    Params params = operator_defaults(op);
    params.view.shape = shape;
    if (x >= 0 && shape_equal(&rewrite->graph->tensors[x].shape, &shape))
        return x;
    return rewrite_add(rewrite, op, &params, &x, 1);
}

int rewrite_convert(const Rewrite *rewrite, const Operator *op, int x, DType dtype)
{
    Params params = operator_defaults(op);
    params.map.to = dtype;
    if (x >= 0 && rewrite->graph->tensors[x].dtype == dtype)
        return x;
    return rewrite_add(rewrite, op, &params, &x, 1);
}

int rewrite_constant(const Rewrite *rewrite, const char *suffix, TensorRole role, DType dtype,
                     Shape shape)
{
    CLEANUP(free) char *name = part_name(rewrite, suffix);
    Tensor tensor = {name, TENSOR_CONSTANT, role, dtype, shape};
    Error ignored;
    int made;
    return tensor_allocate(&tensor, &ignored) &&
                   graph_add_tensor(rewrite->graph, &tensor, &made, &ignored)
               ? made
               : NOT_MADE;
}

int rewrite_scalar(const Rewrite *rewrite, DType dtype, double number)
{
    int made = rewrite_constant(rewrite, "number", ROLE_ACTIVATION, dtype, (Shape){1, {1}});
    if (made != NOT_MADE)
        element_set(dtype, rewrite->graph->tensors[made].data, 0, number);
    return made;
}

static void rename_node(Graph *graph, Node *node, const char *name)
{
    char *copy = must_strdup(name);
    free(node->name);
    free(graph->tensors[node->output].name);
    node->name = copy;
    graph->tensors[node->output].name = must_strdup(copy);
}

bool rewrite_replace(const Rewrite *rewrite, int made)
{
    if (made == NOT_MADE)
        return false;
    Graph *graph = rewrite->graph;
    Node *old = &graph->nodes[rewrite->old];
    const Tensor *output = node_output(graph, old);
    old->op = output->dtype == graph->tensors[made].dtype ? &op_reshape : &op_dequantize;
    old->params = operator_defaults(old->op);
    if (old->op == &op_reshape)
        old->params.view.shape = output->shape;
    else
        old->params.map.to = output->dtype;
    for (int slot = 0; slot < MAX_NODE_INPUTS; slot++)
        old->inputs[slot] = slot ? NO_TENSOR : made;
    old->input_count = 1;

    /* Users look for a layer under the name that their model gave it. */
    bool is_newest = graph_producer(graph, made) == graph->node_count - 1;
    if (is_newest && !output->is_output && !graph->tensors[made].reader_count++) {
        CLEANUP(free) char *longer = part_name(rewrite, old->op->name);
        rename_node(graph, &graph->nodes[graph->node_count - 1], old->name);
        rename_node(graph, old, longer);
    }
    return true;
}

typedef struct {
    const Graph *graph;
    bool *listed;
    Node *nodes;
    int count;
} Sorting;

/* The depth is small, since what an old node read before is listed already. */
static void list_after_producers(Sorting *sorting, int index) /* NOLINT(misc-no-recursion) */
{
    if (index < 0 || sorting->listed[index])
        return;
    sorting->listed[index] = true;
    const Node *node = &sorting->graph->nodes[index];
    for (int slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] != NO_TENSOR)
            list_after_producers(sorting, graph_producer(sorting->graph, node->inputs[slot]));
    sorting->nodes[sorting->count++] = *node;
}

void rewrite_finish(Graph *graph)
{
    CLEANUP(free) bool *listed = must_calloc(graph->node_count, sizeof *listed);
    CLEANUP(free) Node *nodes = must_calloc(graph->node_count, sizeof *nodes);
    Sorting sorting = {graph, listed, nodes};
    for (int i = 0; i < graph->node_count; i++)
        list_after_producers(&sorting, i);
    for (int i = 0; i < graph->node_count; i++)
        graph->nodes[i] = nodes[i];
    graph_reindex(graph);
    remove_dead(graph);
}

bool is_scalar_constant(const Graph *graph, int tensor, double *ret)
{
    const Tensor *constant = &graph->tensors[tensor];
    if (constant->kind != TENSOR_CONSTANT || shape_elements(&constant->shape) != 1)
        return false;
    *ret = element_get(constant->dtype, constant->data, 0);
    return true;
}

void recognize_layers(Graph *graph)
{
    static void (*const PARTS[])(Graph *) = {recognize_formulas, recognize_attention,
                                             merge_projections};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
        PARTS[i](graph);
        rewrite_finish(graph);
    }
}
