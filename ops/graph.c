#include "ops/graph.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

#include "ops/operators/linear/packed.h"

Graph *graph_new(Layout layout)
{
    Graph *graph = must_calloc(1, sizeof *graph);
    graph->layout = layout;
    return graph;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    for (int i = 0; i < graph->tensor_count; i++)
        tensor_done(&graph->tensors[i]);
    for (int i = 0; i < graph->node_count; i++)
        free(graph->nodes[i].name);
    free(graph->tensors);
    free(graph->nodes);
    free(graph->inputs);
    free(graph->outputs);
    free(graph->by_name);
    if (graph->mapping)
        munmap(graph->mapping, graph->mapping_size);
    free(graph);
}

/* The place that holds the first tensor of this name, or else the free one where it belongs. */
static int *name_slot(const Graph *graph, const char *name)
{
    uint32_t hash = (uint32_t)crc32(0, (const Bytef *)name, (uInt)strlen(name));
    for (;; hash++) {
        int *slot = &graph->by_name[hash % graph->name_slots];
        if (*slot == NO_TENSOR || strcmp(graph->tensors[*slot].name, name) == 0)
            return slot;
    }
}

static void index_name(Graph *graph, int tensor)
{
    int *slot = name_slot(graph, graph->tensors[tensor].name);
    if (*slot == NO_TENSOR)
        *slot = tensor;
}

static void index_names(Graph *graph)
{
    graph->name_slots = 4 * graph->tensor_count + 16;
    graph->by_name = must_realloc(graph->by_name, graph->name_slots, sizeof(int));
    for (int i = 0; i < graph->name_slots; i++)
        graph->by_name[i] = NO_TENSOR;
    for (int i = 0; i < graph->tensor_count; i++)
        index_name(graph, i);
}

static void disconnect(Tensor *tensor)
{
    tensor->producer = tensor->last_reader = -1;
    tensor->reader_count = 0;
    tensor->is_output = false;
}

static void index_node(Graph *graph, int index)
{
    const Node *node = &graph->nodes[index];
    graph->tensors[node->output].producer = index;
    for (int slot = 0; slot < node->input_count; slot++) {
        if (node->inputs[slot] == NO_TENSOR)
            continue;
        graph->tensors[node->inputs[slot]].last_reader = index;
        graph->tensors[node->inputs[slot]].reader_count++;
    }
}

void graph_reindex(Graph *graph)
{
    for (int i = 0; i < graph->tensor_count; i++)
        disconnect(&graph->tensors[i]);
    for (int i = 0; i < graph->node_count; i++)
        index_node(graph, i);
    for (int i = 0; i < graph->output_count; i++)
        graph->tensors[graph->outputs[i]].is_output = true;
    index_names(graph);
}

bool graph_add_tensor(Graph *graph, const Tensor *tensor, int *ret_index, Error *error)
{
    Tensor added = *tensor;
    added.name = must_strdup(tensor->name ? tensor->name : "");
    if (!shape_check(&added.shape, error)) {
        error_prefix(error, "tensor \"%s\"", added.name);
        tensor_done(&added);
        return false;
    }
    disconnect(&added);
    *APPEND(graph->tensors, graph->tensor_count) = added;
    if (2 * graph->tensor_count > graph->name_slots)
        index_names(graph);
    index_name(graph, graph->tensor_count - 1);
    if (added.kind == TENSOR_INPUT)
        *APPEND(graph->inputs, graph->input_count) = graph->tensor_count - 1;
    if (ret_index)
        *ret_index = graph->tensor_count - 1;
    return true;
}

static bool check_inputs(const Graph *graph, const Node *node, Error *error)
{
    const Operator *op = node->op;
    if (node->input_count < op->min_inputs)
        return fail(error, ERROR_INVALID, "it needs at least %d inputs, and has %d", op->min_inputs,
                    node->input_count);
    if (node->input_count > op->max_inputs)
        return fail(error, ERROR_INVALID, "it takes at most %d inputs, and has %d", op->max_inputs,
                    node->input_count);
    for (int slot = 0; slot < node->input_count; slot++) {
        int index = node->inputs[slot];
        if (index < (slot == 0 ? 0 : NO_TENSOR) || index >= graph->tensor_count)
            return fail(error, ERROR_INVALID, "input %d is missing", slot);
    }
    if (node_input(graph, node, 0)->shape.rank < 1)
        return fail(error, ERROR_INVALID, "the input needs at least one dimension");
    return true;
}

static bool infer_output(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    if (!check_inputs(graph, node, error))
        return false;
    for (int slot = node->input_count; slot < MAX_NODE_INPUTS; slot++)
        node->inputs[slot] = NO_TENSOR;

    const Tensor *first = node_input(graph, node, 0);
    *output = (Tensor){.name = node->name, .dtype = first->dtype, .shape = first->shape};
    if (node->op->scale_rule == SCALE_KEPT)
        output->quant = first->quant;
    if (!node->op->infer(graph, node, output, error))
        return false;
    if (node->params.keeps_sums)
        output->dtype = DTYPE_I32;
    return shape_check(&output->shape, error) || fail_within(error, "the output");
}

bool graph_add_node(Graph *graph, const Node *node, int *ret_output, Error *error)
{
    if (graph->node_count >= MAX_NODES)
        return fail(error, ERROR_TOO_LARGE, "a graph has at most %d layers", MAX_NODES);

    Node added = *node;
    Tensor output;
    if (!infer_output(graph, &added, &output, error))
        return fail_within(error, "%s", node->op->name);
    if (!graph_add_tensor(graph, &output, &added.output, error))
        return false;
    added.name = must_strdup(graph->tensors[added.output].name);
    *APPEND(graph->nodes, graph->node_count) = added;
    index_node(graph, graph->node_count - 1);
    if (ret_output)
        *ret_output = added.output;
    return true;
}

bool node_infer_again(const Graph *graph, const Node *node, Tensor *ret_output, Error *error)
{
    Node copy = *node;
    bool inferred = infer_output(graph, &copy, ret_output, error);
    if (node->op->scale_rule == SCALE_KEPT)
        ret_output->quant = (Quant){0};
    return inferred;
}

void graph_move_last_node(Graph *graph, int position)
{
    Node last = graph->nodes[graph->node_count - 1];
    memmove(&graph->nodes[position + 1], &graph->nodes[position],
            (size_t)(graph->node_count - 1 - position) * sizeof last);
    graph->nodes[position] = last;
    graph_reindex(graph);
}

void graph_rename(Graph *graph, int tensor, const char *name)
{
    char *copy = must_strdup(name);
    free(graph->tensors[tensor].name);
    graph->tensors[tensor].name = copy;
    index_names(graph);
}

void graph_add_output(Graph *graph, int tensor)
{
    *APPEND(graph->outputs, graph->output_count) = tensor;
    graph->tensors[tensor].is_output = true;
}

bool graph_is_output(const Graph *graph, int tensor)
{
    return graph->tensors[tensor].is_output;
}

int graph_find_tensor(const Graph *graph, const char *name)
{
    return graph->tensor_count ? *name_slot(graph, name) : NO_TENSOR;
}

int graph_producer(const Graph *graph, int tensor)
{
    return graph->tensors[tensor].producer;
}

int graph_reader_count(const Graph *graph, int tensor)
{
    return graph->tensors[tensor].reader_count;
}

int graph_last_reader(const Graph *graph, int tensor)
{
    return graph->tensors[tensor].last_reader;
}

Node *graph_sole_reader(const Graph *graph, int tensor)
{
    const Tensor *read = &graph->tensors[tensor];
    return read->is_output || read->reader_count != 1 ? NULL : &graph->nodes[read->last_reader];
}

const Tensor *node_input(const Graph *graph, const Node *node, int slot)
{
    if (slot >= node->input_count || node->inputs[slot] == NO_TENSOR)
        return NULL;
    return &graph->tensors[node->inputs[slot]];
}

const Tensor *node_output(const Graph *graph, const Node *node)
{
    return &graph->tensors[node->output];
}

Layout tensor_layout(const Graph *graph, const Tensor *tensor)
{
    return tensor->role == ROLE_ACTIVATION && tensor->shape.rank == 4 ? graph->layout : LAYOUT_NHWC;
}

static bool check_tensor_quantization(const Tensor *tensor, bool may_be_per_channel, Error *error)
{
    if (!tensor || !dtype_is_quantized(tensor->dtype))
        return true;
    if (tensor->channel_scales && !may_be_per_channel)
        return fail(error, ERROR_INVALID,
                    "\"%s\" has a scale for each channel, which only the weights of a convolution "
                    "or of fully_connected may have",
                    tensor->name);

    for (int32_t i = 0; i < (tensor->channel_scales ? tensor->channel_count : 1); i++) {
        float scale = tensor_scale(tensor, i);
        if (!(scale > 0) || isinf(scale))
            return fail(error, ERROR_INVALID,
                        "the scale of \"%s\" is %g, and must be finite and above 0", tensor->name,
                        scale);
    }
    int32_t low = dtype_min_code(tensor->dtype), high = dtype_max_code(tensor->dtype);
    if (tensor->quant.zero_point < low || tensor->quant.zero_point > high)
        return fail(error, ERROR_INVALID,
                    "the zero_point of \"%s\" is %d, and for %s must be from %d to %d",
                    tensor->name, tensor->quant.zero_point, dtype_name(tensor->dtype), low, high);
    return true;
}

bool node_check_quantization(const Graph *graph, const Node *node, Error *error)
{
    const Tensor *first = node_input(graph, node, 0), *output = node_output(graph, node);
    /* permute_layer carries the scales of depthwise weights along. */
    bool moves_weights = node->op->kind == KIND_MOVEMENT && output->role == ROLE_WEIGHTS;
    for (int slot = 0; slot < node->input_count; slot++) {
        bool per_channel = moves_weights || (slot == INPUT_WEIGHTS && node_accumulates(node));
        if (!check_tensor_quantization(node_input(graph, node, slot), per_channel, error))
            return false;
    }
    if (!check_tensor_quantization(output, moves_weights, error))
        return false;
    if (!dtype_is_quantized(first->dtype))
        return true;

    Quant from = first->quant, to = output->quant;
    if (node->op->scale_rule == SCALE_KEPT &&
        (from.zero_point != to.zero_point || fabsf(from.scale - to.scale) > 1e-5F * from.scale))
        return fail(error, ERROR_INVALID,
                    "the output must keep the input's scale %g and zero_point %d, not %g and %d",
                    from.scale, from.zero_point, to.scale, to.zero_point);
    return !node->op->check_quantization || node->op->check_quantization(graph, node, error);
}

bool graph_check_quantization(const Graph *graph, Error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (!node_check_quantization(graph, node, error))
            return fail_within(error, "layer \"%s\" (%s)", node->name, node->op->name);
    }
    return true;
}

int graph_stage_of(const Graph *graph, int node)
{
    int stage = 0;
    while (stage + 1 < graph->stage_count && node >= graph->stages[stage].end_node)
        stage++;
    return stage;
}

int32_t graph_runs_of(const Graph *graph, int node)
{
    return graph->stage_count ? graph->stages[graph_stage_of(graph, node)].runs : 1;
}

/* Stages share their weights, which count only where they are last read. */
static int64_t params_in(const Graph *graph, const Node *node, int slot)
{
    const Tensor *input = node_input(graph, node, slot);
    if (input->role == ROLE_ACTIVATION ||
        (graph->stage_count && input->last_reader != node - graph->nodes))
        return 0;
    return operator_use(node->op, slot) == USE_PACKED ? packed_weight_count(graph, node, slot)
                                                      : shape_elements(&input->shape);
}

Work node_work(const Graph *graph, const Node *node)
{
    Work work = {
        .macs = node->op->macs ? node->op->macs(graph, node) : 0,
        .bytes = (int64_t)tensor_bytes(node_output(graph, node)),
    };
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (!input)
            continue;
        work.bytes += (int64_t)tensor_bytes(input);
        work.params += params_in(graph, node, slot);
    }
    if (node->op->moved_bytes)
        work.bytes = node->op->moved_bytes(graph, node);
    return work;
}

Work graph_work(const Graph *graph)
{
    Work total = {0};
    for (int i = 0; i < graph->node_count; i++) {
        Work work = node_work(graph, &graph->nodes[i]);
        int32_t runs = graph_runs_of(graph, i);
        total.macs += runs * MIN(work.macs, (INT64_MAX - total.macs) / runs);
        total.params += work.params;
        total.bytes += runs * MIN(work.bytes, (INT64_MAX - total.bytes) / runs);
    }
    return total;
}
