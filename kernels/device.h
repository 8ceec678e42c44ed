/* OpenCL devices. Only a worker or a short-lived child may call this: never the supervisor. */
#pragma once

#include "base/json.h"

/* The oldest Mesa whose Rusticl the kernels are tested with. */
#define MINIMUM_MESA "25.0"

typedef struct Device Device;

/* Finds the devices behind the ICD loader, Mali's own library names and `libraries` (an array of
 * paths, or NULL): GPUs first, in a stable order. Returns
 *   {"devices": [{"id": "cl0", "name", "type": "gpu" or "cpu", "driver", "fingerprint", ...}],
 *    "warnings": [{"code", "detail"}]}
 * where the warnings say what to install, or why a Mali under `sysfs_root` is unusable. */
json_t *devices_list(const json_t *libraries, const char *sysfs_root);

/* A GLOB_BRACE pattern, relative to sysfs, for the devices bound to Panfrost or Panthor. It matches
 * whatever the device tree calls the GPU, but not the driver's own files. */
#define MESA_MALI_PATTERN "bus/platform/drivers/{panfrost,panthor}/*{[.:],gpu,mali}*"

typedef struct {
    const char *id;
    /* If set, the fingerprint selects the device in place of `id`, since ids shift when a new
     * device appears. `twin` is how many devices with the same fingerprint come before it. */
    const char *fingerprint;
    int twin;
    const json_t *libraries;
    const char *program_cache; /* a folder for program binaries, or NULL */
    uint64_t program_cache_bytes;
    int kept_programs;      /* how many unused programs stay in memory between plans */
    uint64_t memory_budget; /* the most that one plan may take; 0 leaves it to the device */

    /* The tuner's choices for this device's fingerprint, {key: record}. The device adds to it, and
     * reports each new record so that it can be stored. */
    json_t *tuning;
    void (*on_tuning)(void *context, const char *key, const json_t *record);

    /* Called before each compile, and after it with a NULL `kernel`; by one thread at a time. If
     * the compiler crashes or hangs in between, the caller can store a tuning record under `key` to
     * prevent a repeat: a "failure" member forbids the program, and a "suspicion" member has it
     * compiled alone, so that the next crash can be blamed on one program. */
    void (*on_compile)(void *context, const char *key, const char *kernel);
    void *context;
} DeviceOptions;

bool device_open(const DeviceOptions *options, Device **ret, Error *error);
void device_free(Device *device);
DEFINE_CLEANUP(Device, device_free)

/* The device's entry in devices_list; borrowed. */
json_t *device_description(const Device *device);

/* Stops the on_tuning and on_compile callbacks, and all use of the binary cache. */
void device_stop_storing(Device *device);

/* Whether the driver failed in a way that only a new process recovers from. */
bool device_is_lost(const Device *device);

/* Checks OpenCL's event timestamps against the wall clock, unless they have already passed or have
 * recently failed. Until they pass, everything is timed by the wall clock. Returns false only if
 * the device is lost. */
bool device_test_clock(Device *device, Error *error);
const char *device_clock(const Device *device);         /* "event" or "wall" */
const char *device_clock_problem(const Device *device); /* why the test failed, or NULL */

typedef struct {
    double bandwidth_gbs; /* read plus written */
    double f32_gflops;
    double int8_gops;
    double launch_ms;      /* what one more empty kernel adds to a run */
    double round_trip_ms;  /* a run of one empty kernel */
    double checked_excess; /* how many times faster a job still ran after a recheck, or 0 */
} Peaks;

/* The device's peak rates, for the roofline. They are measured once, then kept with the tuning
 * records. */
bool device_peaks(Device *device, Peaks *ret, Error *error);
bool device_has_peaks(const Device *device);
void device_keep_peaks(Device *device, const Peaks *peaks);

/* Measures them again, and keeps the better of each figure. */
bool device_improve_peaks(Device *device, Peaks *peaks, Error *error);

/* A hash of every kernel's source. */
const char *kernel_source_hash(void);
