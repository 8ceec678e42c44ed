/* A board's clocks, temperatures and power: found once, then read cheaply between runs. */
#pragma once

#include "base/json.h"

/* Whatever the board does not say is NAN. */
typedef struct {
    double mhz;
    double limit_mhz; /* the most that the governor may now choose */
    double top_mhz;   /* the most that the hardware allows */
} ClockReading;

typedef struct {
    ClockReading gpu, cpu;
    double gpu_load;      /* percent */
    double temperature_c; /* of the hottest zone */
    double power_w;       /* of the busiest rail, since rails may feed one another */
    double load_average;
    bool hot; /* the kernel is slowing a clock to cool the chip, or a zone is at its trip point */
} Reading;

typedef struct Sensors Sensors;

/* The CPU clock is that of the fastest cluster that this thread may run on. */
Sensors *sensors_find(const char *sysfs_root);
void sensors_free(Sensors *sensors);
DEFINE_CLEANUP(Sensors, sensors_free)

Reading sensors_read(const Sensors *sensors);

/* The reading, with the governors and every zone's temperature as they are now. */
json_t *sensors_describe(const Sensors *sensors, const Reading *reading);

/* The GPU's devfreq folder, or NULL; the caller frees it. */
char *gpu_devfreq_folder(const char *sysfs_root);
