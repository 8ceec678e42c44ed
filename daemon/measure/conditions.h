/* What the board's sensors said while a job was measured, and what that means for its timing. */
#pragma once

#include "daemon/measure/sampler.h"

/* `before` is sensors_describe's answer from the start of the measurement, and is taken over. */
json_t *conditions_json(const Sensors *sensors, json_t *before, const Samples *samples, bool on_gpu,
                        json_t *warnings);

/* {"at_ms", "wall_ms", "gpu_mhz", ...}: a column for each sensor, with a row for each reading. */
json_t *timeline_json(const Samples *samples);

/* How the first and the last tenth of a sustained job compare. */
json_t *sustained_json(const Samples *samples);
