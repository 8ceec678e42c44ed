/* Goes up from the kernel driver to a worker that has opened the GPU. Whatever touches a driver
 * happens in a child, so a crash or a hang there is one more finding. */
#include "daemon/check/check.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "daemon/board/power.h"
#include "daemon/check/findings.h"
#include "daemon/runtimes/runtime.h"

#define MISMATCH_FIX                                                                               \
    "use a driver that was built for this GPU and this kernel's driver, and look for errors in "   \
    "dmesg"

/* With a state folder of its own, to stay clear of a running daemon's. */
static bool worker_starts(const Check *check, json_t *device, Error *error)
{
    CLEANUP(free)
    char *folder = must_format("%s/nnbenchd-check-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    if (!mkdtemp(folder))
        return fail_errno(error, "cannot create %s", folder);
    json_t *config = config_json(check->config);
    json_object_set_new(config, "state_dir", json_text(folder));
    json_t *start = json_pack("{s:s,s:o,s:O}", "type", "start", "config", config, "device", device);
    CLEANUP(json_decref) json_t *answer = NULL;
    bool answered = ask_child(check, "worker", start, &answer, error);
    Error ignored;
    folder_remove(folder, &ignored);
    json_object_set(device, "driver", json_object_get(answer, "driver"));
    return answered && (strcmp(json_get_string(answer, "type"), "ready") == 0 ||
                        fail(error, ERROR_DEVICE, "%s",
                             json_get_string(json_object_get(answer, "error"), "detail")));
}

/* Where sysfs shows a Mali, no other GPU will do. */
static bool is_wanted(const Check *check, const json_t *device)
{
    return strcmp(json_get_string(device, "type"), "gpu") == 0 &&
           (check->kernel_driver == KERNEL_DRIVER_NONE || *json_get_string(device, "gpu_model"));
}

static bool try_device(Check *check, json_t *device)
{
    const char *id = json_get_string(device, "id"), *name = json_get_string(device, "name");
    const char *type = json_get_string(device, "type");
    Error error;
    if (!is_wanted(check, device)) {
        if (strcmp(type, "reference") != 0)
            report_note("%s is %s, %s", id, name, strcmp(type, "gpu") ? "a CPU" : "not the Mali");
        return false;
    }
    if (!worker_starts(check, device, &error)) {
        report_problem(check, MISMATCH_FIX, "%s is %s, but cannot be opened: %s", id, name,
                       error.detail);
        return false;
    }
    report_ok("%s is %s, %s, and opens", id, name, json_get_string(device, "driver"));
    return true;
}

static bool has_usable_gpu(Check *check)
{
    CLEANUP(json_decref) json_t *inventory = NULL;
    Error error;
    if (!ask_child(check, "devices", json_pack("{s:o}", "config", config_json(check->config)),
                   &inventory, &error)) {
        report_problem(check, "remove or replace the driver at fault; `clinfo` may show which",
                       "a driver failed while the devices were listed: %s", error.detail);
        return false;
    }
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(inventory, "warnings"), index, item)
        if (strcmp(json_get_string(item, "code"), "opencl_library") == 0)
            report_problem(check, "correct the config key opencl_libraries", "%s",
                           json_get_string(item, "detail"));
    bool usable = false;
    json_array_foreach (json_object_get(inventory, "devices"), index, item)
        usable |= try_device(check, item);
    return usable;
}

static void check_power_sensor(Check *check)
{
    const Config *config = check->config;
    CLEANUP(power_sensor_free) PowerSensor *sensor = NULL;
    CLEANUP(free) char *names = power_sensor_names(config->sysfs_root);
    Error error;
    if (!power_sensor_find(config->sysfs_root, config->power_sensor, &sensor, &error))
        report_problem(check, "correct the config key power_sensor", "%s", error.detail);
    else if (sensor)
        report_note("power is read from %s; the board has %s", power_sensor_name(sensor), names);
}

static void check_runtimes(Check *check)
{
    CLEANUP(json_decref) json_t *devices = runtime_devices(check->config->values);
    size_t index;
    json_t *device;
    json_array_foreach (devices, index, device) {
        const char *id = json_get_string(device, "id");
        const char *library = json_get_string(device, "library");
        CLEANUP(free)
        char *fix = must_format("correct the config key %s", json_get_string(device, "config_key"));
        Error error;
        if (worker_starts(check, device, &error))
            report_ok("%s is %s %s, from %s", id, json_get_string(device, "name"),
                      json_get_string(device, "driver"), library);
        else
            report_problem(check, fix, "%s cannot be used: %s", id, error.detail);
    }
}

bool check_board(const Config *config, Error *error)
{
    CLEANUP(children_free) Children *children = NULL;
    if (!children_open(&children, error))
        return false;
    Check check = {config, children};
    check_kernel(&check);
    if (has_usable_gpu(&check)) {
        check_power_sensor(&check);
        check_runtimes(&check);
        if (check.problems)
            return fail(error, ERROR_DEVICE, "the GPU opens here, but there are problems");
        puts("The GPU is usable.");
        return true;
    }
    check_libraries(&check);
    if (check.problems == 0 && check.kernel_driver != KERNEL_DRIVER_NONE)
        report_problem(&check, MISMATCH_FIX,
                       "the OpenCL driver loads, but does not offer the Mali");
    check_power_sensor(&check);
    check_runtimes(&check);
    return fail(error, ERROR_DEVICE, "no GPU is usable, so jobs would run on the CPU");
}
