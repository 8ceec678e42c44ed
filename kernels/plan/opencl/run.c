/* Runs and times a prepared plan. */
#include <math.h>

#include "base/clock.h"
#include "kernels/plan/opencl/opencl_plan.h"

static void done(Plan *base)
{
    OpenClPlan *plan = (OpenClPlan *)base;
    for (int i = 0; i < base->program.step_count; i++) {
        bound_done(&plan->steps[i]);
        bound_done(&plan->probes[i]);
    }
    for (int i = 0; i < base->graph->tensor_count; i++)
        free(plan->staged[i]);
    free(plan->steps);
    free(plan->probes);
    free(plan->staged);
    json_decref(plan->records);
    storage_done(&plan->storage);
}

static uint64_t bytes(const Plan *base)
{
    return storage_bytes(&((const OpenClPlan *)base)->storage);
}

static PlanMemory memory(const Plan *base)
{
    const Storage *storage = &((const OpenClPlan *)base)->storage;
    PlanMemory held = {0};
    for (int i = 0; i < storage->buffers.count; i++)
        held.activations += storage->shared[i].bytes;
    for (int i = 0; i < base->graph->tensor_count; i++)
        *(base->graph->tensors[i].kind == TENSOR_CONSTANT ? &held.weights : &held.activations) +=
            storage->uploaded[i].bytes;
    for (int i = 0; i < storage->constant_count; i++)
        held.weights += storage->constants[i].allocation.bytes;
    for (int slot = 0; slot < SCRATCH_SLOTS; slot++)
        for (int i = 0; i < storage->scratch_count[slot]; i++)
            held.scratch += storage->scratch[slot][i].bytes;
    return held;
}

static bool is_current(const Plan *base)
{
    const OpenClPlan *plan = (const OpenClPlan *)base;
    const char *key;
    json_t *record;
    json_object_foreach (plan->records, key, record) {
        json_t *latest = device_recall(plan->storage.device, key);
        if (latest && !json_equal(latest, record))
            return false;
    }
    return true;
}

static bool stage(OpenClPlan *plan, const int *tensors, int count, Error *error)
{
    const Graph *graph = plan->base.graph;
    for (int i = 0; i < count; i++) {
        const Tensor *tensor = &graph->tensors[tensors[i]];
        void **staged = &plan->staged[tensors[i]];
        cl_mem buffer;
        if (*staged)
            continue;
        if (!storage_tensor(&plan->storage, tensors[i], &buffer, error))
            return false;
        *staged = checked_alloc(tensor_bytes(tensor), error);
        if (!*staged)
            return false;
        if (tensor->data)
            tensor_to_layout(tensor, tensor_layout(graph, tensor), tensor->data, *staged);
    }
    return true;
}

static bool transfer(OpenClPlan *plan, bool upload, Error *error)
{
    const Graph *graph = plan->base.graph;
    for (int i = 0; i < (upload ? graph->input_count : graph->output_count); i++) {
        int tensor = upload ? graph->inputs[i] : graph->outputs[i];
        if (!(upload ? storage_upload(&plan->storage, tensor, plan->staged[tensor], error)
                     : storage_download(&plan->storage, tensor, plan->staged[tensor], error)))
            return false;
    }
    return true;
}

/* Enqueues the steps from `first` up to `end`. Events cost time, so only the first and last
 * launches record one. */
static bool enqueue_steps(OpenClPlan *plan, int first, int end, int marks, Span *span, Error *error)
{
    int last = end - 1;
    while (last >= 0 && plan->steps[last].launch_count == 0)
        last--;
    for (int i = first; i <= last; i++) {
        int own = (span->first ? 0 : MARK_FIRST) | (i == last ? MARK_LAST : 0);
        if (!bound_enqueue(&plan->steps[i], marks & own, span, error))
            return false;
    }
    return true;
}

static bool time_runs(OpenClPlan *plan, int repeats, bool transfers, int marks, RunTime *ret,
                      Error *error)
{
    Device *device = plan->storage.device;
    Span span = {0};
    bool ran = true;
    double start_ms = monotonic_ms();
    for (int i = 0; i < repeats && ran; i++)
        ran = (!transfers || transfer(plan, true, error)) &&
              enqueue_steps(plan, 0, plan->base.program.step_count,
                            i == repeats - 1 ? marks : marks & MARK_FIRST, &span, error) &&
              (!transfers || transfer(plan, false, error));
    return timed_run_finish(device, start_ms, &span, &ret->wall_ms, &ret->device_ms, error) && ran;
}

static bool stage_edges(OpenClPlan *plan, Error *error)
{
    const Graph *graph = plan->base.graph;
    return stage(plan, graph->inputs, graph->input_count, error) &&
           stage(plan, graph->outputs, graph->output_count, error);
}

static bool run(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    OpenClPlan *plan = (OpenClPlan *)base;
    bool is_short = !run_takes_events(plan->storage.device, plan->shortest_ms * repeats);
    if ((transfers && !stage_edges(plan, error)) ||
        !time_runs(plan, repeats, transfers, is_short ? 0 : MARK_BOTH, ret, error))
        return false;
    plan->shortest_ms = fmin(plan->shortest_ms, ret->wall_ms / repeats);
    return true;
}

static bool run_by_events(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    OpenClPlan *plan = (OpenClPlan *)base;
    if (transfers && !stage_edges(plan, error))
        return false;
    device_record_times(plan->storage.device);
    return time_runs(plan, repeats, transfers, MARK_BOTH, ret, error);
}

static bool run_steps(Plan *base, int first, int end, double *ret_ms, Error *error)
{
    OpenClPlan *plan = (OpenClPlan *)base;
    Span span = {0};
    double start_ms = monotonic_ms(), device_ms;
    bool ran = enqueue_steps(plan, first, end, MARK_BOTH, &span, error);
    return timed_run_finish(plan->storage.device, start_ms, &span, ret_ms, &device_ms, error) &&
           ran;
}

/* Times each step by its events. `device_ms` is NAN unless all the timestamps are in order. */
static bool profile(Plan *base, StepTime *ret_steps, RunTime *ret_run, Error *error)
{
    OpenClPlan *plan = (OpenClPlan *)base;
    Device *device = plan->storage.device;
    if (!device->has_event_clock)
        return true;
    int count = base->program.step_count;
    CLEANUP(free) Span *spans = must_calloc(count, sizeof *spans);
    bool ran = true, believable = true;
    device_record_times(device);
    double start_ms = monotonic_ms();
    for (int i = 0; i < count && ran; i++)
        ran = bound_enqueue(&plan->steps[i], MARK_BOTH, &spans[i], error);
    ran &= device_finish(device, error);
    ret_run->wall_ms = monotonic_ms() - start_ms;

    SpanTime whole = {0};
    for (int i = 0; i < count; i++) {
        SpanTime time = {whole.end_ns, whole.end_ns};
        if (plan->steps[i].launch_count) {
            ran &= span_finish(device, &spans[i], &time, error);
            believable &= time.end_ns != 0 && time.end_ns >= whole.end_ns;
            whole = (SpanTime){whole.end_ns ? whole.start_ns : time.start_ns, time.end_ns};
        }
        ret_steps[i] = (StepTime){(double)(int64_t)(time.start_ns - whole.start_ns) / 1e6,
                                  (double)(int64_t)(time.end_ns - whole.start_ns) / 1e6};
    }
    ret_run->device_ms = believable ? span_ms(whole, ret_run->wall_ms) : NAN;
    return ran;
}

static bool poison(Plan *base, uint8_t byte, Error *error)
{
    return storage_poison(&((OpenClPlan *)base)->storage, byte, error);
}

static bool run_step(Plan *base, int step, Error *error)
{
    const OpenClPlan *plan = (OpenClPlan *)base;
    const BoundRecipe *bound =
        base->steps[step].carrier == step ? &plan->steps[step] : &plan->probes[step];
    double ms;
    return bound->launch_count == 0 || bound_time(bound, 1, &ms, error);
}

static bool read_tensor(Plan *base, int tensor, void *ret_data, Error *error)
{
    return storage_read(&((OpenClPlan *)base)->storage, tensor, ret_data, error);
}

static bool refresh_input(Plan *base, int tensor, Error *error)
{
    return storage_refresh(&((OpenClPlan *)base)->storage, tensor, error);
}

const Backend OPENCL_BACKEND = {
    .done = done,
    .bytes = bytes,
    .memory = memory,
    .is_current = is_current,
    .run = run,
    .run_by_events = run_by_events,
    .run_steps = run_steps,
    .profile = profile,
    .poison = poison,
    .run_step = run_step,
    .read = read_tensor,
    .refresh_input = refresh_input,
};
