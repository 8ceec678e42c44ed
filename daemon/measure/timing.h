/* Turns samples into the `timing` of a result, and says what was wrong with them. */
#pragma once

#include "base/statistics.h"
#include "daemon/measure/sampler.h"

json_t *timing_json(const Sampler *sampler, const Samples *samples, int side, json_t *warnings);

/* {"wall_ms", "device_ms", "at_ms"} */
json_t *samples_json(const Samples *samples, int side);
