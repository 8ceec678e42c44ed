/* Finds the devices, in a child: the supervisor never calls OpenCL. */
#pragma once

#include "daemon/config.h"
#include "daemon/supervisor/children.h"

/* Gives {"devices", "warnings"}, and logs the warnings. If a driver crashes or hangs, there is only
 * `cpu`, with a warning; a hub has no devices. It stops waiting once `interrupt` (a descriptor, or
 * -1) is readable. */
json_t *inventory_take(const Config *config, Children *children, int interrupt);
