/* Computes once what depends on no input. */
#include "base/parallel.h"
#include "ops/passes/passes.h"
#include "ops/reference.h"

/* A folded value lives as long as the graph, so broadcasting may not make it much larger. */
#define MAX_GROWTH_BYTES (UINT64_C(16) << 20)

static bool has_quantization(const Tensor *tensor)
{
    return !dtype_is_quantized(tensor->dtype) || tensor_scale(tensor, 0) != 0;
}

static bool is_foldable(const Graph *graph, const Node *node)
{
    uint64_t input_bytes = 0;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (!input)
            continue;
        if (input->kind != TENSOR_CONSTANT || !input->data || !has_quantization(input))
            return false;
        input_bytes += tensor_bytes(input);
    }
    const Tensor *output = node_output(graph, node);
    return !graph_is_output(graph, node->output) && has_quantization(output) &&
           tensor_bytes(output) <= input_bytes + MAX_GROWTH_BYTES;
}

static bool is_read_only_as_weights(const Graph *graph, int tensor)
{
    const Node *reader = graph_sole_reader(graph, tensor);
    return reader && node_accumulates(reader) && reader->inputs[INPUT_WEIGHTS] == tensor;
}

static bool fold(Graph *graph, const Node *node, Error *error)
{
    Tensor *output = &graph->tensors[node->output];
    CLEANUP(free) void *data = checked_alloc(tensor_bytes(output), error);
    if (!data)
        return false;

    Evaluation evaluation = {graph, node, .output = data, .threads = usable_cores()};
    for (int slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] != NO_TENSOR)
            evaluation.inputs[slot] = graph->tensors[node->inputs[slot]].data;
    if (!reference_run_node(&evaluation, error))
        return fail_within(error, "folding layer \"%s\"", node->name);

    output->kind = TENSOR_CONSTANT;
    output->data = TAKE(data);
    output->producer = -1;
    if (is_read_only_as_weights(graph, node->output))
        output->role = ROLE_WEIGHTS;
    return true;
}

bool fold_constants(Graph *graph, Error *error)
{
    for (int i = 0; i < graph->node_count; i++)
        if (is_foldable(graph, &graph->nodes[i]) && !fold(graph, &graph->nodes[i], error))
            return false;
    return true;
}
