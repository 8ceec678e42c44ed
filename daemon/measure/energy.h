/* What a run costs in energy, from the power sensor's readings at rest and under load. */
#pragma once

#include "daemon/measure/sampler.h"

/* Rests until the sensor has forgotten earlier work, and reads it. Without a sensor, or for two
 * sides, it gives NAN at once. */
bool measure_idle_power(const Sampler *sampler, double *ret_watts, Error *error);

/* Adds "power_sensor", "idle_power_w" and the energies to `conditions`, which has "during". */
void energy_describe(const Sensors *sensors, const Samples *samples, double idle_watts,
                     json_t *conditions);
