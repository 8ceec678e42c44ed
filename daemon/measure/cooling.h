/* Lets a board cool before it is measured. */
#pragma once

#include "daemon/measure/sampler.h"

/* Waits until the hottest zone is under `wait_below_c`. With no sensor, or after `patience_ms`, it
 * warns and lets the job go on; only a cancel makes it fail. */
bool wait_until_cool(const Sampler *sampler, double patience_ms, json_t *warnings,
                     double *ret_waited_ms, Error *error);
