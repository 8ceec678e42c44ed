#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "kernels/plan/backend.h"
#include "kernels/plan/placement.h"

void *plan_new(const Backend *backend, size_t size, Graph *graph)
{
    Plan *plan = must_calloc(1, size);
    *plan = (Plan){backend, graph, json_array(), json_array(),
                   must_calloc(graph->node_count, sizeof(int))};
    for (int i = 0; i < graph->node_count; i++)
        plan->carriers[i] = i;
    return plan;
}

bool plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                 SetupTimes *ret_times, Error *error)
{
    *ret_times = (SetupTimes){0};
    if (!plan_check_fit(device, graph, error)) {
        graph_free(graph);
        return false;
    }
    return device ? opencl_plan_create(device, graph, options, ret, ret_times, error)
                  : reference_plan_create(graph, ret, error);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    plan->backend->done(plan);
    graph_free(plan->graph);
    json_decref(plan->steps);
    json_decref(plan->warnings);
    free(plan->carriers);
    free(plan);
}

const Graph *plan_graph(const Plan *plan)
{
    return plan->graph;
}

uint64_t plan_bytes(const Plan *plan)
{
    return plan->backend->bytes(plan);
}

json_t *plan_warnings(const Plan *plan)
{
    return plan->warnings;
}

bool plan_is_current(const Plan *plan)
{
    return !plan->backend->is_current || plan->backend->is_current(plan);
}

json_t *plan_describe_step(const Plan *plan, int step)
{
    return json_copy(json_array_get(plan->steps, step));
}

int plan_step_carrier(const Plan *plan, int step)
{
    return plan->carriers[step];
}

const char *plan_edge_kernel(const Plan *plan, int tensor)
{
    const Tensor *edge = &plan->graph->tensors[tensor];
    if (!plan->backend->converts_edges || is_stored_logically(plan->graph, edge))
        return NULL;
    return edge->kind == TENSOR_INPUT ? "nchw_to_nhwc" : "nhwc_to_nchw";
}

bool plan_run(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error)
{
    return plan->backend->run(plan, repeats, transfers, ret, error);
}

bool plan_profile(Plan *plan, StepTime *ret_steps, RunTime *ret_run, Error *error)
{
    *ret_run = (RunTime){.device_ms = NAN};
    if (plan->backend->profile && !plan->backend->profile(plan, ret_steps, ret_run, error))
        return false;
    if (!isnan(ret_run->device_ms))
        return true;
    double origin_ms = monotonic_ms();
    for (int i = 0; i < plan->graph->node_count; i++) {
        ret_steps[i].start_ms = monotonic_ms() - origin_ms;
        ret_steps[i].end_ms = ret_steps[i].start_ms;
        if (plan->carriers[i] != i)
            continue;
        if (!plan_run_step(plan, i, error))
            return false;
        ret_steps[i].end_ms = monotonic_ms() - origin_ms;
    }
    ret_run->wall_ms = monotonic_ms() - origin_ms;
    return true;
}

bool plan_poison(Plan *plan, uint8_t byte, Error *error)
{
    return plan->backend->poison(plan, byte, error);
}

bool plan_run_step(Plan *plan, int step, Error *error)
{
    return plan->backend->run_step(plan, step, error);
}

bool plan_read(Plan *plan, int tensor, void *ret_data, Error *error)
{
    const Tensor *wanted = &plan->graph->tensors[tensor];
    if (wanted->kind == TENSOR_COMPUTED)
        return plan->backend->read(plan, tensor, ret_data, error);
    memcpy(ret_data, wanted->data, tensor_bytes(wanted));
    return true;
}

bool expect_node(const Graph *graph, const Node *node, TensorReader *read, void *context,
                 void **ret_expected, Tolerance *ret_tolerance, Error *error)
{
    Evaluation evaluation = {graph, node, .threads = usable_cores()};
    CLEANUP(free) void *expected = checked_alloc(tensor_bytes(node_output(graph, node)), error);
    evaluation.output = expected;
    void *copies[MAX_NODE_INPUTS] = {0};
    bool evaluated = expected;
    for (int slot = 0; slot < node->input_count && evaluated; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (input && input->kind == TENSOR_COMPUTED) {
            evaluation.inputs[slot] = copies[slot] = checked_alloc(tensor_bytes(input), error);
            evaluated = copies[slot] && read(context, node->inputs[slot], copies[slot], error);
        } else if (input) {
            evaluation.inputs[slot] = input->data;
        }
    }
    evaluated = evaluated && reference_run_node(&evaluation, error);
    if (evaluated) {
        *ret_tolerance = node_tolerance(&evaluation);
        *ret_expected = TAKE(expected);
    }
    for (int slot = 0; slot < node->input_count; slot++)
        free(copies[slot]);
    return evaluated;
}

static bool read_from_plan(void *plan, int tensor, void *ret_data, Error *error)
{
    return plan_read(plan, tensor, ret_data, error);
}

bool plan_expect_step(Plan *plan, int step, void **ret_expected, Tolerance *ret_tolerance,
                      Error *error)
{
    return expect_node(plan->graph, &plan->graph->nodes[step], read_from_plan, plan, ret_expected,
                       ret_tolerance, error);
}
