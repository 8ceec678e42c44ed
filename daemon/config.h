/* The daemon's settings. docs/configuration.md explains each key. */
#pragma once

#include "api/api.h"

typedef struct {
    json_t *values; /* as they were given; owns the strings and lists below */

    const char *listen, *state_dir;
    bool allow_unauthenticated;
    ApiOptions api;

    bool concurrent_devices;
    double device_list_timeout_s, worker_start_timeout_s, inspect_timeout_s, device_grace_s;
    double compile_timeout_s, device_scan_s;

    int32_t kept_tensors_mb;
    int64_t retention_jobs;
    double retention_days;

    /* For the children. */
    const char *sysfs_root, *power_sensor, *worker_cpus;
    json_t *opencl_libraries;
    int32_t memory_budget_mb, plan_cache_mb, program_cache_mb, reference_cache_mb;
    bool allow_governor_pinning;

    /* For the workers of other runtimes. */
    const char *onnxruntime_library, *onnxruntime_accelerator, *onnxruntime_options;
    const char *litert_library, *litert_accelerator, *litert_options;
    const char *tflite_library, *tflite_delegate, *tflite_options;
    const char *llama_bench, *llama_options;
    int32_t runtime_threads;
} Config;

/* `path` may be NULL. `overrides` is {key: value} from the command line, and wins over the file. */
bool config_load(const char *path, json_t *overrides, Config **ret, Error *error);
void config_free(Config *config);
DEFINE_CLEANUP(Config, config_free)

/* Every key that has a value. */
json_t *config_json(const Config *config);
