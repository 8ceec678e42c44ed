/* What a board says about itself under a sysfs root. A missing file is never an error. */
#pragma once

#include "base/json.h"

/* {"host", "board", "cpu", "architecture", "kernel"}, with null for what is unknown. */
json_t *board_identity(const char *sysfs_root);

/* Reads the sensors once: {"gpu_mhz", "gpu_governor", "gpu_load", "cpu_mhz", "cpu_governor",
 * "temperature_c", "power_w", ...}, each null where the board does not say. */
json_t *board_snapshot(const char *sysfs_root, const char *power_sensor);

/* Sets the GPU's, the CPUs' and the memory's governors to `performance`, once the old ones and
 * their settings are safe in the state folder, in a journal named after `owner` (a device's id). If
 * only the memory's cannot be set, the others stay pinned and `warnings` says so. */
bool governor_pin(const char *sysfs_root, const char *state_dir, const char *owner,
                  json_t *warnings, Error *error);

/* Puts back what `owner` pinned, or with NULL what anyone did, and logs what it cannot. Call it at
 * start with NULL, and whenever a worker has ended. With no journal it does nothing. */
void governor_restore(const char *state_dir, const char *owner);
