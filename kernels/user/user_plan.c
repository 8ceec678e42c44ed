#include "kernels/user/user_plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "kernels/plan/backend.h"
#include "kernels/runtime/bound.h"
#include "kernels/user/guarded_buffer.h"
#include "kernels/user/program.h"

typedef struct {
    Plan base;
    Device *device;
    int argument_count;
    int tensors[MAX_KERNEL_ARGUMENTS];
    void *stored[MAX_KERNEL_ARGUMENTS]; /* the host's copies, in the job's layout */
    GuardedBuffer buffers[MAX_KERNEL_ARGUMENTS];
    UserProgram *programs;
    size_t program_count;

    cl_kernel kernel;
    KernelCandidate launch; /* without its options */
    double shortest_ms;
} UserPlan;

static const Tensor *argument(const UserPlan *plan, int index)
{
    return &plan->base.graph->tensors[plan->tensors[index]];
}

static void done(Plan *base)
{
    UserPlan *plan = (UserPlan *)base;
    for (size_t i = 0; i < plan->program_count; i++)
        user_program_done(plan->device, &plan->programs[i]);
    free(plan->programs);
    for (int i = 0; i < plan->argument_count; i++) {
        guarded_buffer_done(&plan->buffers[i]);
        free(plan->stored[i]);
    }
}

/* Counts each argument three times: the graph's data, its copy in the job's layout, and the guarded
 * buffer on the device. */
static uint64_t bytes(const Plan *base)
{
    const UserPlan *plan = (const UserPlan *)base;
    uint64_t total = 0;
    for (int i = 0; i < plan->argument_count; i++) {
        uint64_t own = tensor_bytes(argument(plan, i));
        total += 2 * own + guarded_buffer_size(own);
    }
    return total;
}

/* The guards are not counted, since the kernel itself does not need them. */
static PlanMemory memory(const Plan *base)
{
    const UserPlan *plan = (const UserPlan *)base;
    PlanMemory held = {0};
    for (int i = 0; i < plan->argument_count; i++)
        *(argument(plan, i)->kind == TENSOR_CONSTANT ? &held.weights : &held.activations) +=
            plan->buffers[i].bytes;
    return held;
}

static bool upload_inputs(UserPlan *plan, Error *error)
{
    for (int i = 0; i < plan->argument_count; i++)
        if (argument(plan, i)->kind == TENSOR_INPUT &&
            !buffer_write(plan->device, plan->buffers[i].inner, plan->stored[i],
                          plan->buffers[i].bytes, error))
            return false;
    return true;
}

static bool download_output(UserPlan *plan, Error *error)
{
    int last = plan->argument_count - 1;
    return buffer_read(plan->device, plan->buffers[last].inner, plan->stored[last],
                       plan->buffers[last].bytes, error);
}

static bool enqueue(const UserPlan *plan, cl_event *ret_event, Error *error)
{
    Device *device = plan->device;
    const KernelCandidate *launch = &plan->launch;
    cl_int status = device->cl.EnqueueNDRangeKernel(
        device->queue, plan->kernel, (cl_uint)launch->dimensions, NULL, launch->global,
        launch->local[0] ? launch->local : NULL, 0, NULL, ret_event);
    if (device_check(device, status, "clEnqueueNDRangeKernel", error)) {
        device_count_launch(device, false);
        return true;
    }
    if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE)
        error_prefix(error, "local must divide global, and be within the limits of the device and "
                            "the kernel");
    return false;
}

/* Waits and records events exactly as the built-in plans do, so that the times are comparable. */
static bool time_runs(UserPlan *plan, int repeats, bool transfers, bool with_events, RunTime *ret,
                      Error *error)
{
    Device *device = plan->device;
    Span span = {0};
    bool ran = true;
    double start_ms = monotonic_ms();
    for (int i = 0; i < repeats && ran; i++) {
        cl_event *event = i == 0 ? &span.first : i == repeats - 1 ? &span.last : NULL;
        ran = (!transfers || upload_inputs(plan, error)) &&
              enqueue(plan, with_events ? event : NULL, error) &&
              (!transfers || download_output(plan, error));
    }
    return timed_run_finish(device, start_ms, &span, &ret->wall_ms, &ret->device_ms, error) && ran;
}

static bool run(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    bool with_events = run_takes_events(plan->device, plan->shortest_ms * repeats);
    if (!time_runs(plan, repeats, transfers, with_events, ret, error))
        return false;
    plan->shortest_ms = fmin(plan->shortest_ms, ret->wall_ms / repeats);
    return true;
}

static bool run_by_events(Plan *base, int repeats, bool transfers, RunTime *ret, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    device_record_times(plan->device);
    return time_runs(plan, repeats, transfers, true, ret, error);
}

static bool profile(Plan *base, StepTime *ret_steps, RunTime *ret_run, Error *error)
{
    if (!((UserPlan *)base)->device->has_event_clock)
        return true;
    if (!run_by_events(base, 1, false, ret_run, error))
        return false;
    ret_steps[0] = (StepTime){0, ret_run->device_ms};
    return true;
}

static bool poison(Plan *base, uint8_t byte, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    const GuardedBuffer *output = &plan->buffers[plan->argument_count - 1];
    return buffer_set(plan->device, output->inner, output->bytes, byte, error);
}

static bool run_step(Plan *base, int step, Error *error)
{
    (void)step;
    RunTime time;
    return run(base, 1, false, &time, error);
}

static bool read_tensor(Plan *base, int tensor, void *ret_data, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    const Tensor *output = &base->graph->tensors[tensor];
    if (!download_output(plan, error))
        return false;
    tensor_from_layout(output, tensor_layout(base->graph, output),
                       plan->stored[plan->argument_count - 1], ret_data);
    return true;
}

static const Backend BACKEND = {
    .done = done,
    .bytes = bytes,
    .memory = memory,
    .run = run,
    .run_by_events = run_by_events,
    .profile = profile,
    .poison = poison,
    .run_step = run_step,
    .read = read_tensor,
};

static bool store_argument(UserPlan *plan, int index, Error *error)
{
    const Tensor *tensor = argument(plan, index);
    void *stored = plan->stored[index] = checked_alloc(tensor_bytes(tensor), error);
    if (!stored)
        return false;
    bool is_given = tensor->kind != TENSOR_COMPUTED;
    if (is_given)
        tensor_to_layout(tensor, tensor_layout(plan->base.graph, tensor), tensor->data, stored);
    return guarded_buffer_create(plan->device, tensor_bytes(tensor), is_given ? stored : NULL,
                                 (uint32_t)index + 1, &plan->buffers[index], error);
}

bool user_plan_create(Device *device, Graph *graph, Summation summation, uint64_t other_bytes,
                      Plan **ret, Error *error)
{
    UserPlan *plan = plan_new(&BACKEND, sizeof *plan, graph, program_node_by_node(graph));
    CLEANUP(plan_free) Plan *base = &plan->base;
    plan->device = device;
    plan->argument_count = user_kernel_arguments(graph, plan->tensors);
    base->steps[0] = (StepReport){.variant = "user", .launches = 1, .summation = summation};
    if (!device->cl.CreateSubBuffer || !device->cl.GetKernelInfo)
        return fail(error, ERROR_UNSUPPORTED,
                    "a user's kernel needs clCreateSubBuffer and clGetKernelInfo, which this "
                    "driver lacks");
    uint64_t needed = other_bytes + bytes(base);
    if (needed > device->memory_budget)
        return fail(error, ERROR_TOO_LARGE,
                    "the job is too large: with both kernels' buffers it needs %" PRIu64
                    " bytes, and the memory budget is %" PRIu64,
                    needed, device->memory_budget);
    for (int i = 0; i < plan->argument_count; i++)
        if (!store_argument(plan, i, error))
            return false;
    *ret = TAKE(base);
    return true;
}

static const UserProgram *find_or_build(UserPlan *plan, const UserKernel *kernel,
                                        const char *options)
{
    for (size_t i = 0; i < plan->program_count; i++)
        if (strcmp(plan->programs[i].options, options) == 0)
            return &plan->programs[i];
    CLEANUP(buffer_done) Buffer names = {0};
    for (int i = 0; i < plan->argument_count; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", user_kernel_argument_name(argument(plan, i)));
    UserProgram *program = APPEND(plan->programs, plan->program_count);
    *program = user_program_build(plan->device, kernel, options, plan->argument_count, names.bytes);
    return program;
}

bool user_plan_select(Plan *base, const UserKernel *kernel, int candidate, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    const KernelCandidate *launch = &kernel->candidates[candidate];
    const UserProgram *program = find_or_build(plan, kernel, launch->options);
    if (program->failure)
        return fail(error, ERROR_INVALID, "%s", program->failure);
    for (int i = 0; i < plan->argument_count; i++) {
        cl_int status = plan->device->cl.SetKernelArg(program->kernel, (cl_uint)i, sizeof(cl_mem),
                                                      &plan->buffers[i].inner);
        if (!device_check(plan->device, status, "clSetKernelArg", error))
            return fail_within(error, "argument %d, for %s, must be a global pointer", i + 1,
                               user_kernel_argument_name(argument(plan, i)));
    }
    plan->kernel = program->kernel;
    plan->launch = *launch;
    plan->launch.options = NULL;
    plan->shortest_ms = INFINITY;

    StepReport *report = base->steps;
    snprintf(report->kernel, sizeof report->kernel, "%s", program->name);
    for (int i = 0; i < MAX_LAUNCH_DIMENSIONS; i++)
        report->work_group[i] = launch->local[0] ? (int)MAX(launch->local[i], 1) : 0;
    return true;
}

bool user_plan_reset(Plan *base, Error *error)
{
    UserPlan *plan = (UserPlan *)base;
    for (int i = 0; i < plan->argument_count; i++)
        if (!guarded_buffer_reset(&plan->buffers[i], error))
            return false;
    return true;
}

bool user_plan_check_writes(Plan *base, Error *error)
{
    const UserPlan *plan = (UserPlan *)base;
    for (int i = plan->argument_count - 1; i >= 0; i--)
        if (!guarded_buffer_check(&plan->buffers[i], user_kernel_argument_name(argument(plan, i)),
                                  error))
            return false;
    return true;
}
