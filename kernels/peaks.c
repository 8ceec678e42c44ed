/* Measures the three things that can bound a kernel: bandwidth, arithmetic and launching. */
#include <math.h>

#include "base/clock.h"
#include "kernels/runtime/bound.h"

#define CHAINS 8 /* as in peak.cl */
#define ROUNDS 256
#define BURST 64
#define FULL_ITEMS 8192 /* work-items per compute unit */
#define FEW_ITEMS 256
#define LONG_ENOUGH_MS 30

static const Field PEAK_FIELDS[] = {
    {"bandwidth_gbs", &field_double, offsetof(Peaks, bandwidth_gbs), .required = true},
    {"f32_gflops", &field_double, offsetof(Peaks, f32_gflops), .required = true},
    {"int8_gops", &field_double, offsetof(Peaks, int8_gops), .required = true},
    {"launch_ms", &field_double, offsetof(Peaks, launch_ms), .required = true},
    {"round_trip_ms", &field_double, offsetof(Peaks, round_trip_ms), .required = true},
    {"checked_excess", &field_double, offsetof(Peaks, checked_excess), .fallback = "0"},
    {NULL},
};

static bool bind(Storage *storage, Recipe *recipe, int group_size, BoundRecipe *ret, Error *error)
{
    bool bound = recipe_bind(storage, NULL, recipe, (GroupShape){group_size}, ret, error);
    recipe_done(recipe);
    return bound;
}

/* Times the recipe's kernel, and frees the recipe. */
static bool best_time(Storage *storage, Recipe *recipe, double *ret_ms, Error *error)
{
    BoundRecipe step;
    if (!bind(storage, recipe, 2 * storage->device->traits.preferred_group, &step, error))
        return false;
    bool timed = bound_time(&step, 1, ret_ms, error) &&
                 bound_time(&step, (int)CLAMP(100 / *ret_ms, 3, 16), ret_ms, error);
    bound_done(&step);
    return timed;
}

static bool measure_bandwidth(Storage *storage, Peaks *peaks, Error *error)
{
    Device *device = storage->device;
    uint64_t bytes = (device->traits.unified_memory ? 64u : 512u) << 20;
    bytes = MIN(bytes, MIN(device->traits.max_allocation, device->memory_budget / 4)) / 16 * 16;
    /* The source is filled first, because untouched pages all map to one page of zeros, which would
     * be read from cache. */
    cl_mem source;
    if (!storage_scratch(storage, 0, bytes, &source, error) ||
        !buffer_set(device, source, bytes, 0x5a, error))
        return false;
    Recipe recipe = {0};
    Launch *launch = recipe_launch(&recipe, "peak.cl", "stream", DTYPE_F32);
    launch_items(launch, (int64_t)bytes / 16, 1, 1);
    launch_arguments(launch, argument_scratch(0, bytes), argument_scratch(1, bytes),
                     argument_int((int32_t)(bytes / 16)));
    double ms;
    if (!best_time(storage, &recipe, &ms, error))
        return false;
    peaks->bandwidth_gbs = 2 * (double)bytes / ms / 1e6;
    return true;
}

static int add_peak_launch(Recipe *recipe, const Traits *device, DType dtype, int items, int rounds)
{
    int vector = device->architecture == ARCHITECTURE_CPU ? 16 : 4;
    int operations = 2 * (dtype == DTYPE_F32 ? 1 : 4) * vector * CHAINS * rounds;
    Launch *launch = recipe_launch(recipe, "peak.cl", "peak", dtype);
    launch_define(launch, "V", vector);
    launch_define(launch, "DOT", (int)device->dot);
    launch_items(launch, items, 1, 1);
    launch->work = (double)items * operations / 2;
    launch_arguments(launch, argument_scratch(0, 4 * (uint64_t)vector * items), argument_int(items),
                     argument_int(rounds), argument_int(3));
    return operations;
}

/* Measures operations per second, in billions. On a CPU it tries few work-items first, because an
 * emulated GPU such as llvmpipe would take minutes over the full count. */
static bool measure_arithmetic(Storage *storage, DType dtype, double *ret_rate, Error *error)
{
    const Traits *device = &storage->device->traits;
    int per_unit = device->architecture == ARCHITECTURE_CPU ? FEW_ITEMS : FULL_ITEMS;
    for (;; per_unit = FULL_ITEMS) {
        int items = per_unit * device->compute_units;
        Recipe recipe = {0};
        int operations = add_peak_launch(&recipe, device, dtype, items, ROUNDS);
        double ms;
        if (!best_time(storage, &recipe, &ms, error))
            return false;
        *ret_rate = (double)items * operations / ms / 1e6;
        if (per_unit == FULL_ITEMS || ms >= LONG_ENOUGH_MS)
            return true;
    }
}

static bool time_burst(const BoundRecipe *step, int launches, double *ret_ms, Error *error)
{
    *ret_ms = INFINITY;
    for (int attempt = 0; attempt < 16; attempt++) {
        double start_ms = monotonic_ms();
        for (int i = 0; i < launches; i++)
            if (!bound_enqueue(step, 0, &(Span){0}, error))
                return false;
        if (!device_finish(step->device, error))
            return false;
        *ret_ms = fmin(*ret_ms, monotonic_ms() - start_ms);
    }
    return true;
}

static bool measure_launch(Storage *storage, Peaks *peaks, Error *error)
{
    Recipe recipe = {0};
    add_peak_launch(&recipe, &storage->device->traits, DTYPE_F32, 1, 0);
    BoundRecipe step;
    if (!bind(storage, &recipe, 0, &step, error))
        return false;
    double burst_ms = 0;
    bool timed = time_burst(&step, 1, &peaks->round_trip_ms, error) &&
                 time_burst(&step, BURST + 1, &burst_ms, error);
    peaks->launch_ms = MAX(burst_ms - peaks->round_trip_ms, 0) / BURST;
    bound_done(&step);
    return timed;
}

static char *record_key(void)
{
    return must_format("peaks %s", kernel_source_hash());
}

static bool recall(const Device *device, Peaks *ret)
{
    CLEANUP(free) char *key = record_key();
    CLEANUP(json_decref) json_t *figures = json_copy(device_recall(device, key));
    json_object_del(figures, "clock");
    Error ignored;
    return fields_read(PEAK_FIELDS, figures, ret, &ignored);
}

bool device_has_peaks(const Device *device)
{
    return recall(device, &(Peaks){0});
}

void device_keep_peaks(Device *device, const Peaks *peaks)
{
    CLEANUP(free) char *key = record_key();
    device_remember(device, key, fields_write(PEAK_FIELDS, peaks));
}

static bool measure_all(Device *device, Peaks *ret, Error *error)
{
    *ret = (Peaks){0};
    CLEANUP(graph_free) Graph *nothing = graph_new(LAYOUT_NHWC);
    Storage storage = storage_for(device, nothing, &(Program){nothing});
    bool measured = measure_bandwidth(&storage, ret, error) &&
                    measure_arithmetic(&storage, DTYPE_F32, &ret->f32_gflops, error) &&
                    measure_arithmetic(&storage, DTYPE_QASYMM8_SIGNED, &ret->int8_gops, error) &&
                    measure_launch(&storage, ret, error);
    storage_done(&storage);
    return measured;
}

bool device_peaks(Device *device, Peaks *ret, Error *error)
{
    if (recall(device, ret))
        return true;
    if (!measure_all(device, ret, error))
        return false;
    device_keep_peaks(device, ret);
    return true;
}

bool device_improve_peaks(Device *device, Peaks *peaks, Error *error)
{
    Peaks fresh;
    if (!measure_all(device, &fresh, error))
        return false;
    peaks->bandwidth_gbs = fmax(peaks->bandwidth_gbs, fresh.bandwidth_gbs);
    peaks->f32_gflops = fmax(peaks->f32_gflops, fresh.f32_gflops);
    peaks->int8_gops = fmax(peaks->int8_gops, fresh.int8_gops);
    peaks->launch_ms = fmin(peaks->launch_ms, fresh.launch_ms);
    peaks->round_trip_ms = fmin(peaks->round_trip_ms, fresh.round_trip_ms);
    device_keep_peaks(device, peaks);
    return true;
}
