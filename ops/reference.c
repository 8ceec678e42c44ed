#include "ops/reference.h"

#include <string.h>

bool cancellation_check(const Cancellation *cancellation, Error *error)
{
    if (cancellation && cancellation->is_cancelled &&
        cancellation->is_cancelled(cancellation->context))
        return fail(error, ERROR_CANCELLED, "the job was cancelled");
    return true;
}

bool reference_run_node(const Evaluation *evaluation, Error *error)
{
    const Node *node = evaluation->node;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(evaluation->graph, node, slot);
        if (input && !evaluation->inputs[slot])
            return fail(error, ERROR_INTERNAL, "tensor \"%s\" has no data", input->name);
    }
    return node->op->reference(evaluation, error);
}

/* `computed` holds the data of each computed tensor that is still needed. */
static const void *data_of(const Graph *graph, void *const *computed, int tensor)
{
    return computed[tensor] ? computed[tensor] : graph->tensors[tensor].data;
}

static bool run_step(const Graph *graph, int step, int threads, void **computed, Error *error)
{
    const Node *node = &graph->nodes[step];
    computed[node->output] = checked_alloc(tensor_bytes(node_output(graph, node)), error);
    if (!computed[node->output])
        return false;

    Evaluation evaluation = {graph, node, .output = computed[node->output], .threads = threads};
    for (int slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] != NO_TENSOR)
            evaluation.inputs[slot] = data_of(graph, computed, node->inputs[slot]);
    if (!reference_run_node(&evaluation, error))
        return false;

    for (int slot = 0; slot < node->input_count; slot++) {
        int input = node->inputs[slot];
        if (input != NO_TENSOR && computed[input] && graph_last_reader(graph, input) == step &&
            !graph_is_output(graph, input))
            free(TAKE(computed[input]));
    }
    return true;
}

/* Copies, since an output may be an input, a constant, or listed twice. */
static bool copy_outputs(const Graph *graph, void *const *computed, void **ret_outputs,
                         Error *error)
{
    for (int i = 0; i < graph->output_count; i++) {
        const Tensor *tensor = &graph->tensors[graph->outputs[i]];
        const void *data = data_of(graph, computed, graph->outputs[i]);
        if (!data)
            error_set(error, ERROR_INTERNAL, "", "tensor \"%s\" has no data", tensor->name);
        ret_outputs[i] = data ? checked_alloc(tensor_bytes(tensor), error) : NULL;
        if (!ret_outputs[i]) {
            while (i-- > 0)
                free(TAKE(ret_outputs[i]));
            return false;
        }
        memcpy(ret_outputs[i], data, tensor_bytes(tensor));
    }
    return true;
}

/* Either of `observer` and `ret_outputs` may be NULL. */
static bool run_graph(const Graph *graph, int threads, const Cancellation *cancellation,
                      const Observer *observer, void **ret_outputs, Error *error)
{
    CLEANUP(free) void **computed = must_calloc(graph->tensor_count + 1, sizeof *computed);
    bool ok = true;
    for (int step = 0; ok && step < graph->node_count; step++) {
        int output = graph->nodes[step].output;
        ok = cancellation_check(cancellation, error) &&
             run_step(graph, step, threads, computed, error) &&
             (!observer || observer->see(observer->context, output, computed[output], error));
    }
    ok = ok && (!ret_outputs || copy_outputs(graph, computed, ret_outputs, error));
    for (int i = 0; i < graph->tensor_count; i++)
        free(computed[i]);
    return ok;
}

bool reference_run_graph(const Graph *graph, int threads, const Cancellation *cancellation,
                         void **ret_outputs, Error *error)
{
    return run_graph(graph, threads, cancellation, NULL, ret_outputs, error);
}

bool reference_observe_graph(const Graph *graph, int threads, const Cancellation *cancellation,
                             const Observer *observer, Error *error)
{
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        if (tensor->data && (tensor->kind == TENSOR_INPUT || tensor->is_output) &&
            !observer->see(observer->context, i, tensor->data, error))
            return false;
    }
    return run_graph(graph, threads, cancellation, observer, NULL, error);
}
