#include "ops/row_window.h"

#include <string.h>

#define AFFORDABLE_MACS 3e7
#define FEWEST_ROWS 2

/* The reference takes about this long over an element that it moves, maps or compares. */
#define MACS_PER_ELEMENT 32

static const Node *node_of(const Subgraph *subgraph, int index)
{
    return &subgraph->graph->nodes[subgraph->nodes[index]];
}

static int32_t row_total(const Subgraph *subgraph)
{
    const Shape *shape =
        &node_output(subgraph->graph, node_of(subgraph, subgraph->count - 1))->shape;
    return shape->rank ? shape->dims[0] : 1;
}

double subgraph_cost(const Subgraph *subgraph)
{
    double cost = 0;
    for (int i = 0; i < subgraph->count; i++) {
        const Node *node = node_of(subgraph, i);
        cost +=
            (double)node->op->macs(subgraph->graph, node) +
            MACS_PER_ELEMENT * (double)shape_elements(&node_output(subgraph->graph, node)->shape);
    }
    return cost;
}

static bool treats_rows_apart(const Subgraph *subgraph)
{
    const Graph *graph = subgraph->graph;
    for (int i = 0; i < subgraph->count; i++) {
        const Node *node = node_of(subgraph, i);
        bool may_mix = node->op->kind == KIND_PRODUCT || node->op->kind == KIND_REDUCTION;
        if (may_mix ? node_mixed_axes(graph, node, 0) & 1 : node->op->kind != KIND_ELEMENT_WISE)
            return false;
    }
    return graph->stage_count > 0;
}

RowWindow affordable_rows(const Subgraph *subgraph)
{
    int32_t total = row_total(subgraph), count = total;
    if (total > FEWEST_ROWS && treats_rows_apart(subgraph))
        count =
            (int32_t)CLAMP(total * AFFORDABLE_MACS / subgraph_cost(subgraph), FEWEST_ROWS, total);
    return (RowWindow){total - count, count};
}

Tensor tensor_rows(const Tensor *tensor, void *whole, RowWindow rows)
{
    Tensor part = *tensor;
    part.data = whole;
    if (!tensor->shape.rank || rows.count >= tensor->shape.dims[0])
        return part;
    part.data = (char *)whole + tensor_bytes(tensor) / tensor->shape.dims[0] * rows.first;
    part.shape.dims[0] = rows.count;
    return part;
}

/* A twin of the graph, in which the step's tensors have only the window's rows. */
typedef struct {
    const Graph *whole;
    Graph twin;
    RowWindow rows;
    int position; /* the tensor that gives the first row's place in a sequence, or NO_TENSOR */
    TensorReader *read;
    void *context;
} Narrowed;

static bool read_narrowed(void *context, int index, void *ret_data, Error *error)
{
    const Narrowed *narrowed = context;
    const Tensor *whole = &narrowed->whole->tensors[index], *part = &narrowed->twin.tensors[index];
    CLEANUP(free) void *data = checked_alloc(tensor_bytes(whole), error);
    if (!data ||
        (whole->kind == TENSOR_COMPUTED && !narrowed->read(narrowed->context, index, data, error)))
        return false;
    void *source = whole->kind == TENSOR_COMPUTED ? data : whole->data;
    if (!shape_equal(&whole->shape, &part->shape))
        source = tensor_rows(whole, source, narrowed->rows).data;
    memcpy(ret_data, source, tensor_bytes(part));
    if (index == narrowed->position)
        *(int32_t *)ret_data += narrowed->rows.first;
    return true;
}

static void narrow(Narrowed *narrowed, const Node *node, int32_t total)
{
    Tensor *tensors = narrowed->twin.tensors;
    tensors[node->output].shape.dims[0] = narrowed->rows.count;
    for (int slot = 0; slot < node->input_count; slot++) {
        if (node->inputs[slot] == NO_TENSOR)
            continue;
        Tensor *input = &tensors[node->inputs[slot]];
        bool is_aligned = node->op->kind == KIND_ELEMENT_WISE
                              ? input->shape.rank == tensors[node->output].shape.rank
                              : slot == 0;
        bool has_rows = is_aligned && input->shape.dims[0] == total;
        if (has_rows)
            input->shape.dims[0] = narrowed->rows.count;
        else if (operator_use(node->op, slot) == USE_POSITION)
            narrowed->position = node->inputs[slot];
        else
            continue;
        input->kind = TENSOR_COMPUTED;
    }
}

bool expect_rows(const Subgraph *subgraph, RowWindow rows, TensorReader *read, void *context,
                 Expected *ret, Error *error)
{
    const Graph *graph = subgraph->graph;
    int32_t total = row_total(subgraph);
    if (rows.count >= total)
        return expect_nodes(subgraph, read, context, ret, error);
    CLEANUP(free) Tensor *tensors = must_calloc(graph->tensor_count, sizeof *tensors);
    Narrowed narrowed = {graph, *graph, rows, NO_TENSOR, read, context};
    narrowed.twin.tensors = memcpy(tensors, graph->tensors, graph->tensor_count * sizeof *tensors);
    for (int i = 0; i < subgraph->count; i++)
        narrow(&narrowed, node_of(subgraph, i), total);
    Subgraph part = *subgraph;
    part.graph = &narrowed.twin;
    return expect_nodes(&part, read_narrowed, &narrowed, ret, error);
}
