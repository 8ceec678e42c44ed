#include "ops/data/fit/first_image.h"

#include "ops/operator.h"

static void restore_shapes(const FirstImage *view)
{
    for (int i = 0; i < view->graph->tensor_count; i++)
        view->graph->tensors[i].shape.dims[0] = view->first_dims[i];
}

static bool starts_with(const Tensor *tensor, int32_t batch)
{
    return tensor->role == ROLE_ACTIVATION && tensor->shape.rank > 1 &&
           tensor->shape.dims[0] == batch;
}

/* Whether an input has an entry for each image, as opposed to one for all of them. */
static bool is_per_image(const Graph *graph, const Node *node, int slot, int32_t batch)
{
    const Tensor *input = node_input(graph, node, slot);
    if (!input || !starts_with(input, batch))
        return false;
    if (slot == 0)
        return true;
    if (node_accumulates(node) || operator_use(node->op, slot) == USE_PACKED ||
        (node->op->kind == KIND_PRODUCT && node->op->max_inputs == 2 && input->shape.rank == 2))
        return false;
    return input->shape.rank == node_output(graph, node)->shape.rank;
}

static void shrink(Graph *graph, const Node *node, int32_t batch)
{
    for (int slot = 0; slot < node->input_count; slot++)
        if (is_per_image(graph, node, slot, batch))
            graph->tensors[node->inputs[slot]].shape.dims[0] = 1;
    if (starts_with(node_output(graph, node), batch))
        graph->tensors[node->output].shape.dims[0] = 1;
}

/* Generator version 1 measures the whole batch where a maximum reduces it, or keeps an axis between
 * it and one that is reduced. Stored checksums depend on that. */
static bool needs_whole_batch(const Graph *graph, const Node *node)
{
    if (node->op != &op_reduce_max)
        return false;
    const Shape *shape = &node_input(graph, node, 0)->shape;
    unsigned reduced = node->op->mixed_axes(graph, node, 0);
    for (int axis = 1; reduced >> axis; axis++)
        if (!(reduced >> axis & 1) && shape->dims[axis] > 1)
            return true;
    return reduced & 1;
}

/* The reference trusts shapes, so each operator must confirm the smaller ones. */
static bool is_consistent(const Graph *graph, const Node *node)
{
    const Shape *shape = &node_output(graph, node)->shape;
    Node smaller = *node;
    if (node->op->view)
        smaller.params.view.shape = *shape;
    Tensor output;
    Error refusal;
    return node_infer_again(graph, &smaller, &output, &refusal) &&
           shape_equal(&output.shape, shape);
}

void first_image_enter(FirstImage *view, Graph *graph)
{
    *view = (FirstImage){graph, must_calloc(graph->tensor_count, sizeof(int32_t))};
    for (int i = 0; i < graph->tensor_count; i++)
        view->first_dims[i] = graph->tensors[i].shape.dims[0];

    int32_t batch = 1;
    for (int i = graph->input_count - 1; i >= 0; i--)
        if (graph->tensors[graph->inputs[i]].role == ROLE_ACTIVATION)
            batch = graph->tensors[graph->inputs[i]].shape.dims[0];
    if (batch <= 1)
        return;

    for (int i = 0; i < graph->node_count; i++)
        shrink(graph, &graph->nodes[i], batch);
    for (int i = 0; i < graph->node_count; i++) {
        if (needs_whole_batch(graph, &graph->nodes[i]) || !is_consistent(graph, &graph->nodes[i])) {
            restore_shapes(view);
            return;
        }
    }
}

void first_image_leave(FirstImage *view)
{
    restore_shapes(view);
    free(view->first_dims);
}
