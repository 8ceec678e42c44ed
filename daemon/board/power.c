#include "daemon/board/power.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "daemon/board/sysfs.h"

/* An INA3221's further channels are shunt voltages and sums, which make no rail. */
#define INA3221_RAILS 3

/* Watts are `scale` times one file's number, or the product of two. */
struct PowerSensor {
    char *name, *folder;
    char file[40], other_file[40];
    double scale;
    bool is_battery;
};

typedef struct {
    PowerSensor *sensors;
    size_t count;
} SensorList;

static void sensor_list_at_exit(SensorList *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->sensors[i].name);
        free(list->sensors[i].folder);
    }
    free(list->sensors);
}

static bool has_file(const char *folder, const char *name)
{
    CLEANUP(free) char *path = must_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

/* A USB-C port reports the voltage and current that were negotiated, not those that flow. */
static bool is_usb_contract(const char *name)
{
    return strstr(name, "source-psy") || strstr(name, "source_psy");
}

/* hwmon's numbers change between boots, so chips of one kind go by their bus address. */
static char *chip_name(const Paths *chips, size_t index)
{
    const char *folder = chips->paths[index];
    Line name = sysfs_line(folder, "name");
    if (!name.text[0])
        return must_strdup(basename(folder));
    bool has_twin = false;
    for (size_t i = 0; i < chips->count; i++)
        has_twin |= i != index && strcmp(sysfs_line(chips->paths[i], "name").text, name.text) == 0;
    if (!has_twin)
        return must_strdup(name.text);
    CLEANUP(free) char *link = must_format("%s/device", folder);
    CLEANUP(free) char *device = realpath(link, NULL);
    return must_format("%s@%s", name.text, basename(device ?: folder));
}

static void add_channel(SensorList *list, const char *folder, const char *chip, const char *kind,
                        long number, PowerSensor sensor)
{
    CLEANUP(free) char *label_file = must_format("%s%ld_label", kind, number);
    Line label = sysfs_line(folder, label_file);
    sensor.name = label.text[0] ? must_format("%s/%s", chip, label.text)
                                : must_format("%s/%s%ld", chip, kind, number);
    sensor.folder = must_strdup(folder);
    *APPEND(list->sensors, list->count) = sensor;
}

/* Microwatts where the chip multiplies, and otherwise millivolts and milliamperes. */
static void add_rail(SensorList *list, const char *folder, const char *chip, long number)
{
    static const char *const KINDS[] = {"input", "average"};
    PowerSensor sensor = {.scale = 1e-6};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        snprintf(sensor.file, sizeof sensor.file, "power%ld_%s", number, KINDS[i]);
        if (has_file(folder, sensor.file)) {
            add_channel(list, folder, chip, "power", number, sensor);
            return;
        }
    }
    snprintf(sensor.file, sizeof sensor.file, "in%ld_input", number);
    snprintf(sensor.other_file, sizeof sensor.other_file, "curr%ld_input", number);
    if (has_file(folder, sensor.file) && has_file(folder, sensor.other_file))
        add_channel(list, folder, chip, "in", number, sensor);
}

static long last_channel(const char *folder, const char *pattern)
{
    Paths files = sysfs_find(folder, pattern);
    const char *name = files.count ? basename(files.paths[files.count - 1]) : "";
    long number = strtol(name + strcspn(name, "0123456789"), NULL, 10);
    paths_done(&files);
    return MIN(number, UINT8_MAX);
}

static void add_chip(SensorList *list, const Paths *chips, size_t index)
{
    const char *folder = chips->paths[index];
    long powers = last_channel(folder, "power[0-9]*"),
         currents = last_channel(folder, "curr[0-9]*");
    long last = MAX(powers, currents);
    Line kind = sysfs_line(folder, "name");
    if (last == 0 || is_usb_contract(kind.text))
        return;
    if (strcmp(kind.text, "ina3221") == 0)
        last = MIN(last, INA3221_RAILS);
    CLEANUP(free) char *chip = chip_name(chips, index);
    for (long number = 1; number <= last; number++)
        add_rail(list, folder, chip, number);
}

/* Microwatts, or microvolts and microamperes. The scope `Device` is a mouse's or a keyboard's. */
static void add_supply(SensorList *list, const char *folder)
{
    PowerSensor sensor = has_file(folder, "power_now")
                             ? (PowerSensor){.file = "power_now", .scale = 1e-6}
                             : (PowerSensor){NULL, NULL, "voltage_now", "current_now", 1e-12};
    if (!has_file(folder, sensor.file) || !has_file(folder, sensor.other_file) ||
        is_usb_contract(basename(folder)) ||
        strcmp(sysfs_line(folder, "scope").text, "Device") == 0)
        return;
    sensor.name = must_format("power_supply/%s", basename(folder));
    sensor.folder = must_strdup(folder);
    sensor.is_battery = strcmp(sysfs_line(folder, "type").text, "Battery") == 0;
    *APPEND(list->sensors, list->count) = sensor;
}

static SensorList list_sensors(const char *sysfs_root)
{
    SensorList list = {0};
    Paths chips = sysfs_find(sysfs_root, "class/hwmon/hwmon*");
    for (size_t i = 0; i < chips.count; i++)
        add_chip(&list, &chips, i);
    paths_done(&chips);
    Paths supplies = sysfs_find(sysfs_root, "class/power_supply/*");
    for (size_t i = 0; i < supplies.count; i++)
        add_supply(&list, supplies.paths[i]);
    paths_done(&supplies);
    return list;
}

char *power_sensor_names(const char *sysfs_root)
{
    CLEANUP(sensor_list) SensorList list = list_sensors(sysfs_root);
    Buffer names = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_format(&names, "%s%s", i ? ", " : "", list.sensors[i].name);
    return buffer_take(&names);
}

static bool has_part(const PowerSensor *sensor, const char *wanted)
{
    size_t length = strlen(wanted);
    for (const char *part = sensor->name; *part; part += strcspn(part, "/@")) {
        part += strspn(part, "/@");
        if (strncmp(part, wanted, length) == 0 && strchr("/@", part[length]))
            return true;
    }
    return strcmp(basename(sensor->folder), wanted) == 0;
}

/* Gives how many sensors `wanted` may mean, and one of them. */
static size_t match_sensors(const SensorList *list, const char *wanted, PowerSensor **ret)
{
    size_t matches = 0;
    for (PowerSensor *sensor = list->sensors; sensor < list->sensors + list->count; sensor++) {
        if (!has_part(sensor, wanted))
            continue;
        *ret = sensor;
        if (strcmp(sensor->name, wanted) == 0)
            return 1;
        matches++;
    }
    return matches;
}

static PowerSensor *highest_sensor(const SensorList *list)
{
    PowerSensor *highest = NULL;
    double most_watts = -1;
    for (size_t i = 0; i < list->count; i++) {
        double watts = power_sensor_watts(&list->sensors[i]);
        if (watts > most_watts) {
            highest = &list->sensors[i];
            most_watts = watts;
        }
    }
    return highest;
}

bool power_sensor_find(const char *sysfs_root, const char *wanted, PowerSensor **ret, Error *error)
{
    CLEANUP(sensor_list) SensorList list = list_sensors(sysfs_root);
    PowerSensor *found = wanted ? NULL : highest_sensor(&list);
    size_t matches = wanted ? match_sensors(&list, wanted, &found) : 1;
    if (matches != 1) {
        CLEANUP(free) char *names = power_sensor_names(sysfs_root);
        return fail(error, ERROR_NOT_FOUND, "power_sensor is \"%.100s\", which names %s; %s%s",
                    wanted, matches ? "more than one sensor" : "no sensor",
                    *names ? "the board has " : "the board has none", names);
    }
    *ret = found ? must_calloc(1, sizeof **ret) : NULL;
    if (found) {
        **ret = *found;
        *found = (PowerSensor){0};
    }
    return true;
}

void power_sensor_free(PowerSensor *sensor)
{
    if (!sensor)
        return;
    free(sensor->name);
    free(sensor->folder);
    free(sensor);
}

const char *power_sensor_name(const PowerSensor *sensor)
{
    return sensor->name;
}

/* Drivers differ on the sign of a discharge. What charges a battery is not what the board uses. */
double power_sensor_watts(const PowerSensor *sensor)
{
    if (sensor->is_battery && strcmp(sysfs_line(sensor->folder, "status").text, "Charging") == 0)
        return NAN;
    double factor = sensor->other_file[0] ? sysfs_number(sensor->folder, sensor->other_file) : 1;
    return fabs(sysfs_number(sensor->folder, sensor->file) * factor * sensor->scale);
}

/* The average that is under way at the change is spoilt, and the next takes an interval more. */
double power_sensor_lag_ms(const PowerSensor *sensor)
{
    return fmax(2 * sysfs_number(sensor->folder, "update_interval"), 0);
}
