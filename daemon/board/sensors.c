#include "daemon/board/sensors.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "daemon/board/board.h"
#include "daemon/board/cpus.h"
#include "daemon/board/sysfs.h"

/* For a zone that names no passive trip point; boards commonly put theirs at 75 to 90 degrees. */
#define ASSUMED_TRIP_C 85.0
/* The kernel holds a throttled chip just under its trip point. */
#define TRIP_MARGIN_C 2.0

typedef struct {
    char *folder;
    double trip_c;
} Zone;

struct Sensors {
    char *gpu, *cpu, *memory; /* the folders of their clocks, or NULL */
    double gpu_top_mhz, cpu_top_mhz, memory_top_mhz;
    Zone *zones;
    size_t zone_count;
    Paths coolers; /* those that work by slowing a clock */
    PowerSensor *power;
};

static char *first_match(const char *sysfs_root, const char *const *patterns, size_t count)
{
    char *folder = NULL;
    for (size_t i = 0; i < count && !folder; i++) {
        Paths found = sysfs_find(sysfs_root, patterns[i]);
        if (found.count > 0)
            folder = must_strdup(found.paths[0]);
        paths_done(&found);
    }
    return folder;
}

char *gpu_devfreq_folder(const char *sysfs_root)
{
    static const char *const patterns[] = {
        "class/misc/mali0/device/devfreq/*",
        "class/devfreq/*gpu*",
        "class/devfreq/*mali*",
    };
    return first_match(sysfs_root, patterns, COUNT_OF(patterns));
}

char *memory_devfreq_folder(const char *sysfs_root)
{
    static const char *const patterns[] = {
        "class/devfreq/dmc",
        "class/devfreq/*[.:]dmc",
        "class/devfreq/*memory-controller",
        "class/devfreq/*dram-controller",
    };
    return first_match(sysfs_root, patterns, COUNT_OF(patterns));
}

static bool may_run_on(const char *policy, const cpu_set_t *allowed)
{
    cpu_set_t members;
    if (!cpu_list_parse(sysfs_line(policy, "related_cpus").text, &members))
        return true;
    CPU_AND(&members, &members, allowed);
    return CPU_COUNT(&members) > 0;
}

static char *cpu_frequency_folder(const char *sysfs_root)
{
    cpu_set_t allowed = cpus_allowed();
    Paths policies = cpu_frequency_policies(sysfs_root);
    const char *best = NULL;
    double best_khz = -1;
    for (size_t i = 0; i < policies.count; i++) {
        double khz = fmax(sysfs_number(policies.paths[i], "cpuinfo_max_freq"), 0);
        if (khz > best_khz && may_run_on(policies.paths[i], &allowed)) {
            best = policies.paths[i];
            best_khz = khz;
        }
    }
    char *folder = best ? must_strdup(best) : NULL;
    paths_done(&policies);
    return folder;
}

/* The last passive trip point is the one that the kernel regulates to; an earlier one only wakes
 * its governor. */
static double passive_trip_c(const char *zone)
{
    double trip_c = NAN;
    for (int i = 0;; i++) {
        CLEANUP(free) char *type_name = must_format("trip_point_%d_type", i);
        CLEANUP(free) char *temperature_name = must_format("trip_point_%d_temp", i);
        Line type = sysfs_line(zone, type_name);
        if (!type.text[0])
            return trip_c > 0 ? trip_c : ASSUMED_TRIP_C;
        if (strcmp(type.text, "passive") == 0)
            trip_c = fmax(trip_c, sysfs_number(zone, temperature_name) / 1000);
    }
}

static double read_mhz(const char *folder, const char *name, double per_mhz)
{
    double mhz = folder ? sysfs_number(folder, name) / per_mhz : NAN;
    return mhz > 0 ? mhz : NAN;
}

static double devfreq_top_mhz(const char *folder)
{
    Line list = folder ? sysfs_line(folder, "available_frequencies") : (Line){{0}};
    double top_mhz = NAN;
    for (char *next = list.text, *end;; next = end) {
        double mhz = strtod(next, &end) / 1e6;
        if (end == next)
            return top_mhz;
        top_mhz = fmax(top_mhz, mhz);
    }
}

Sensors *sensors_find(const char *sysfs_root, const char *power_sensor, json_t *warnings)
{
    Sensors *sensors = must_calloc(1, sizeof *sensors);
    sensors->gpu = gpu_devfreq_folder(sysfs_root);
    sensors->cpu = cpu_frequency_folder(sysfs_root);
    sensors->memory = memory_devfreq_folder(sysfs_root);
    sensors->gpu_top_mhz = devfreq_top_mhz(sensors->gpu);
    sensors->memory_top_mhz = devfreq_top_mhz(sensors->memory);
    sensors->cpu_top_mhz = read_mhz(sensors->cpu, "cpuinfo_max_freq", 1e3);

    Paths zones = sysfs_find(sysfs_root, "class/thermal/thermal_zone*");
    for (size_t i = 0; i < zones.count; i++)
        *APPEND(sensors->zones, sensors->zone_count) =
            (Zone){must_strdup(zones.paths[i]), passive_trip_c(zones.paths[i])};
    paths_done(&zones);

    Paths coolers = sysfs_find(sysfs_root, "class/thermal/cooling_device*");
    for (size_t i = 0; i < coolers.count; i++)
        if (strstr(sysfs_line(coolers.paths[i], "type").text, "freq"))
            *APPEND(sensors->coolers.paths, sensors->coolers.count) = TAKE(coolers.paths[i]);
    paths_done(&coolers);

    Error error;
    if (!power_sensor_find(sysfs_root, power_sensor, &sensors->power, &error) && warnings)
        warning_add(warnings, "no_power_sensor", "No power is read: %s.", error.detail);
    return sensors;
}

void sensors_free(Sensors *sensors)
{
    if (!sensors)
        return;
    free(sensors->gpu);
    free(sensors->cpu);
    free(sensors->memory);
    for (size_t i = 0; i < sensors->zone_count; i++)
        free(sensors->zones[i].folder);
    free(sensors->zones);
    paths_done(&sensors->coolers);
    power_sensor_free(sensors->power);
    free(sensors);
}

/* A sensor that is not wired up reads as absolute zero, or as a huge error code. */
static double zone_temperature_c(const Zone *zone)
{
    double celsius = sysfs_number(zone->folder, "temp") / 1000;
    return celsius > -100 && celsius < 200 ? celsius : NAN;
}

static ClockReading read_devfreq(const char *folder, double top_mhz)
{
    return (ClockReading){read_mhz(folder, "cur_freq", 1e6), read_mhz(folder, "max_freq", 1e6),
                          top_mhz};
}

Reading sensors_read(const Sensors *sensors)
{
    Reading reading = {
        .gpu = read_devfreq(sensors->gpu, sensors->gpu_top_mhz),
        .memory = read_devfreq(sensors->memory, sensors->memory_top_mhz),
        .cpu = {read_mhz(sensors->cpu, "scaling_cur_freq", 1e3),
                read_mhz(sensors->cpu, "scaling_max_freq", 1e3), sensors->cpu_top_mhz},
        .gpu_load = sensors->gpu ? sysfs_number(sensors->gpu, "load") : NAN,
        .temperature_c = NAN,
        .power_w = sensors->power ? power_sensor_watts(sensors->power) : NAN,
        .load_average = sysfs_number("/proc", "loadavg"),
    };
    for (size_t i = 0; i < sensors->zone_count; i++) {
        double celsius = zone_temperature_c(&sensors->zones[i]);
        reading.temperature_c = fmax(reading.temperature_c, celsius);
        reading.hot |= celsius >= sensors->zones[i].trip_c - TRIP_MARGIN_C;
    }
    for (size_t i = 0; i < sensors->coolers.count; i++)
        reading.hot |= sysfs_number(sensors->coolers.paths[i], "cur_state") > 0;
    return reading;
}

const PowerSensor *sensors_power(const Sensors *sensors)
{
    return sensors->power;
}

static json_t *governor_json(const char *folder, const char *name)
{
    return folder ? sysfs_text(folder, name) : json_null();
}

json_t *sensors_describe(const Sensors *sensors, const Reading *reading)
{
    json_t *zones = json_object();
    for (size_t i = 0; i < sensors->zone_count; i++) {
        double celsius = zone_temperature_c(&sensors->zones[i]);
        Line type = sysfs_line(sensors->zones[i].folder, "type");
        if (type.text[0] && !isnan(celsius))
            json_object_set_new(zones, type.text, json_real(celsius));
    }
    json_t *description = json_object();
    json_set_number(description, "gpu_mhz", reading->gpu.mhz);
    json_set_number(description, "gpu_limit_mhz", reading->gpu.limit_mhz);
    json_object_set_new(description, "gpu_governor", governor_json(sensors->gpu, "governor"));
    json_set_number(description, "gpu_load", reading->gpu_load);
    json_set_number(description, "cpu_mhz", reading->cpu.mhz);
    json_set_number(description, "cpu_limit_mhz", reading->cpu.limit_mhz);
    json_object_set_new(description, "cpu_governor",
                        governor_json(sensors->cpu, "scaling_governor"));
    json_set_number(description, "memory_mhz", reading->memory.mhz);
    json_set_number(description, "memory_limit_mhz", reading->memory.limit_mhz);
    json_object_set_new(description, "memory_governor", governor_json(sensors->memory, "governor"));
    json_set_number(description, "temperature_c", reading->temperature_c);
    json_object_set_new(description, "zones_c", zones);
    json_set_number(description, "power_w", reading->power_w);
    json_set_number(description, "load_average", reading->load_average);
    return description;
}

json_t *board_snapshot(const char *sysfs_root, const char *power_sensor)
{
    CLEANUP(sensors_free) Sensors *sensors = sensors_find(sysfs_root, power_sensor, NULL);
    Reading reading = sensors_read(sensors);
    return sensors_describe(sensors, &reading);
}
