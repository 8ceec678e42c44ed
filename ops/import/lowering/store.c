/* Turns a view into a tensor, with as few permute and reshape nodes as it can. */
#include <string.h>

#include "ops/import/lowering/importer.h"

/* Adds a permute or a reshape, unless an earlier layer needed the same one. */
static bool add_move(Importer *importer, const Value *value, const Operator *op,
                     const Params *params, int *tensor)
{
    Graph *graph = importer->graph;
    for (int i = graph_producer(graph, *tensor) + 1; i <= graph_last_reader(graph, *tensor); i++) {
        const Node *node = &graph->nodes[i];
        if (node->op != op || node->inputs[0] != *tensor ||
            node_output(graph, node)->quant.scale != graph->tensors[*tensor].quant.scale ||
            node_output(graph, node)->quant.zero_point != graph->tensors[*tensor].quant.zero_point)
            continue;
        if (op == &op_reshape
                ? shape_equal(&node->params.view.shape, &params->view.shape)
                : memcmp(&node->params.view.perm, &params->view.perm, sizeof(AxisList)) == 0) {
            *tensor = node->output;
            return true;
        }
    }
    Node node = {.op = op, .params = *params, .inputs = {*tensor}, .input_count = 1};
    bool name_is_free = graph_find_tensor(graph, value->name) == NO_TENSOR;
    CLEANUP(free) char *longer = must_format("%s/%s", value->name, op->name);
    return importer_add_node(importer, &node, name_is_free ? value->name : longer, tensor);
}

static bool add_reshape(Importer *importer, const Value *value, const Shape *shape, int *tensor)
{
    if (shape_equal(&importer->graph->tensors[*tensor].shape, shape))
        return true;
    Params params = operator_defaults(&op_reshape);
    params.view.shape = *shape;
    return add_move(importer, value, &op_reshape, &params, tensor);
}

/* The axes of `stored` that are longer than 1, in the order in which the value walks them. False
 * if the value walks one of them in separate parts. */
static bool find_walk(const Value *value, const Shape *stored, AxisList *ret)
{
    AxisList walk = {0};
    for (int i = 0; i < value->view.count; i++) {
        Run run = value->view.runs[i];
        int64_t covered = 1;
        for (int axis = 0; axis < stored->rank; axis++) {
            int64_t stride = shape_span(stored, axis + 1, stored->rank);
            if (stored->dims[axis] > 1 && stride >= run.stride &&
                stride < (int64_t)run.stride * run.size) {
                walk.values[walk.count++] = axis;
                covered *= stored->dims[axis];
            }
        }
        if (covered != run.size)
            return false;
    }
    *ret = walk;
    return true;
}

/* Adds the axes of size 1, where they spare a reshape to `wanted`. */
static AxisList with_unit_axes(const AxisList *walk, const Shape *stored, const Shape *wanted)
{
    AxisList order = {0};
    int next_long = 0, next_unit = 0;
    while (order.count < stored->rank) {
        while (next_unit < stored->rank && stored->dims[next_unit] != 1)
            next_unit++;
        bool unit_wanted = order.count < wanted->rank && wanted->dims[order.count] == 1;
        bool unit = next_long == walk->count || (unit_wanted && next_unit < stored->rank);
        order.values[order.count++] = unit ? next_unit++ : walk->values[next_long++];
    }
    return order;
}

/* The shape in which each run of each of the value's axes is an axis, in the order of storage. */
static Shape shape_of_runs(const Value *value, AxisList *ret_walk)
{
    Run runs[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        View own = value_axis(value, axis);
        for (int i = 0; i < own.count; i++)
            runs[count++] = own.runs[i];
    }
    Shape shape = {.rank = count};
    *ret_walk = (AxisList){.count = count};
    for (int run = 0; run < count; run++) {
        int axis = 0;
        for (int other = 0; other < count; other++)
            axis += runs[other].stride > runs[run].stride;
        shape.dims[axis] = runs[run].size;
        ret_walk->values[run] = axis;
    }
    return shape;
}

static bool add_permute(Importer *importer, const Value *value, int *tensor)
{
    Shape stored = importer->graph->tensors[*tensor].shape;
    AxisList walk;
    if (!find_walk(value, &stored, &walk)) {
        stored = shape_of_runs(value, &walk);
        if (!add_reshape(importer, value, &stored, tensor))
            return false;
    }
    Params params = operator_defaults(&op_permute);
    params.view.perm = with_unit_axes(&walk, &stored, &value->shape);
    return add_move(importer, value, &op_permute, &params, tensor);
}

bool importer_store(Importer *importer, const Value *value, int *ret_tensor)
{
    if (value_is_constant(value))
        return importer_add_constant(importer, value, ret_tensor);

    /* An 8-bit input that nothing has given a meaning holds plain numbers. */
    Tensor *source = &importer->graph->tensors[value->tensor];
    if (dtype_is_quantized(source->dtype) && source->quant.scale == 0)
        source->quant.scale = 1;
    if (source->kind == TENSOR_INPUT && value->role != ROLE_ACTIVATION)
        source->role = value->role;

    int tensor = value->tensor;
    Shape shape = value_with_rank(value, 1).shape;
    if (!value_is_dense(value) && !add_permute(importer, value, &tensor))
        return false;
    if (!add_reshape(importer, value, &shape, &tensor))
        return false;
    *ret_tensor = tensor;
    return true;
}
