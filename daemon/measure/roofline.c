#include "daemon/measure/roofline.h"

#include <math.h>

static Bound tightest(Roofline roofline)
{
    Bound bound = BOUND_MEMORY;
    for (Bound other = BOUND_COMPUTE; other < BOUND_COUNT; other++)
        if (roofline.ms[other] > roofline.ms[bound])
            bound = other;
    return bound;
}

/* The milliseconds that `amount` takes at `giga_rate` * 10^9 a second; 0 if that peak could not be
 * measured. */
static double time_at(double amount, double giga_rate)
{
    return giga_rate > 0 ? amount / giga_rate * 1e-6 : 0;
}

Roofline roofline_of_step(const Peaks *peaks, Work work, bool quantized, int launches)
{
    Roofline all = {{
        [BOUND_MEMORY] = time_at((double)work.bytes, peaks->bandwidth_gbs),
        [BOUND_COMPUTE] =
            time_at(2 * (double)work.macs, quantized ? peaks->int8_gops : peaks->f32_gflops),
        [BOUND_LAUNCH] = launches * peaks->launch_ms,
    }};
    Roofline step = {{0}};
    if (launches > 0)
        step.ms[tightest(all)] = all.ms[tightest(all)];
    return step;
}

void roofline_add(Roofline *total, Roofline step, int runs)
{
    for (Bound bound = 0; bound < BOUND_COUNT; bound++)
        total->ms[bound] += runs * step.ms[bound];
}

void roofline_describe(Roofline roofline, double measured_ms, json_t *target)
{
    static const char *const names[] = {"memory", "compute", "launch"};
    double ideal_ms = 0;
    for (Bound bound = 0; bound < BOUND_COUNT; bound++)
        ideal_ms += roofline.ms[bound];
    json_object_set_new(target, "bound",
                        json_text(ideal_ms > 0 ? names[tightest(roofline)] : NULL));
    json_set_number(target, "ideal_ms", ideal_ms);
    json_set_number(target, "efficiency", ideal_ms > 0 ? ideal_ms / measured_ms : NAN);
}

json_t *peaks_json(const Peaks *peaks)
{
    json_t *json = json_object();
    json_set_number(json, "bandwidth_gbs", peaks->bandwidth_gbs);
    json_set_number(json, "f32_gflops", peaks->f32_gflops);
    json_set_number(json, "int8_gops", peaks->int8_gops);
    json_set_number(json, "launch_ms", peaks->launch_ms);
    json_set_number(json, "round_trip_ms", peaks->round_trip_ms);
    return json;
}
