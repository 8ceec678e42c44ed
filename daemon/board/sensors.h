/* A board's clocks, temperatures and power: found once, then read cheaply between runs. */
#pragma once

#include "daemon/board/power.h"

/* Whatever the board does not say is NAN. */
typedef struct {
    double mhz;
    double limit_mhz; /* the most that the governor may now choose */
    double top_mhz;   /* the most that the hardware allows */
} ClockReading;

typedef struct {
    ClockReading gpu, cpu, memory;
    double gpu_load;      /* percent */
    double temperature_c; /* of the hottest zone */
    double power_w;
    double load_average;
    bool hot; /* the kernel is slowing a clock to cool the chip, or a zone is at its trip point */
} Reading;

typedef struct Sensors Sensors;

/* The CPU clock is that of the fastest cluster that this thread may run on. `power_sensor` is the
 * config's, or NULL; if it is wrong no power is read, and `warnings`, unless NULL, gains why. */
Sensors *sensors_find(const char *sysfs_root, const char *power_sensor, json_t *warnings);
void sensors_free(Sensors *sensors);
DEFINE_CLEANUP(Sensors, sensors_free)

Reading sensors_read(const Sensors *sensors);
const PowerSensor *sensors_power(const Sensors *sensors); /* or NULL */

/* The reading, with the governors and every zone's temperature as they are now. */
json_t *sensors_describe(const Sensors *sensors, const Reading *reading);

/* A clock's devfreq folder, or NULL; the caller frees it. */
char *gpu_devfreq_folder(const char *sysfs_root);
char *memory_devfreq_folder(const char *sysfs_root);
