#include "ops/import/lowering/batch.h"

static int32_t *place_of(Importer *importer, int tensor)
{
    while (importer->batch_place_count <= tensor)
        *APPEND(importer->batch_places, importer->batch_place_count) = 0;
    return &importer->batch_places[tensor];
}

void batch_note_input(Importer *importer, int tensor)
{
    const Shape *shape = &importer->graph->tensors[tensor].shape;
    if (importer->own_batch > 0 && importer->new_batch > 1 &&
        shape->dims[0] == importer->new_batch &&
        (shape->rank > 1 || importer->graph->input_count == 1))
        *place_of(importer, tensor) = 1;
}

int batch_axis(const Shape *shape, int64_t place, int32_t batch)
{
    for (int axis = 0; axis < shape->rank && place > 0; axis++) {
        int32_t size = shape->dims[axis];
        if (size > place || (place == 1 && size == batch))
            return size % (place * batch) == 0 ? axis : -1;
        if (size == 0 || place % size != 0)
            return -1;
        place /= size;
    }
    return -1;
}

/* The output's axis that an input's becomes, or -1. */
static int axis_after(const Graph *graph, const Node *node, int slot, int axis)
{
    const Shape *input = &node_input(graph, node, slot)->shape,
                *output = &node_output(graph, node)->shape;
    unsigned mixed = node_mixed_axes(graph, node, slot);
    if (node->op == &op_permute)
        return order_inverse(&node->params.view.perm).values[axis];
    if (operator_use(node->op, slot) == USE_INDEX && node->op == &op_gather)
        return axis + node->params.gather.axis;
    /* Axes are counted from the last, except before those that an operator removes or replaces. */
    bool stays = mixed >> axis != 0 && node->op->kind != KIND_PRODUCT;
    int lost = output->rank < input->rank ? __builtin_popcount(mixed & ((1U << axis) - 1)) : 0;
    int after =
        stays || output->rank < input->rank ? axis - lost : axis + output->rank - input->rank;
    return !(mixed >> axis & 1) && after < output->rank && output->dims[after] == input->dims[axis]
               ? after
               : -1;
}

static int64_t place_after(const Importer *importer, const Node *node, int slot, int64_t place)
{
    const Graph *graph = importer->graph;
    const Shape *input = &node_input(graph, node, slot)->shape;
    if (node->op->only_reshapes)
        return place;
    int axis = batch_axis(input, place, importer->new_batch);
    int after = axis < 0 ? -1 : axis_after(graph, node, slot, axis);
    return after < 0 ? 0
                     : place / shape_span(input, 0, axis) *
                           shape_span(&node_output(graph, node)->shape, 0, after);
}

void batch_follow(Importer *importer, const Node *node)
{
    int64_t place = 0;
    for (int slot = 0; slot < node->input_count && importer->batch_place_count > 0; slot++) {
        int64_t before =
            node->inputs[slot] == NO_TENSOR ? 0 : *place_of(importer, node->inputs[slot]);
        int64_t after = before ? place_after(importer, node, slot, before) : place;
        if (before && (after == 0 || (place && after != place))) {
            if (importer->options.warnings)
                warning_add(importer->options.warnings, "batch_mixed",
                            "The model is built for a batch of %d. With %d, layer \"%.200s\" seems "
                            "to combine samples, so a sample's "
                            "outputs may not be those that it would have alone.",
                            importer->own_batch, importer->new_batch, node->name);
            importer->batch_place_count = 0;
            return;
        }
        place = after;
    }
    if (place)
        *place_of(importer, node->output) = (int32_t)place;
}

int64_t batch_place(const Importer *importer, const Value *value)
{
    if (value_is_constant(value) || value->tensor >= importer->batch_place_count ||
        !importer->batch_places[value->tensor])
        return 0;
    int64_t whole = shape_elements(&value->shape) / importer->batch_places[value->tensor],
            outer = 1;
    for (const Run *run = value->view.runs; run < value->view.runs + value->view.count; run++) {
        int64_t span = (int64_t)run->size * run->stride;
        if (run->stride < whole && whole <= span)
            return outer * (span / whole);
        outer *= run->size;
    }
    return 0;
}
