#include <string.h>

#include "base/parallel.h"
#include "base/system.h"
#include "kernels/runtime/binary_cache.h"
#include "kernels/runtime/images.h"

/* Wall-timed GPU runs shorter than this record no events, which would add several microseconds.
 * Longer runs need events to detect that the driver aborted them. */
#define SHORT_RUN_MS 0.1

bool device_check(Device *device, cl_int status, const char *call, Error *error)
{
    if (status == CL_SUCCESS)
        return true;
    device->lost |= status == CL_INVALID_COMMAND_QUEUE || status == CL_INVALID_CONTEXT ||
                    status == CL_DEVICE_NOT_AVAILABLE;
    bool memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    return fail(error, memory ? ERROR_NO_MEMORY : ERROR_DEVICE, "%s failed with %s (%d)", call,
                opencl_status_name(status), status);
}

bool device_finish(Device *device, Error *error)
{
    cl_int status = device->cl.Finish(device->queue);
    device->lost |= status != CL_SUCCESS;
    device->unflushed = 0;
    device->queue = device->plain_queue;
    return device_check(device, status, "clFinish", error);
}

/* Mali's driver holds launches back until a flush. Each piece of a split launch is flushed too, or
 * the driver would batch the pieces into one long job again. */
void device_count_launch(Device *device, bool is_piece)
{
    int interval = device->traits.flush_interval;
    if (interval && (device->unflushed++ % interval == 0 || is_piece))
        device->cl.Flush(device->queue);
}

bool run_takes_events(const Device *device, double expected_ms)
{
    return expected_ms >= SHORT_RUN_MS || device->traits.architecture == ARCHITECTURE_CPU;
}

void device_record_times(Device *device)
{
    if (!device->profiling_queue)
        return;
    /* Drain the current queue first: commands are not ordered across queues, and even a blocking
     * write may return before it is done. */
    device->lost |= device->cl.Finish(device->queue) != CL_SUCCESS;
    device->queue = device->profiling_queue;
}

/* A record with no "clock" member is from a release that did not test the event clock. It is
 * ignored unless this device's clock has passed and the record's time is plausible. */
json_t *device_recall(const Device *device, const char *key)
{
    json_t *record = json_object_get(device->tuning, key);
    double ms = json_get_number(record, "ms", 0);
    bool is_doubtful = !device->has_event_clock || (ms > 0 && ms < SHORTEST_LAUNCH_MS);
    return is_doubtful && !json_object_get(record, "clock") ? NULL : record;
}

void device_remember(Device *device, const char *key, json_t *record)
{
    json_object_set_new(record, "clock", json_string(device_clock(device)));
    json_object_set_new(device->tuning, key, record);
    if (device->on_tuning)
        device->on_tuning(device->tuning_context, key, record);
}

static bool create_queues(Device *device, Error *error)
{
    cl_int status;
    /* On the T6xx, clFinish can hang on a profiling queue. */
    if (strncmp(json_get_string(device->description, "gpu_model"), "T6", 2) != 0)
        device->profiling_queue = device->cl.CreateCommandQueue(device->context, device->id,
                                                                CL_QUEUE_PROFILING_ENABLE, &status);
    device->plain_queue = device->cl.CreateCommandQueue(device->context, device->id, 0, &status);
    device->queue = device->plain_queue;
    return device_check(device, status, "clCreateCommandQueue", error);
}

/* The default memory budget. With unified memory it is capped by what the host can spare, since
 * newer Mali drivers report all of RAM. */
static uint64_t automatic_budget(const Traits *traits)
{
    return traits->unified_memory ? MIN(traits->global_bytes, usable_memory_bytes())
                                  : traits->global_bytes / 10 * 9;
}

/* Finds the device by its fingerprint. Failing that, returns the one with the requested id, so that
 * the caller can report what changed. */
static FoundDevice *pick_device(FoundDevice *found, size_t count, const DeviceOptions *options)
{
    FoundDevice *by_id = NULL;
    int twins = 0;
    for (FoundDevice *each = found; each < found + count; each++) {
        if (strcmp(json_get_string(each->description, "fingerprint"), options->fingerprint ?: "") ==
            0) {
            if (twins++ == options->twin)
                return each;
        } else if (strcmp(json_get_string(each->description, "id"), options->id) == 0) {
            by_id = each;
        }
    }
    return by_id;
}

static bool take_device(Device *device, const DeviceOptions *options, cl_platform_id *ret_platform,
                        Error *error)
{
    FoundDevice *found;
    size_t count = opencl_find_devices(options->libraries, NULL, &found);
    FoundDevice *picked = pick_device(found, count, options);
    if (picked) {
        device->cl = picked->cl;
        device->id = picked->id;
        device->description = TAKE(picked->description);
        json_object_set_new(device->description, "id", json_string(options->id));
        *ret_platform = picked->platform;
    }
    found_devices_free(found, count);
    return device->description ||
           fail(error, ERROR_NOT_FOUND, "OpenCL does not offer device %s", options->id);
}

bool device_open(const DeviceOptions *options, Device **ret, Error *error)
{
    CLEANUP(device_free) Device *device = must_calloc(1, sizeof *device);
    cl_platform_id platform = NULL;
    if (!take_device(device, options, &platform, error))
        return false;
    device->traits = traits_from(device->description);
    /* PoCL builds under one lock, and Oclgrind cannot build on two threads at all. */
    device->build_threads =
        device->traits.architecture == ARCHITECTURE_CPU ? 1 : MIN(usable_cores(), 16);
    device->memory_budget =
        options->memory_budget ? options->memory_budget : automatic_budget(&device->traits);
    device->program_cache = options->program_cache ? must_strdup(options->program_cache) : NULL;
    device->program_cache_bytes = options->program_cache_bytes;
    device->kept_programs = options->kept_programs;
    device->tuning = options->tuning ? json_incref(options->tuning) : json_object();
    device->on_tuning = options->on_tuning;
    device->on_compile = options->on_compile;
    device->tuning_context = options->context;
    binary_cache_recover(device);

    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    cl_int status;
    device->context = device->cl.CreateContext(properties, 1, &device->id, NULL, NULL, &status);
    if (!device_check(device, status, "clCreateContext", error) || !create_queues(device, error))
        return false;
    images_find_formats(device);
    *ret = TAKE(device);
    return true;
}

void device_free(Device *device)
{
    if (!device)
        return;
    if (device->ballast)
        device->cl.ReleaseKernel(device->ballast);
    programs_release(device);
    if (device->profiling_queue)
        device->cl.ReleaseCommandQueue(device->profiling_queue);
    if (device->plain_queue)
        device->cl.ReleaseCommandQueue(device->plain_queue);
    if (device->context)
        device->cl.ReleaseContext(device->context);
    json_decref(device->description);
    json_decref(device->tuning);
    free(device->program_cache);
    free(device->clock_problem);
    free(device);
}

json_t *device_description(const Device *device)
{
    return device->description;
}

void device_stop_storing(Device *device)
{
    device->on_tuning = NULL;
    device->on_compile = NULL;
    free(TAKE(device->program_cache));
}

bool device_is_lost(const Device *device)
{
    return device->lost;
}
