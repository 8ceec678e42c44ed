/* What a run costs in energy, from the power sensor's readings at rest and under load. */
#pragma once

#include "daemon/measure/sampler.h"

/* Measures idle power, after waiting for earlier work to drop out of the sensor's reading. Without
 * a sensor, or for an A/B job, it gives NAN at once. */
bool measure_idle_power(const Sampler *sampler, double *ret_watts, Error *error);

/* Adds "power_sensor", "idle_power_w" and the energies to `conditions`, which has "during". */
void energy_describe(const Sensors *sensors, const Samples *samples, double idle_watts,
                     json_t *conditions);
