#include "ops/data/whole_numbers.h"

#include "ops/operator.h"

#define NOT_REACHED INT64_MIN

int32_t usual_largest(DType dtype)
{
    return dtype == DTYPE_BOOL ? 1 : 9;
}

static bool passes_on(const Graph *graph, const Node *node, int slot)
{
    return (node->op->kind == KIND_MOVEMENT && operator_use(node->op, slot) == USE_ANY) ||
           (node->op == &op_where && slot < 2) ||
           (node->op->row.casts && dtype_is_integer(node_output(graph, node)->dtype));
}

/* What an `add` of a constant adds at most, or NOT_REACHED for any other node. */
static int64_t largest_addend(const Graph *graph, const Node *node, int slot)
{
    const Tensor *other = node->op == &op_add ? node_input(graph, node, 1 - slot) : NULL;
    if (!other || other->kind != TENSOR_CONSTANT || !other->data)
        return NOT_REACHED;
    int64_t largest = 0;
    for (int64_t i = 0; i < shape_elements(&other->shape); i++)
        largest = CLAMP(element_get_integer(other->dtype, other->data, i), largest, INT32_MAX);
    return largest;
}

WholeRange valid_whole_numbers(const Graph *graph, int tensor)
{
    /* By tensor: how far above the input's its values may lie. */
    CLEANUP(free) int64_t *offsets = must_calloc(graph->tensor_count, sizeof *offsets);
    for (int i = 0; i < graph->tensor_count; i++)
        offsets[i] = i == tensor ? 0 : NOT_REACHED;
    int64_t places = INT64_MAX;
    bool masks = false, divides = false;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int slot = 0; slot < node->input_count; slot++) {
            int64_t offset =
                node->inputs[slot] == NO_TENSOR ? NOT_REACHED : offsets[node->inputs[slot]];
            if (offset == NOT_REACHED)
                continue;
            InputUse use = operator_use(node->op, slot);
            int64_t addend = passes_on(graph, node, slot) ? 0 : largest_addend(graph, node, slot);
            if (addend != NOT_REACHED)
                offsets[node->output] = MAX(offsets[node->output], offset + addend);
            else if (use == USE_INDEX)
                places =
                    MIN(places,
                        node_input(graph, node, 0)->shape.dims[node->params.gather.axis] - offset);
            else if (use_is_restricted(use))
                divides = true;
            else
                masks = graph->node_count > 1;
        }
    }
    int32_t usual = usual_largest(graph->tensors[tensor].dtype);
    if (places != INT64_MAX)
        return (WholeRange){0, (int32_t)CLAMP(places - 1, 0, usual == 1 ? 1 : INT32_MAX)};
    return masks ? (WholeRange){1, 1} : (WholeRange){divides, usual};
}
