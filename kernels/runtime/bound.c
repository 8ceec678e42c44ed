#include "kernels/runtime/bound.h"

#include <math.h>

#include "base/clock.h"
#include "base/statistics.h"

#define MAX_REPEATS 16
#define BALLAST_GROUP 32
/* About 20 microseconds of ballast: time for the host to enqueue one launch. */
#define BALLAST_ROUNDS 10000

static bool buffer_for(Storage *storage, const Site *site, const Argument *argument, cl_mem *ret,
                       Error *error)
{
    switch (argument->kind) {
    case ARGUMENT_TENSOR:
        return storage_tensor(storage, argument->index, ret, error);
    case ARGUMENT_CONSTANT:
        return storage_constant(storage, site, argument, ret, error);
    case ARGUMENT_TABLE:
        return storage_table(storage, argument, ret, error);
    case ARGUMENT_SCRATCH:
        return storage_scratch(storage, argument->index, argument->bytes, ret, error);
    default:
        *ret = NULL;
        return true;
    }
}

static bool bind_argument(Storage *storage, const Site *site, cl_kernel kernel, int index,
                          const Argument *argument, Error *error)
{
    cl_mem buffer;
    if (!buffer_for(storage, site, argument, &buffer, error))
        return false;
    bool is_value = argument->kind == ARGUMENT_VALUE, is_local = argument->kind == ARGUMENT_LOCAL;
    size_t size = is_value || is_local ? argument->bytes : sizeof(cl_mem);
    const void *value = is_value ? argument->data : is_local ? NULL : &buffer;
    Device *device = storage->device;
    return device_check(device, device->cl.SetKernelArg(kernel, index, size, value),
                        "clSetKernelArg", error);
}

static bool bind_launch(Storage *storage, const Site *site, const Launch *launch, GroupShape shape,
                        BoundLaunch *bound, Error *error)
{
    Device *device = storage->device;
    if (!kernel_create(device, &launch->source, &bound->kernel, error))
        return false;
    /* This kernel's largest work-group, which shrinks as it uses more registers. */
    size_t limit = 0;
    cl_int status = device->cl.GetKernelWorkGroupInfo(
        bound->kernel, device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit, &limit, NULL);
    if (!device_check(device, status, "clGetKernelWorkGroupInfo", error) ||
        !geometry_of(&device->traits, launch, shape, (int)limit, &bound->geometry, error))
        return false;
    for (int i = 0; i < launch->argument_count; i++)
        if (!bind_argument(storage, site, bound->kernel, i, &launch->arguments[i], error))
            return false;
    return true;
}

bool recipe_bind(Storage *storage, const Site *site, const Recipe *recipe, GroupShape shape,
                 BoundRecipe *ret, Error *error)
{
    if (!recipe_suits_images(&storage->device->traits, recipe))
        return fail(error, ERROR_UNSUPPORTED, "the kernel cannot reach its tensors in images");
    BoundRecipe bound = {storage->device, must_calloc(recipe->launch_count, sizeof(BoundLaunch)),
                         recipe->launch_count, recipe->summation};
    for (int i = 0; i < recipe->launch_count; i++) {
        if (!bind_launch(storage, site, &recipe->launches[i], shape, &bound.launches[i], error)) {
            bound_done(&bound);
            return false;
        }
    }
    *ret = bound;
    return true;
}

bool variant_bind(Storage *storage, const Site *site, const Variant *variant, int link,
                  GroupShape shape, BoundRecipe *ret, Error *error)
{
    Recipe recipe = variant_recipe_until(variant, site, link);
    bool bound = recipe_bind(storage, site, &recipe, shape, ret, error);
    recipe_done(&recipe);
    return bound;
}

void bound_done(BoundRecipe *bound)
{
    for (int i = 0; i < bound->launch_count; i++)
        if (bound->launches[i].kernel)
            bound->device->cl.ReleaseKernel(bound->launches[i].kernel);
    free(bound->launches);
    *bound = (BoundRecipe){0};
}

static bool enqueue(Device *device, const BoundLaunch *launch, const size_t *offset,
                    const size_t *items, cl_event *ret_event, Error *error)
{
    cl_int status = device->cl.EnqueueNDRangeKernel(device->queue, launch->kernel, 3, offset, items,
                                                    launch->geometry.group, 0, NULL, ret_event);
    return device_check(device, status, "clEnqueueNDRangeKernel", error);
}

bool bound_try(const BoundRecipe *bound, Error *error)
{
    bool accepted = true;
    for (int i = 0; i < bound->launch_count && accepted; i++) {
        const BoundLaunch *launch = &bound->launches[i];
        accepted = enqueue(bound->device, launch, NULL, launch->geometry.group, NULL, error);
    }
    return device_finish(bound->device, error) && accepted;
}

int bound_enqueue_count(const BoundRecipe *bound)
{
    int count = 0;
    for (int i = 0; i < bound->launch_count; i++)
        count += geometry_piece_count(&bound->launches[i].geometry);
    return count;
}

static bool enqueue_pieces(Device *device, const BoundLaunch *launch, int marks, Span *span,
                           Error *error)
{
    const Geometry *geometry = &launch->geometry;
    int along = geometry->split_dimension;
    size_t total = geometry->items[along];
    size_t offset[3] = {0}, items[3] = {geometry->items[0], geometry->items[1], geometry->items[2]};
    for (; offset[along] < total; offset[along] += geometry->piece) {
        items[along] = MIN(geometry->piece, total - offset[along]);
        bool is_first = (marks & MARK_FIRST) && offset[along] == 0;
        bool is_last = (marks & MARK_LAST) && offset[along] + items[along] == total;
        cl_event *event = is_first ? &span->first : is_last ? &span->last : NULL;
        if (!enqueue(device, launch, offset[along] ? offset : NULL, items, event, error))
            return false;
        device_count_launch(device, geometry->piece < total);
    }
    return true;
}

bool bound_enqueue(const BoundRecipe *bound, int marks, Span *span, Error *error)
{
    for (int i = 0; i < bound->launch_count; i++) {
        int own = (i == 0 ? MARK_FIRST : 0) | (i == bound->launch_count - 1 ? MARK_LAST : 0);
        if (!enqueue_pieces(bound->device, &bound->launches[i], marks & own, span, error))
            return false;
    }
    return true;
}

/* Returns the command's status, which is negative if it failed. */
static cl_int read_event(Device *device, cl_event event, SpanTime *ret)
{
    cl_int status = CL_COMPLETE;
    device->cl.GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    bool timed =
        device->cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof(cl_ulong),
                                         &ret->start_ns, NULL) == CL_SUCCESS &&
        device->cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof(cl_ulong),
                                         &ret->end_ns, NULL) == CL_SUCCESS;
    if (!timed || ret->end_ns < ret->start_ns)
        *ret = (SpanTime){0};
    device->cl.ReleaseEvent(event);
    return status;
}

bool span_finish(Device *device, Span *span, SpanTime *ret, Error *error)
{
    SpanTime first = {0};
    cl_int status = span->first ? read_event(device, span->first, &first) : CL_COMPLETE;
    SpanTime last = first;
    if (span->last) {
        cl_int last_status = read_event(device, span->last, &last);
        status = MIN(status, last_status);
    }
    *span = (Span){0};
    bool ordered = first.end_ns != 0 && last.end_ns >= first.end_ns;
    *ret = ordered ? (SpanTime){first.start_ns, last.end_ns} : (SpanTime){0};
    device->lost |= status < 0;
    return status >= 0 || device_check(device, status, "a kernel", error);
}

double span_ms(SpanTime time, double wall_ms)
{
    double ms = (double)(time.end_ns - time.start_ns) / 1e6;
    return ms >= SHORTEST_LAUNCH_MS && ms <= wall_ms * 1.1 + 0.01 ? ms : NAN;
}

bool timed_run_finish(Device *device, double start_ms, Span *span, double *ret_wall_ms,
                      double *ret_device_ms, Error *error)
{
    bool is_profiled = device->queue == device->profiling_queue;
    bool ran = device_finish(device, error);
    *ret_wall_ms = monotonic_ms() - start_ms;

    SpanTime time;
    ran &= span_finish(device, span, &time, error);
    *ret_device_ms = is_profiled ? span_ms(time, *ret_wall_ms) : NAN;
    return ran;
}

bool ballast_enqueue(Device *device, size_t items, cl_int rounds, cl_event *ret_event, Error *error)
{
    if (!device->ballast) {
        Recipe recipe = {0};
        const Launch *launch = recipe_launch(&recipe, "peak.cl", "ballast", DTYPE_F32);
        bool created = kernel_create(device, &launch->source, &device->ballast, error);
        recipe_done(&recipe);
        if (!created)
            return false;
    }
    device->cl.SetKernelArg(device->ballast, 0, sizeof(cl_mem), &(cl_mem){NULL});
    device->cl.SetKernelArg(device->ballast, 1, sizeof rounds, &rounds);
    size_t group = MIN(items, device->traits.max_group >= BALLAST_GROUP ? BALLAST_GROUP : 1u);
    return enqueue(device, &(BoundLaunch){device->ballast, {.group = {group, 1, 1}}}, NULL,
                   (size_t[]){items, 1, 1}, ret_event, error);
}

bool bound_time(const BoundRecipe *bound, int repeats, double *ret_ms, Error *error)
{
    Span spans[MAX_REPEATS] = {{0}};
    repeats = CLAMP(repeats, 1, MAX_REPEATS);
    Device *device = bound->device;
    if (device->has_event_clock)
        device_record_times(device);
    /* A discrete GPU that idles between launches adds microseconds to each event's time. That
     * affects only kernels that finish faster than the host enqueues them, and can make them look
     * slower than slow ones. So a ballast kernel keeps the GPU busy while the runs are queued. */
    bool is_card = device->has_event_clock && !device->traits.unified_memory;
    bool ran =
        repeats == 1 || !is_card ||
        ballast_enqueue(device, 1, BALLAST_ROUNDS * repeats * bound->launch_count, NULL, error);
    double start_ms = monotonic_ms();
    for (int i = 0; i < repeats && ran; i++)
        ran = bound_enqueue(bound, MARK_BOTH, &spans[i], error);
    ran &= device_finish(device, error);
    double wall_ms = monotonic_ms() - start_ms;

    double times_ms[MAX_REPEATS];
    for (int i = 0; i < repeats; i++) {
        SpanTime time;
        ran &= span_finish(device, &spans[i], &time, error);
        double ms = span_ms(time, wall_ms);
        times_ms[i] = isnan(ms) || !device->has_event_clock ? wall_ms / repeats : ms;
    }
    *ret_ms = median_of(times_ms, repeats);
    return ran;
}
