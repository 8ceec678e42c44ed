/* Launches, waits and events. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/mock/mock.h"

/* The event of a launch, while the caller holds it. */
typedef struct {
    cl_event event;
    int64_t launch;   /* counted from 1 */
    int64_t profiled; /* likewise, among those on a profiling queue; 0 on another */
    int references;
} HeldEvent;

static HeldEvent *held;
static size_t held_count;
static int64_t launched, profiled, waited_for;
static cl_event gate; /* what deferred launches are waiting behind */

static HeldEvent *find_held(cl_event event)
{
    for (size_t i = 0; i < held_count; i++)
        if (held[i].event == event)
            return &held[i];
    return NULL;
}

static void raise_to(int64_t *record, int64_t value)
{
    *record = value > *record ? value : *record;
}

static bool is_profiling(cl_command_queue queue)
{
    cl_command_queue_properties properties = 0;
    pocl.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    return properties & CL_QUEUE_PROFILING_ENABLE;
}

static void count_launch(cl_command_queue queue, const cl_event *event)
{
    counters()->launches++;
    raise_to(&counters()->deepest_queue, ++launched - waited_for);
    if (!event)
        return;
    HeldEvent *grown = realloc(held, (held_count + 1) * sizeof *held);
    if (!grown)
        abort();
    held = grown;
    held[held_count++] = (HeldEvent){*event, launched, is_profiling(queue) ? ++profiled : 0, 1};
    counters()->live_events = (int64_t)held_count;
    raise_to(&counters()->most_live_events, (int64_t)held_count);
}

static void close_gate(cl_command_queue queue)
{
    cl_context context;
    pocl.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    gate = pocl.clCreateUserEvent(context, NULL);
    pocl.clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
}

static void begin_wait(int64_t last_launch)
{
    if (last_launch > waited_for && setting_integer("launch_us") > 0)
        usleep((useconds_t)((last_launch - waited_for) * setting_integer("launch_us")));
    raise_to(&waited_for, last_launch);
    if (!gate)
        return;
    pocl.clSetUserEventStatus(gate, CL_COMPLETE);
    pocl.clReleaseEvent(gate);
    gate = NULL;
}

static cl_int check_sizes(cl_uint rank, const size_t *global, const size_t *local)
{
    size_t group = 1;
    int64_t items = 1, most_items = setting_integer("max_launch_items");
    for (cl_uint axis = 0; axis < rank; axis++) {
        if (local && (local[axis] == 0 || global[axis] % local[axis]))
            return CL_INVALID_WORK_GROUP_SIZE;
        group *= local ? local[axis] : 1;
        items *= (int64_t)global[axis];
    }
    bool too_long = most_items > 0 && items > most_items;
    return group > work_group_limit() || too_long ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

/* The first four bytes, or the first texel, become a finite value that is large in every type. */
static void corrupt_output(cl_command_queue queue, cl_kernel kernel)
{
    const uint32_t words[4] = {0x5b5b5b5b, 0x5b5b5b5b, 0x5b5b5b5b, 0x5b5b5b5b};
    cl_mem output = kernel_output(kernel);
    cl_mem_object_type type;
    if (!output || pocl.clGetMemObjectInfo(output, CL_MEM_TYPE, sizeof type, &type, NULL))
        return;
    if (type == CL_MEM_OBJECT_BUFFER)
        pocl.clEnqueueFillBuffer(queue, output, words, 1, 0, 4, 0, NULL, NULL);
    else
        pocl.clEnqueueFillImage(queue, output, words, (size_t[]){0, 0, 0}, (size_t[]){1, 1, 1}, 0,
                                NULL, NULL);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint wait_count,
                     const cl_event *waits, cl_event *ret_event)
{
    Fault fault = {CL_SUCCESS};
    if (setting("faults"))
        fault = fault_for("clEnqueueNDRangeKernel", kernel_label(kernel));
    cl_int status = fault.error ? fault.error : check_sizes(rank, global, local);
    if (status)
        return status;
    if (!gate && json_is_true(setting("defer")))
        close_gate(queue);
    status = fault.skip ? pocl.clEnqueueMarkerWithWaitList(queue, wait_count, waits, ret_event)
                        : pocl.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local,
                                                      wait_count, waits, ret_event);
    if (status)
        return status;
    if (fault.corrupt)
        corrupt_output(queue, kernel);
    if (fault.overrun)
        overrun_buffer(queue, kernel_output(kernel));
    count_launch(queue, ret_event);
    if (is_profiling(queue) && setting_integer("profiling_us") > 0) {
        pocl.clFinish(queue);
        usleep((useconds_t)setting_integer("profiling_us"));
    }
    return CL_SUCCESS;
}

static cl_int finish(cl_command_queue queue)
{
    begin_wait(launched);
    cl_int status = pocl.clFinish(queue);
    return status ? status : fault_for("clFinish", NULL).error;
}

static cl_int wait_for_events(cl_uint count, const cl_event *events)
{
    int64_t last_launch = 0;
    for (cl_uint i = 0; i < count; i++)
        raise_to(&last_launch, find_held(events[i]) ? find_held(events[i])->launch : launched);
    begin_wait(last_launch);
    cl_int status = pocl.clWaitForEvents(count, events);
    return status ? status : fault_for("clWaitForEvents", NULL).error;
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                          size_t size, void *ret, cl_uint wait_count, const cl_event *waits,
                          cl_event *ret_event)
{
    if (blocking)
        begin_wait(launched);
    return pocl.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, ret, wait_count, waits,
                                    ret_event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, const void *bytes, cl_uint wait_count,
                           const cl_event *waits, cl_event *ret_event)
{
    if (blocking)
        begin_wait(launched);
    return pocl.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, bytes, wait_count,
                                     waits, ret_event);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                        size_t offset, size_t size, cl_uint wait_count, const cl_event *waits,
                        cl_event *ret_event, cl_int *ret_error)
{
    if (blocking)
        begin_wait(launched);
    return pocl.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset, size, wait_count, waits,
                                   ret_event, ret_error);
}

static cl_int retain_event(cl_event event)
{
    if (find_held(event))
        find_held(event)->references++;
    return pocl.clRetainEvent(event);
}

static cl_int release_event(cl_event event)
{
    HeldEvent *entry = find_held(event);
    if (entry && --entry->references == 0) {
        *entry = held[--held_count];
        counters()->live_events = (int64_t)held_count;
    }
    return pocl.clReleaseEvent(event);
}

/* A launch that the GPU's watchdog ended says so only in its event. */
static cl_int get_event_info(cl_event event, cl_event_info query, size_t capacity, void *ret,
                             size_t *ret_size)
{
    cl_int error = query == CL_EVENT_COMMAND_EXECUTION_STATUS
                       ? fault_for("clGetEventInfo", NULL).error
                       : CL_SUCCESS;
    return error ? answer(&error, sizeof error, capacity, ret, ret_size)
                 : pocl.clGetEventInfo(event, query, capacity, ret, ret_size);
}

static cl_int get_event_time(cl_event event, cl_profiling_info query, size_t capacity, void *ret,
                             size_t *ret_size)
{
    cl_ulong time;
    cl_int status = pocl.clGetEventProfilingInfo(event, query, sizeof time, &time, NULL);
    if (status)
        return status;
    cl_ulong start = 0;
    pocl.clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    cl_ulong tick = (cl_ulong)setting_integer("tick_ns");
    time -= tick ? time % tick : 0;

    int64_t period = setting_integer("bad_event_period");
    if (period == 0 || (find_held(event) && find_held(event)->profiled % period == 0)) {
        if (setting_is("event_times", "missing"))
            return CL_PROFILING_INFO_NOT_AVAILABLE;
        if (setting_is("event_times", "zero"))
            time = 0;
        else if (setting_is("event_times", "constant"))
            time = query == CL_PROFILING_COMMAND_END ? 3 : 2;
        else if (setting_is("event_times", "tiny") && query == CL_PROFILING_COMMAND_END)
            time = start + 500;
        else if (setting_is("event_times", "slow"))
            time /= 3;
        else if (setting_is("event_times", "fast"))
            time *= 3;
        else if (setting_is("event_times", "reversed"))
            time = (UINT64_C(1) << 62) - time;
        else if (setting_is("event_times", "too_long") && query == CL_PROFILING_COMMAND_END)
            time += UINT64_C(3600000000000);
    }
    return answer(&time, sizeof time, capacity, ret, ret_size);
}

void override_queue_calls(cl_icd_dispatch *table)
{
    table->clEnqueueNDRangeKernel = launch;
    table->clFinish = finish;
    table->clWaitForEvents = wait_for_events;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueMapBuffer = map_buffer;
    table->clRetainEvent = retain_event;
    table->clReleaseEvent = release_event;
    table->clGetEventInfo = get_event_info;
    table->clGetEventProfilingInfo = get_event_time;
}
