/* Which kernels a device offers. It plans each family's example as a worker would, but with no
 * driver. */
#pragma once

#include "base/json.h"

/* The answer of /v1/devices/{id}/kernels, for a device's entry in the inventory. */
json_t *offers_of(const json_t *device);
