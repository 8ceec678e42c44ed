/* A board's power sensors: hwmon's channels, and its power supplies. */
#pragma once

#include "base/json.h"

typedef struct PowerSensor PowerSensor;

/* Finds the sensor that `wanted` names, in whole or by a part that only one has. With NULL it is
 * the one that reads highest now, since rails may feed one another, or NULL if there is none. */
bool power_sensor_find(const char *sysfs_root, const char *wanted, PowerSensor **ret, Error *error);
void power_sensor_free(PowerSensor *sensor);
DEFINE_CLEANUP(PowerSensor, power_sensor_free)

/* Such as "ina3221/VDD_GPU", "ina231@0-0044/power1" or "power_supply/battery". */
const char *power_sensor_name(const PowerSensor *sensor);

/* NAN if it cannot be read. */
double power_sensor_watts(const PowerSensor *sensor);

/* How long after a change of load a reading may still hold some of the old one; 0 if unknown. */
double power_sensor_lag_ms(const PowerSensor *sensor);

/* Every sensor's name, with commas between; the caller frees it. */
char *power_sensor_names(const char *sysfs_root);
