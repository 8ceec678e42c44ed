/* Tests a driver's event clock against the wall clock. Drivers are known whose times are constant,
 * missing, or in other units than nanoseconds.
 *
 * A kernel is made longer until the two clocks agree. Launching, waiting and other users of the
 * device only add to the wall time, so a short event time proves little until the kernel is long,
 * whereas one that is too long or out of order is wrong at once. */
#include "base/clock.h"
#include "kernels/runtime/bound.h"

#define ROUNDS 4096 /* the probe's loop count; fixed, since llvmpipe cuts long loops short */
#define FIRST_ITEMS 64
#define MAX_ITEMS (1 << 28)
#define SHORTEST_MS 1.0
#define SHORTEST_TICKS 10
/* Probes stop growing here, and stay under 4 times this; Panfrost kills a job at 500 ms. */
#define LONGEST_MS 50.0
#define PATIENCE_MS 1500.0
#define LEAST_SHARE 0.7 /* a good event time is at least this share of the wall time */
#define VOTES 3

/* A good clock can fail the test on a busy device, so a failed test is repeated later. Retests take
 * at most this share of the elapsed time. */
#define RETEST_SHARE 0.002

typedef struct {
    SpanTime time;
    double start_ms, wall_ms;
} Probe;

static bool run_probe(Device *device, size_t items, Probe *ret, Error *error)
{
    Span span = {0};
    device_record_times(device);
    ret->start_ms = monotonic_ms();
    bool ran = ballast_enqueue(device, items, ROUNDS, &span.first, error);
    ran &= device_finish(device, error);
    ret->wall_ms = monotonic_ms() - ret->start_ms;
    return span_finish(device, &span, &ret->time, error) && ran;
}

/* Whether the event clock's time from one probe's start to another's end fits in the wall time. */
static bool fits(const Probe *first, const Probe *last, double tick_ms)
{
    double wall_ms = last->start_ms + last->wall_ms - first->start_ms;
    return (double)(last->time.end_ns - first->time.start_ns) / 1e6 <= 1.1 * wall_ms + tick_ms;
}

static bool compare_clocks(Device *device, Error *error)
{
    double tick_ms = json_get_number(device->description, "timer_resolution_ns", 0) / 1e6;
    double shortest_ms = CLAMP(SHORTEST_TICKS * tick_ms, SHORTEST_MS, LONGEST_MS);
    size_t items = FIRST_ITEMS;
    Probe probe, earlier;
    /* The first launch also compiles. */
    if (!run_probe(device, items, &earlier, error))
        return fail_within(error, "it could not be tested");
    double deadline_ms = monotonic_ms() + PATIENCE_MS;
    for (int right = 0, wrong = 0, long_ones = 0; right < VOTES; earlier = probe) {
        if (!run_probe(device, items, &probe, error))
            return fail_within(error, "it could not be tested");
        double ms = (double)(probe.time.end_ns - probe.time.start_ns) / 1e6;
        if (probe.time.end_ns == 0 || probe.time.start_ns < earlier.time.end_ns) {
            if (++wrong == VOTES)
                return fail(error, ERROR_DEVICE, "its times are missing, constant or out of order");
        } else if (!fits(&probe, &probe, tick_ms) ||
                   (earlier.time.end_ns && !fits(&earlier, &probe, tick_ms))) {
            if (++wrong == VOTES)
                return fail(error, ERROR_DEVICE, "it runs faster than the wall clock");
        } else if (probe.wall_ms >= shortest_ms && ms >= LEAST_SHARE * probe.wall_ms) {
            right++;
        } else if (ms < LONGEST_MS && probe.wall_ms < 2 * LONGEST_MS && items < MAX_ITEMS) {
            items *= 2;
        } else if (++long_ones > VOTES && monotonic_ms() > deadline_ms) {
            return fail(error, ERROR_DEVICE, "it gave %.3g ms for a kernel of %.3g ms", ms,
                        probe.wall_ms);
        }
    }
    return true;
}

bool device_test_clock(Device *device, Error *error)
{
    if (device->has_event_clock || monotonic_ms() < device->clock_test_due_ms)
        return true;
    double start_ms = monotonic_ms();
    device->has_event_clock = device->profiling_queue && compare_clocks(device, error);
    device->clock_test_due_ms = start_ms + (monotonic_ms() - start_ms) / RETEST_SHARE;
    free(TAKE(device->clock_problem));
    if (!device->has_event_clock)
        device->clock_problem = must_strdup(
            device->profiling_queue ? error->detail : "the driver has no usable profiling queue");
    return !device->lost;
}

const char *device_clock(const Device *device)
{
    return device->has_event_clock ? "event" : "wall";
}

const char *device_clock_problem(const Device *device)
{
    return device->clock_problem;
}
