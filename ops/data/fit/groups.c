#include "ops/data/fit/groups.h"

#include "ops/operator.h"

static int leader_of(const QuantGroups *groups, int tensor)
{
    int *leaders = groups->leaders;
    while (leaders[tensor] != tensor)
        tensor = leaders[tensor] = leaders[leaders[tensor]];
    return tensor;
}

QuantGroup *quant_group_of(const QuantGroups *groups, int tensor)
{
    return &groups->groups[leader_of(groups, tensor)];
}

/* What a user or a model has given is never overruled: such tensors stay apart. */
static void join(QuantGroups *groups, int a, int b)
{
    const Tensor *tensors = groups->graph->tensors;
    if (!dtype_is_quantized(tensors[a].dtype) || tensors[a].dtype != tensors[b].dtype)
        return;
    int kept = leader_of(groups, a), joining = leader_of(groups, b);
    QuantGroup *first = &groups->groups[kept];
    const QuantGroup *second = &groups->groups[joining];
    if ((first->settled && second->settled) ||
        (first->zero_point_given && second->zero_point_given &&
         first->quant.zero_point != second->quant.zero_point))
        return;
    if (second->settled || (!first->settled && second->zero_point_given))
        *first = *second;
    groups->leaders[joining] = kept;
}

/* Sharing is optional for these, but lets them copy or compare codes, or only clamp them. */
static bool prefers_sharing(const Graph *graph, const Node *node)
{
    if (node_as_activation(node) != ACTIVATION_NONE)
        return graph_producer(graph, node->inputs[0]) >= 0 &&
               graph_sole_reader(graph, node->inputs[0]);
    return node->op->scale_rule == SCALE_SHARED;
}

static void start_apart(QuantGroups *groups)
{
    const Graph *graph = groups->graph;
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        bool settled = tensor_scale(tensor, 0) != 0;
        bool given = settled || tensor->zero_point_given || tensor->quant.zero_point != 0;
        groups->leaders[i] = i;
        groups->groups[i] = (QuantGroup){settled, given, tensor->quant};
    }
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (node_accumulates(node) && node_output(graph, node)->dtype == DTYPE_QASYMM8_SIGNED)
            groups->groups[node->inputs[INPUT_WEIGHTS]].zero_point_given = true;
    }
}

void quant_groups_find(QuantGroups *groups, Graph *graph)
{
    *groups = (QuantGroups){graph, must_calloc(graph->tensor_count, sizeof(int)),
                            must_calloc(graph->tensor_count, sizeof(QuantGroup))};
    start_apart(groups);
    for (int i = 0; i < graph->node_count; i++)
        if (graph->nodes[i].op->scale_rule == SCALE_KEPT)
            join(groups, graph->nodes[i].inputs[0], graph->nodes[i].output);
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (prefers_sharing(graph, node))
            for (int slot = 0; slot < node->input_count; slot++)
                join(groups, node->output, node->inputs[slot]);
    }
    for (int i = 0; i < graph->tensor_count; i++)
        if (quant_group_of(groups, i)->settled)
            graph->tensors[i].quant = quant_group_of(groups, i)->quant;
}

void quant_groups_done(QuantGroups *groups)
{
    free(groups->leaders);
    free(groups->groups);
}

void quant_group_settle(const QuantGroups *groups, int tensor, Quant quant)
{
    QuantGroup *group = quant_group_of(groups, tensor);
    group->settled = true;
    group->quant = quant;
    for (int i = 0; i < groups->graph->tensor_count; i++)
        if (quant_group_of(groups, i) == group)
            groups->graph->tensors[i].quant = quant;
}

bool node_owns_weights(const Graph *graph, const Node *node)
{
    return node_accumulates(node) &&
           node_input(graph, node, INPUT_WEIGHTS)->kind != TENSOR_COMPUTED &&
           graph_sole_reader(graph, node->inputs[INPUT_WEIGHTS]);
}

Activation activation_of_result(const Graph *graph, const Node *node)
{
    if (node->params.activation != ACTIVATION_NONE)
        return node->params.activation;
    const Node *reader = graph_sole_reader(graph, node->output);
    return reader ? node_as_activation(reader) : ACTIVATION_NONE;
}
