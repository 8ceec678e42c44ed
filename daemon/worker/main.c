/* The children's entry points, and the worker's message loop. */
#include <string.h>

#include "base/version.h"
#include "daemon/board/board.h"
#include "daemon/protocol.h"
#include "daemon/worker/worker.h"

#define REFERENCE_DEVICE_ID "cpu"

static const char *config_text(const json_t *config, const char *key, const char *fallback)
{
    const char *text = json_get_string(config, key);
    return text[0] ? text : fallback;
}

static uint64_t config_bytes(const json_t *config, const char *key)
{
    return (uint64_t)json_get_number(config, key, 0) << 20;
}

static json_t *reference_device(void)
{
    return json_pack("{s:s, s:s, s:s, s:s, s:s}", "id", REFERENCE_DEVICE_ID, "name", "C reference",
                     "type", "reference", "driver", "nnbenchd " NNBENCHD_VERSION, "fingerprint",
                     "reference");
}

int devices_main(int socket)
{
    CLEANUP(channel_free) Channel *channel = channel_new(socket);
    CLEANUP(json_decref) json_t *message = channel_receive(channel);
    if (!message)
        return EXIT_FAILURE;
    const json_t *config = json_object_get(message, "config");
    json_t *list = devices_list(json_object_get(config, "opencl_libraries"),
                                config_text(config, "sysfs_root", "/sys"));
    json_array_append_new(json_object_get(list, "devices"), reference_device());
    channel_send(channel, list);
    return EXIT_SUCCESS;
}

json_t *worker_error_json(const Error *error)
{
    return json_pack("{s:s, s:o, s:s*}", "title", error_title(error->kind), "detail",
                     json_text(error->detail), "pointer",
                     error->pointer[0] ? error->pointer : NULL);
}

static void report_tuning(void *channel, const char *key, const json_t *record)
{
    channel_send(channel, json_pack("{s:s, s:s, s:o}", "type", "tuning", "key", key, "record",
                                    json_deep_copy(record)));
}

static void report_compile(void *channel, const char *key, const char *kernel)
{
    channel_send(channel, json_pack("{s:s, s:s, s:o}", "type", "compile", "key", key, "kernel",
                                    json_text(kernel)));
}

static bool open_device(Worker *worker, const json_t *start, Error *error)
{
    const json_t *config = json_object_get(start, "config");
    const char *id = json_get_string(worker->description, "id");
    if (strcmp(id, REFERENCE_DEVICE_ID) == 0)
        return true;
    if (strcmp(json_get_string(worker->description, "type"), "runtime") == 0)
        return runtime_open(worker->description, config, &worker->runtime, error);
    DeviceOptions options = {
        .id = id,
        .fingerprint = json_get_string(worker->description, "fingerprint"),
        .twin = (int)json_get_number(start, "twin", 0),
        .libraries = json_object_get(config, "opencl_libraries"),
        .program_cache = worker->program_cache,
        /* A driver holds about a megabyte for each, and the cache on disk brings them back. */
        .kept_programs = (int)CLAMP(worker->plans.budget >> 21, 16, 1024),
        .program_cache_bytes = config_bytes(config, "program_cache_mb"),
        .memory_budget = worker->memory_budget,
        .tuning = worker->tuning,
        .on_tuning = report_tuning,
        .on_compile = report_compile,
        .context = worker->channel,
    };
    if (!device_open(&options, &worker->device, error))
        return false;

    /* A GPU that has dropped out leaves its place in the list to the next device. */
    const json_t *opened = device_description(worker->device);
    if (strcmp(json_get_string(opened, "fingerprint"),
               json_get_string(worker->description, "fingerprint")) != 0)
        return fail(error, ERROR_DEVICE,
                    "%s was %s when the daemon started, but is now %s (%s): restart the daemon", id,
                    json_get_string(worker->description, "name"), json_get_string(opened, "name"),
                    json_get_string(opened, "driver"));
    return true;
}

/* Before the driver starts its threads, which inherit the cores. */
static void pin_cpus(Worker *worker, const char *choice)
{
    Error error;
    worker->all_cpus = worker->pinned_cpus = cpus_allowed();
    if (!cpus_choose(worker->sysfs_root, choice, &worker->all_cpus, &worker->pinned_cpus, &error))
        warning_add(worker->warnings, "cpus_not_pinned", "%s.", error.detail);
    cpus_allow(&worker->pinned_cpus);
}

static json_t *describe_environment(const Worker *worker)
{
    cpu_set_t cpus = cpus_allowed();
    CLEANUP(free) char *cpu_list = cpu_list_text(&cpus);
    const json_t *device = worker->description;
    json_t *environment = board_identity(worker->sysfs_root);
    json_object_update_new(
        environment,
        json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s}", "device", json_get_string(device, "name"),
                  "device_type", json_get_string(device, "type"), "driver",
                  json_get_string(device, "driver"), "fingerprint",
                  json_get_string(device, "fingerprint"), "worker_cpus", cpu_list, "version",
                  NNBENCHD_VERSION, "kernel_source_hash", kernel_source_hash()));
    return environment;
}

static bool worker_start(Worker *worker, const json_t *start, Error *error)
{
    const json_t *config = json_object_get(start, "config");
    json_t *tuning = json_object_get(start, "tuning");
    worker->cancellation = (Cancellation){channel_is_cancelled, worker->channel};
    worker->config = config;
    worker->state_dir = config_text(config, "state_dir", ".");
    worker->sysfs_root = config_text(config, "sysfs_root", "/sys");
    worker->power_sensor = config_text(config, "power_sensor", NULL);
    worker->may_pin_governor = json_is_true(json_object_get(config, "allow_governor_pinning"));
    worker->may_run_user_kernels = json_is_true(json_object_get(config, "allow_custom_kernels"));
    worker->memory_budget = config_bytes(config, "memory_budget_mb");
    worker->description = json_object_get(start, "device");
    worker->program_cache = must_format("%s/programs", worker->state_dir);
    worker->tuning = json_is_object(tuning) ? json_incref(tuning) : json_object();
    worker->warnings = json_array();
    json_array_extend(worker->warnings, json_object_get(start, "warnings"));

    worker->plans.budget = config_bytes(config, "plan_cache_mb");
    if (worker->memory_budget > 0)
        worker->plans.budget = MIN(worker->plans.budget, worker->memory_budget);
    worker->references =
        reference_cache_open(worker->state_dir, config_bytes(config, "reference_cache_mb"));

    pin_cpus(worker, config_text(config, "worker_cpus", "big"));
    if (!open_device(worker, start, error))
        return false;
    worker->environment = describe_environment(worker);
    return true;
}

void worker_spend(Worker *worker)
{
    worker->is_spent = true;
    worker->references.budget = 0;
    device_stop_storing(worker->device);
}

static void worker_done(Worker *worker)
{
    if (worker->is_spent)
        _exit(EXIT_SUCCESS);
    /* A lost driver may never return from a release. */
    if (worker->device && device_is_lost(worker->device))
        _exit(EXIT_FAILURE);
    plan_cache_done(&worker->plans);
    reference_cache_done(&worker->references);
    device_free(worker->device);
    free(worker->program_cache);
    json_decref(worker->tuning);
    json_decref(worker->warnings);
    json_decref(worker->environment);
}

/* A cancel that comes here is for a job that has just finished. */
static void serve(Worker *worker)
{
    while (!worker->device || !device_is_lost(worker->device)) {
        CLEANUP(json_decref) json_t *message = channel_receive(worker->channel);
        if (!message)
            return;
        const char *type = json_get_string(message, "type");
        if (strcmp(type, "job") == 0)
            channel_send(worker->channel, worker_run_job(worker, message));
        else if (strcmp(type, "tuning") == 0)
            json_object_update(worker->tuning, json_object_get(message, "records"));
    }
}

int worker_main(int socket)
{
    CLEANUP(channel_free) Channel *channel = channel_new(socket);
    CLEANUP(json_decref) json_t *start = channel_receive(channel);
    if (!start)
        return EXIT_FAILURE;

    Worker worker = {.channel = channel};
    Error error;
    bool started = worker_start(&worker, start, &error);
    if (started) {
        channel_send(channel, json_pack("{s:s, s:s}", "type", "ready", "driver",
                                        json_get_string(worker.description, "driver")));
        serve(&worker);
    } else {
        channel_send(channel, json_pack("{s:s, s:o}", "type", "unavailable", "error",
                                        worker_error_json(&error)));
    }
    worker_done(&worker);
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
