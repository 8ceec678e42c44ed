#include "daemon/measure/energy.h"

#include <math.h>

#include "base/clock.h"
#include "base/statistics.h"

#define LEAST_REST_MS 50.0
#define MOST_REST_MS 5000.0
#define IDLE_READINGS 5
#define IDLE_INTERVAL_MS 10.0

bool measure_idle_power(const Sampler *sampler, double *ret_watts, Error *error)
{
    const PowerSensor *sensor = sensors_power(sampler->sensors);
    *ret_watts = NAN;
    if (!sensor || sampler->side_count > 1)
        return true;
    double lag_ms = power_sensor_lag_ms(sensor);
    double rested_at_ms = monotonic_ms() + CLAMP(lag_ms, LEAST_REST_MS, MOST_REST_MS);
    double sum = 0;
    for (int taken = 0; taken < IDLE_READINGS;) {
        if (!cancellation_check(&sampler->cancellation, error))
            return false;
        sleep_ms(IDLE_INTERVAL_MS);
        if (monotonic_ms() >= rested_at_ms) {
            sum += power_sensor_watts(sensor);
            taken++;
        }
    }
    *ret_watts = sum / IDLE_READINGS;
    return true;
}

/* Energy in millijoules is watts times milliseconds. The two sides of an A/B job share one meter,
 * so neither gets a figure. */
void energy_describe(const Sensors *sensors, const Samples *samples, double idle_watts,
                     json_t *conditions)
{
    const PowerSensor *sensor = sensors_power(sensors);
    double watts = json_get_number(json_at(conditions, "during/power_w"), "mean", NAN);
    double run_ms =
        samples->side_count > 1 ? NAN : summarize(samples->sides[0].wall_ms, samples->count).mean;
    /* If the measurement was shorter than the sensor's lag, its readings still reflect the idle
     * time before it. */
    bool saw_load = sensor && samples->duration_ms >= power_sensor_lag_ms(sensor);
    double extra_watts = saw_load ? watts - idle_watts : NAN;

    json_object_set_new(conditions, "power_sensor",
                        json_text(sensor ? power_sensor_name(sensor) : NULL));
    json_set_number(conditions, "idle_power_w", idle_watts);
    json_set_number(conditions, "energy_per_run_mj", watts * run_ms);
    json_set_number(conditions, "energy_above_idle_mj", extra_watts < 0 ? 0 : extra_watts * run_ms);
}
