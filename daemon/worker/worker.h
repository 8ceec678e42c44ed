/* A worker: one device, and what stays warm between its jobs. */
#pragma once

#include "daemon/board/cpus.h"
#include "daemon/runtimes/runtime.h"
#include "daemon/worker/channel.h"
#include "daemon/worker/plan_cache.h"
#include "daemon/worker/reference_cache.h"

/* Its constant strings, `config` and `description` are borrowed from the start message. */
typedef struct {
    Channel *channel;
    Cancellation cancellation;
    const char *state_dir, *sysfs_root;
    const char *power_sensor; /* NULL unless the config names one */
    bool may_pin_governor, may_run_user_kernels;
    bool is_spent; /* see worker_spend */
    uint64_t memory_budget;

    const json_t *config;
    Device *device;         /* NULL unless it is an OpenCL device */
    const Runtime *runtime; /* NULL unless it is another runtime */
    char *program_cache;
    json_t *description;
    json_t *warnings; /* for every result */
    json_t *tuning;
    json_t *environment;

    /* Whatever is timed runs on the pinned cores, and the rest on all. */
    cpu_set_t all_cpus, pinned_cpus;

    PlanCache plans;
    ReferenceCache references;
} Worker;

/* Before a user's kernel runs, which may damage anything in the process. From then on the worker
 * stores nothing that a later job would read, and it ends after this job. */
void worker_spend(Worker *worker);

/* Answers a "job" message with its "finished" message. */
json_t *worker_run_job(Worker *worker, const json_t *message);

/* {"title", "detail"}, with "pointer" if a field is at fault. */
json_t *worker_error_json(const Error *error);
