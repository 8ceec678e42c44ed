#include "daemon/measure/cooling.h"

#include <math.h>

#include "base/clock.h"

#define POLL_INTERVAL_MS 100.0

bool wait_until_cool(const Sampler *sampler, double patience_ms, json_t *warnings,
                     double *ret_waited_ms, Error *error)
{
    double wanted_c = sampler->options.wait_below_c, start_ms = monotonic_ms(), waited_ms = 0;
    double first_c = sensors_read(sampler->sensors).temperature_c, now_c = first_c;
    while (now_c >= wanted_c && waited_ms < patience_ms) {
        if (!cancellation_check(&sampler->cancellation, error))
            return false;
        /* Progress is reported in tenths of a degree. */
        if (sampler->on_progress)
            sampler->on_progress(sampler->context, "cool", (int)(10 * MAX(first_c - now_c, 0)),
                                 (int)(10 * (first_c - wanted_c)) + 1);
        sleep_ms(POLL_INTERVAL_MS);
        now_c = sensors_read(sampler->sensors).temperature_c;
        waited_ms = monotonic_ms() - start_ms;
    }
    if (isnan(now_c))
        warning_add(warnings, "no_temperature_sensor",
                    "The job asked to wait for %g °C, but the board reports no temperature.",
                    wanted_c);
    else if (now_c >= wanted_c)
        warning_add(warnings, "still_hot",
                    "After %.0f s, half of the job's remaining time, the board was still at %.1f "
                    "°C rather than under %g °C.",
                    waited_ms / 1000, now_c, wanted_c);
    *ret_waited_ms = waited_ms;
    return true;
}
