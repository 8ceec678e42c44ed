#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "kernels/plan/backend.h"

void *plan_new(const Backend *backend, size_t size, Graph *graph, Program program)
{
    Plan *plan = must_calloc(1, size);
    *plan = (Plan){backend, graph, program, must_calloc(program.step_count, sizeof(StepReport)),
                   json_array()};
    for (int i = 0; i < program.step_count; i++)
        plan->steps[i].carrier = i;
    return plan;
}

static void warn_if_no_images(Plan *plan, const Device *device)
{
    for (const StepReport *step = plan->steps; step < plan->steps + plan->program.step_count;
         step++)
        if (step->inputs == STORAGE_IMAGE || step->weights == STORAGE_IMAGE ||
            step->output == STORAGE_IMAGE)
            return;
    bool offered = device && json_is_object(json_object_get(device_description(device), "images"));
    warning_add(plan->warnings, "storage_fallback", "Every tensor is in a buffer, because %s.",
                offered ? "none suits an image: that takes a float or 8-bit type, a multiple of 4 "
                          "channels, and a size within the device's limits"
                        : "this device has no images");
}

bool plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                 SetupTimes *ret_times, Error *error)
{
    *ret_times = (SetupTimes){0};
    if (!plan_check_fit(device, graph, error)) {
        graph_free(graph);
        return false;
    }
    bool made = device ? opencl_plan_create(device, graph, options, ret, ret_times, error)
                       : reference_plan_create(graph, ret, error);
    if (made && options->storage == STORAGE_IMAGE)
        warn_if_no_images(*ret, device);
    return made;
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    plan->backend->done(plan);
    graph_free(plan->graph);
    program_done(&plan->program);
    json_decref(plan->warnings);
    free(plan->steps);
    free(plan);
}

const Graph *plan_graph(const Plan *plan)
{
    return plan->graph;
}

const Program *plan_program(const Plan *plan)
{
    return &plan->program;
}

uint64_t plan_bytes(const Plan *plan)
{
    return plan->backend->bytes(plan);
}

PlanMemory plan_memory(const Plan *plan)
{
    return plan->backend->memory(plan);
}

json_t *plan_warnings(const Plan *plan)
{
    return plan->warnings;
}

bool plan_is_current(const Plan *plan)
{
    return !plan->backend->is_current || plan->backend->is_current(plan);
}

const StepReport *plan_step(const Plan *plan, int step)
{
    return &plan->steps[step];
}

const char *plan_edge_kernel(const Plan *plan, int tensor)
{
    const Tensor *edge = &plan->graph->tensors[tensor];
    View own = own_view(plan->graph, tensor);
    if (!plan->backend->converts_edges || view_is_dense(&own))
        return NULL;
    return edge->kind == TENSOR_INPUT ? "nchw_to_nhwc" : "nhwc_to_nchw";
}

bool plan_run(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error)
{
    return plan->backend->run(plan, repeats, transfers, ret, error);
}

bool plan_run_by_events(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error)
{
    return plan->backend->run_by_events(plan, repeats, transfers, ret, error);
}

bool plan_run_stage(Plan *plan, int stage, double *ret_ms, Error *error)
{
    StepRange steps = stage_steps(&plan->program, stage);
    return plan->backend->run_steps(plan, steps.first, steps.end, ret_ms, error);
}

bool plan_profile(Plan *plan, StepTime *ret_steps, RunTime *ret_run, Error *error)
{
    *ret_run = (RunTime){.device_ms = NAN};
    if (plan->backend->profile && !plan->backend->profile(plan, ret_steps, ret_run, error))
        return false;
    if (!isnan(ret_run->device_ms))
        return true;
    double origin_ms = monotonic_ms();
    for (int i = 0; i < plan->program.step_count; i++) {
        ret_steps[i].start_ms = monotonic_ms() - origin_ms;
        ret_steps[i].end_ms = ret_steps[i].start_ms;
        if (plan->steps[i].carrier != i || plan->steps[i].launches == 0)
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

bool plan_write_input(Plan *plan, int tensor, const void *data, Error *error)
{
    if (!plan->backend->run_step)
        return fail(error, ERROR_UNSUPPORTED, "this device cannot run samples layer by layer");
    Tensor *input = &plan->graph->tensors[tensor];
    memcpy(input->data, data, tensor_bytes(input));
    return !plan->backend->refresh_input || plan->backend->refresh_input(plan, tensor, error);
}

bool plan_read(Plan *plan, int tensor, void *ret_data, Error *error)
{
    const Tensor *wanted = &plan->graph->tensors[tensor];
    if (wanted->kind == TENSOR_COMPUTED)
        return plan->backend->read(plan, tensor, ret_data, error);
    memcpy(ret_data, wanted->data, tensor_bytes(wanted));
    return true;
}

static bool read_from_plan(void *plan, int tensor, void *ret_data, Error *error)
{
    return plan_read(plan, tensor, ret_data, error);
}

bool plan_expect_step(Plan *plan, int step, RowWindow rows, Expected *ret, Error *error)
{
    const Step *own = &plan->program.steps[step];
    Subgraph nodes = {plan->graph, own->nodes, own->node_count, plan->steps[step].summation};
    return expect_rows(&nodes, rows, read_from_plan, plan, ret, error);
}
