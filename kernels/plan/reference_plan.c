/* Device `cpu`: the C reference, on one thread. It computes in NHWC, so an NCHW job's conversions
 * are part of each timed run. */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "kernels/plan/backend.h"
#include "kernels/program/buffers.h"

typedef struct {
    Plan base;
    Buffers sharing;
    void **buffers;
    void **edges; /* by tensor: the NCHW form of an input or output */
} ReferencePlan;

static void *data_of(const ReferencePlan *plan, int tensor)
{
    int buffer = plan->sharing.of_home[plan->base.program.stored[tensor].home];
    return buffer == NO_BUFFER ? plan->base.graph->tensors[tensor].data : plan->buffers[buffer];
}

static void done(Plan *base)
{
    ReferencePlan *plan = (ReferencePlan *)base;
    for (int i = 0; i < plan->sharing.count; i++)
        free(plan->buffers[i]);
    for (int i = 0; i < base->graph->tensor_count; i++)
        free(plan->edges[i]);
    free(plan->buffers);
    free(plan->edges);
    buffers_done(&plan->sharing);
}

static uint64_t bytes(const Plan *base)
{
    const ReferencePlan *plan = (const ReferencePlan *)base;
    uint64_t total = buffers_bytes(&plan->sharing);
    for (int i = 0; i < base->graph->tensor_count; i++) {
        const Tensor *tensor = &base->graph->tensors[i];
        total += tensor_bytes(tensor) * ((tensor->data != NULL) + (plan->edges[i] != NULL));
    }
    return total;
}

static PlanMemory memory(const Plan *base)
{
    uint64_t weights = 0;
    for (int i = 0; i < base->graph->tensor_count; i++) {
        const Tensor *tensor = &base->graph->tensors[i];
        weights += tensor->kind == TENSOR_CONSTANT && tensor->data ? tensor_bytes(tensor) : 0;
    }
    return (PlanMemory){weights, bytes(base) - weights};
}

static bool run_step(Plan *base, int step, Error *error)
{
    const ReferencePlan *plan = (ReferencePlan *)base;
    const Node *node = &base->graph->nodes[step];
    Evaluation evaluation = {base->graph, node, .output = data_of(plan, node->output),
                             .threads = 1};
    for (int slot = 0; slot < node->input_count; slot++)
        if (node->inputs[slot] != NO_TENSOR)
            evaluation.inputs[slot] = data_of(plan, node->inputs[slot]);
    return reference_run_node(&evaluation, error);
}

static bool run_once(ReferencePlan *plan, Error *error)
{
    const Graph *graph = plan->base.graph;
    for (int i = 0; i < graph->input_count; i++) {
        int input = graph->inputs[i];
        if (plan->edges[input])
            tensor_from_layout(&graph->tensors[input], graph->layout, plan->edges[input],
                               data_of(plan, input));
    }
    for (int i = 0; i < graph->node_count; i++)
        if (!run_step(&plan->base, i, error))
            return false;
    for (int i = 0; i < graph->output_count; i++) {
        int output = graph->outputs[i];
        if (plan->edges[output])
            tensor_to_layout(&graph->tensors[output], graph->layout, data_of(plan, output),
                             plan->edges[output]);
    }
    return true;
}

static bool run(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    (void)transfers;
    double start_ms = monotonic_ms();
    for (int i = 0; i < repeats; i++)
        if (!run_once((ReferencePlan *)base, error))
            return false;
    *ret = (RunTime){monotonic_ms() - start_ms, NAN};
    return true;
}

static bool run_steps(Plan *base, int first, int end, double *ret_ms, Error *error)
{
    double start_ms = monotonic_ms();
    for (int i = first; i < end; i++)
        if (!run_step(base, i, error))
            return false;
    *ret_ms = monotonic_ms() - start_ms;
    return true;
}

static bool poison(Plan *base, uint8_t byte, Error *error)
{
    (void)error;
    ReferencePlan *plan = (ReferencePlan *)base;
    for (int i = 0; i < plan->sharing.count; i++)
        memset(plan->buffers[i], byte, plan->sharing.bytes[i]);
    return true;
}

static bool read_tensor(Plan *base, int tensor, void *ret_data, Error *error)
{
    (void)error;
    memcpy(ret_data, data_of((ReferencePlan *)base, tensor),
           tensor_bytes(&base->graph->tensors[tensor]));
    return true;
}

static const Backend BACKEND = {
    .done = done,
    .bytes = bytes,
    .memory = memory,
    .run = run,
    .run_steps = run_steps,
    .poison = poison,
    .run_step = run_step,
    .read = read_tensor,
    .converts_edges = true,
};

static bool allocate(ReferencePlan *plan, Error *error)
{
    const Graph *graph = plan->base.graph;
    for (int i = 0; i < plan->sharing.count; i++) {
        plan->buffers[i] = checked_alloc(plan->sharing.bytes[i], error);
        if (!plan->buffers[i])
            return false;
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        bool is_edge = tensor->kind == TENSOR_INPUT || graph_is_output(graph, i);
        if (!is_edge || !plan_edge_kernel(&plan->base, i))
            continue;
        plan->edges[i] = checked_alloc(tensor_bytes(tensor), error);
        if (!plan->edges[i])
            return false;
        tensor_to_layout(tensor, graph->layout, data_of(plan, i), plan->edges[i]);
    }
    return true;
}

bool reference_plan_create(Graph *graph, Plan **ret, Error *error)
{
    ReferencePlan *plan = plan_new(&BACKEND, sizeof *plan, graph, program_node_by_node(graph));
    CLEANUP(plan_free) Plan *base = &plan->base;
    plan->sharing = buffers_of(&base->program, NULL);
    plan->buffers = must_calloc(plan->sharing.count, sizeof(void *));
    plan->edges = must_calloc(graph->tensor_count, sizeof(void *));
    if (!allocate(plan, error))
        return false;
    for (int i = 0; i < graph->node_count; i++)
        base->steps[i] = (StepReport){"reference", "reference", .launches = -1, .carrier = i};
    *ret = TAKE(base);
    return true;
}
