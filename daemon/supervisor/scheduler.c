#include "daemon/supervisor/scheduler.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/board/board.h"
#include "daemon/supervisor/workers.h"
#include "store/leases.h"

static const json_t *get_inventory(void *context)
{
    return ((Supervisor *)context)->inventory;
}

static json_t *describe_worker(const Slot *slot)
{
    static const char *const NAMES[] = {[WORKER_DOWN] = "starting",
                                        [WORKER_STARTING] = "starting",
                                        [WORKER_IDLE] = "idle",
                                        [WORKER_BUSY] = "busy"};
    return json_pack("{s:o?,s:s,s:i,s:s?}", "pid",
                     slot->child ? json_integer(child_pid(slot->child)) : NULL, "state",
                     slot->problem ? "unavailable" : NAMES[slot->state], "restarts",
                     MAX(slot->starts - 1, 0), "error", slot->problem);
}

static json_t *describe_run(const Run *run)
{
    if (!run->id)
        return json_null();
    return json_pack("{s:I,s:O?,s:b}", "id", (json_int_t)run->id, "progress", run->progress,
                     "cancelled", run->cancelled);
}

/* How long a job posted now would wait, from the durations of recent jobs; NAN without any. */
static bool estimate_wait(const Slot *slot, double *ret_ms, Error *error)
{
    const Supervisor *supervisor = slot->supervisor;
    *ret_ms = 0;
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        const Slot *other = &supervisor->slots[i];
        if (other != slot && supervisor->config->concurrent_devices)
            continue;
        int64_t queued;
        if (!store_count_jobs(supervisor->store, other->id, JOB_QUEUED, &queued, error))
            return false;
        double typical_ms = other->typical_job_ms > 0 ? other->typical_job_ms : NAN;
        if (queued)
            *ret_ms += (double)queued * typical_ms;
        if (other->run.id)
            *ret_ms += typical_ms - MIN(monotonic_ms() - other->run.started_ms, typical_ms);
    }
    return true;
}

static void add_sensors(const Slot *slot, json_t *device)
{
    const Config *config = slot->supervisor->config;
    json_t *sensors = board_snapshot(config->sysfs_root, config->power_sensor);
    bool is_gpu = strcmp(json_get_string(slot->device, "type"), "gpu") == 0;
    json_object_update_new(
        device, json_pack("{s:O?,s:O?,s:o}", "clock_mhz",
                          json_object_get(sensors, is_gpu ? "gpu_mhz" : "cpu_mhz"), "temperature_c",
                          json_object_get(sensors, "temperature_c"), "sensors", sensors));
}

static void add_clock(const Slot *slot, json_t *device)
{
    bool is_opencl = text_has_word("gpu cpu", json_get_string(slot->device, "type"));
    const char *clock = json_string_value(json_object_get(slot->clock, "clock"));
    json_object_update_new(device,
                           json_pack("{s:s?,s:O?}", "clock", is_opencl ? clock : "wall",
                                     "clock_problem", json_object_get(slot->clock, "problem")));
}

static const char *health_of(const Slot *slot, bool drained)
{
    if (slot->problem)
        return "unavailable";
    if (slot->supervisor->store_problem)
        return "stalled";
    if (drained)
        return slot->run.id ? "draining" : "drained";
    return "ok";
}

static bool describe_device(void *context, const char *id, json_t **ret, Error *error)
{
    const Supervisor *supervisor = context;
    const Slot *slot = slot_find(supervisor, id);
    CLEANUP(json_decref) json_t *lease = NULL;
    CLEANUP(json_decref) json_t *drain = NULL;
    int64_t queued;
    double wait_ms;
    if (!store_lease_on(supervisor->store, id, &lease, error) ||
        !store_drain(supervisor->store, id, &drain, error) ||
        !store_count_jobs(supervisor->store, id, JOB_QUEUED, &queued, error) ||
        !estimate_wait(slot, &wait_ms, error))
        return false;
    const char *health = health_of(slot, drain);
    const json_t *first = json_at(supervisor->inventory, "devices/0");
    bool available = strcmp(health, "ok") == 0;
    *ret = json_copy(slot->device);
    json_object_update_new(
        *ret,
        json_pack("{s:b,s:s,s:b,s:o,s:o,s:I,s:o,s:O?,s:O?}", "default", slot->device == first,
                  "health", health, "available", available, "worker", describe_worker(slot),
                  "running", describe_run(&slot->run), "queued", (json_int_t)queued,
                  "expected_wait_s", json_number_or_null(available ? round(wait_ms) / 1000 : NAN),
                  "lease", lease, "drain", drain));
    add_clock(slot, *ret);
    add_sensors(slot, *ret);
    return true;
}

static const json_t *get_progress(void *context, int64_t job)
{
    const Supervisor *supervisor = context;
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (supervisor->slots[i].run.id == job)
            return supervisor->slots[i].run.progress;
    return NULL;
}

static char *find_obstacle(void *context, const JobStatus *job)
{
    const Supervisor *supervisor = context;
    const Slot *slot = slot_find(supervisor, job->device);
    if (!slot)
        return must_format("%s was not found since the daemon last started", job->device);
    if (slot->problem)
        return must_format("%s is unavailable: %s", slot->id, slot->problem);
    if (supervisor->store_problem)
        return must_strdup(supervisor->store_problem);
    CLEANUP(json_decref) json_t *drain = NULL;
    CLEANUP(json_decref) json_t *lease = NULL;
    Error unknown;
    if (store_drain(supervisor->store, slot->id, &drain, &unknown) && drain)
        return must_format("%s is drained", slot->id);
    if (store_lease_on(supervisor->store, slot->id, &lease, &unknown) && lease &&
        strcmp(json_get_string(lease, "id"), job->lease.text) != 0)
        return must_format("%s is leased to \"%s\"", slot->id, json_get_string(lease, "owner"));
    return NULL;
}

static void on_store_changed(void *context)
{
    Supervisor *supervisor = context;
    supervisor->dispatch_at_ms = 0;
    /* Elsewhere it is the end of a job that calls for retention. */
    if (supervisor->config->api.hub)
        supervisor->upkeep_at_ms = 0;
}

static void on_tuning_changed(void *context, const char *fingerprint, bool was_deleted)
{
    const Supervisor *supervisor = context;
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        Slot *slot = &supervisor->slots[i];
        if (fingerprint && strcmp(json_get_string(slot->device, "fingerprint"), fingerprint) != 0)
            continue;
        slot->lacks_tuning = true;
        slot->is_outdated |= was_deleted;
        if (was_deleted)
            json_object_clear(slot->new_tuning);
    }
}

static void inspect(void *context, char *task, InspectionDone *done, void *caller)
{
    inspections_add(((Supervisor *)context)->inspections, task, done, caller);
}

Scheduler scheduler_of(Supervisor *supervisor)
{
    return (Scheduler){.context = supervisor,
                       .inventory = get_inventory,
                       .describe_device = describe_device,
                       .progress = get_progress,
                       .obstacle = find_obstacle,
                       .store_changed = on_store_changed,
                       .tuning_changed = on_tuning_changed,
                       .inspect = inspect};
}
