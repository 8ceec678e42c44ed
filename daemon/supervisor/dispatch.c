#include "daemon/supervisor/dispatch.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/supervisor/rescan.h"
#include "daemon/supervisor/workers.h"
#include "store/files/files.h"
#include "store/jobs/queue.h"
#include "store/jobs/retention.h"
#include "store/leases.h"
#include "store/tuning.h"

#define RETRY_MS 1000
#define RETENTION_INTERVAL_MS 3600000

/* A running job outlives its lease, and may then be put back into the queue. */
#define LEASE_HAS_ENDED "its lease has ended"

/* The weight of the latest job in a device's typical duration. */
#define RECENT_WEIGHT 0.1

static void announce_devices(Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        api_device_changed(supervisor->api, supervisor->slots[i].id);
}

static bool store_new_tuning(Slot *slot, Error *error)
{
    if (json_object_size(slot->new_tuning) &&
        !store_put_tuning(slot->supervisor->store, json_get_string(slot->device, "fingerprint"),
                          slot->new_tuning, error))
        return false;
    json_object_clear(slot->new_tuning);
    return true;
}

static bool store_outcome(Slot *slot, Error *error)
{
    Supervisor *supervisor = slot->supervisor;
    const Run *run = &slot->run;
    const char *state = json_get_string(run->outcome, "state");
    if (!(*state ? store_finish_job(supervisor->store, run->id, run->outcome, error)
                 : store_requeue_job(supervisor->store, run->id, error)))
        return false;
    if (!*state)
        supervisor->why_stranded = LEASE_HAS_ENDED;
    if (strcmp(state, "done") == 0) {
        double weight = slot->typical_job_ms > 0 ? RECENT_WEIGHT : 1;
        slot->typical_job_ms += weight * (monotonic_ms() - run->started_ms - slot->typical_job_ms);
    }
    if (json_object_size(json_object_get(run->outcome, "kept")))
        supervisor->last_to_keep = run->id;
    /* Another pass frees the uploads that the job had pinned. */
    supervisor->upkeep_at_ms = supervisor->dispatch_at_ms = 0;
    run_done(&slot->run);
    api_jobs_changed(supervisor->api);
    api_device_changed(supervisor->api, slot->id);
    return true;
}

/* A job that was cancelled may be deleted before its worker has stopped. */
static bool read_run(const Slot *slot, JobStatus *ret, Error *error)
{
    *ret = (JobStatus){.state = JOB_CANCELLED};
    return store_job_status(slot->supervisor->store, slot->run.id, ret, error) ||
           error->kind == ERROR_NOT_FOUND;
}

/* A cancel is stored first, and reaches the worker here. */
static bool notice_cancel(Slot *slot, Error *error)
{
    if (slot->state != WORKER_BUSY || slot->run.cancelled)
        return true;
    JobStatus job;
    if (!read_run(slot, &job, error))
        return false;
    if (job.state != JOB_RUNNING)
        slot_cancel_job(slot);
    return true;
}

/* The jobs that may run on a device now: none during a drain, and during a lease only its own. */
static bool find_head(const Slot *slot, QueueHead *ret, Error *error)
{
    Store *store = slot->supervisor->store;
    CLEANUP(json_decref) json_t *drain = NULL;
    CLEANUP(json_decref) json_t *lease = NULL;
    *ret = (QueueHead){0};
    return store_drain(store, slot->id, &drain, error) &&
           store_lease_on(store, slot->id, &lease, error) &&
           (drain || store_queue_head(store, slot->id,
                                      json_string_value(json_object_get(lease, "id")), ret, error));
}

/* One job for each failed start: a client learns the cause, and a passing fault costs few jobs. */
static bool fail_oldest_job(Slot *slot, Error *error)
{
    QueueHead head;
    if (!find_head(slot, &head, error))
        return false;
    CLEANUP(json_decref)
    json_t *outcome =
        json_pack("{s:s,s:{s:s,s:s++}}", "state", "failed", "error", "title", "Device unavailable",
                  "detail", slot->id, " is unavailable: ", slot->problem);
    if (head.oldest && !store_finish_job(slot->supervisor->store, head.oldest, outcome, error))
        return false;
    slot->owes_failure = false;
    api_jobs_changed(slot->supervisor->api);
    return true;
}

static bool settle_slot(Slot *slot, Error *error)
{
    return notice_cancel(slot, error) && store_new_tuning(slot, error) &&
           (!slot->run.outcome || store_outcome(slot, error)) &&
           (!slot->owes_failure || !slot->problem || fail_oldest_job(slot, error));
}

static bool expire_leases(Supervisor *supervisor, Error *error)
{
    /* Not yet: a renewal that came in time may be waiting for its turn. */
    if (api_has_waiting_writes(supervisor->api)) {
        supervisor->dispatch_at_ms = 0;
        return true;
    }
    double next_ms;
    bool any_expired;
    bool checked = store_expire_leases(supervisor->store, &any_expired, &next_ms, error);
    if (any_expired)
        supervisor->why_stranded = "its lease expired";
    if (!checked)
        return false;
    supervisor->lease_ends_ms = next_ms;
    return true;
}

/* A batch at a time, since a lease may have had a large suite. */
static bool cancel_stranded_jobs(Supervisor *supervisor, Error *error)
{
    bool more;
    if (!supervisor->why_stranded)
        return true;
    if (!store_cancel_stranded_jobs(supervisor->store, supervisor->why_stranded, &more, error))
        return false;
    if (more)
        supervisor->dispatch_at_ms = 0;
    else
        supervisor->why_stranded = NULL;
    api_jobs_changed(supervisor->api);
    announce_devices(supervisor);
    return true;
}

/* A board's devices share memory and heat, so by default they take turns. Even where they need not,
 * a lease of the whole host waits until other people's jobs have ended. */
static bool host_is_free(const Supervisor *supervisor, bool *ret, Error *error)
{
    *ret = !any_job_runs(supervisor);
    if (*ret || !supervisor->config->concurrent_devices)
        return true;
    CLEANUP(json_decref) json_t *lease = NULL;
    if (!store_lease_on(supervisor->store, NULL, &lease, error))
        return false;
    *ret = true;
    for (size_t i = 0; i < supervisor->slot_count && json_is_null(json_object_get(lease, "device"));
         i++) {
        JobStatus job;
        if (!supervisor->slots[i].run.id)
            continue;
        if (!read_run(&supervisor->slots[i], &job, error))
            return false;
        *ret &= strcmp(job.lease.text, json_get_string(lease, "id")) == 0;
    }
    return true;
}

typedef struct {
    Slot *slot; /* NULL if there is no such job */
    int64_t job;
} Pick;

/* Among the jobs that could start now. */
static bool find_candidates(Supervisor *supervisor, Pick *ret_oldest, Pick *ret_urgent,
                            Error *error)
{
    Pick oldest = {0}, urgent = {0};
    int32_t priority = 0;
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        Slot *slot = &supervisor->slots[i];
        QueueHead head = {0};
        if (slot->state == WORKER_IDLE && !slot->is_outdated && !find_head(slot, &head, error))
            return false;
        if (!head.oldest)
            continue;
        if (!oldest.job || head.oldest < oldest.job)
            oldest = (Pick){slot, head.oldest};
        if (!urgent.job || head.priority > priority ||
            (head.priority == priority && head.most_urgent < urgent.job)) {
            urgent = (Pick){slot, head.most_urgent};
            priority = head.priority;
        }
    }
    *ret_oldest = oldest;
    *ret_urgent = urgent;
    return true;
}

static bool start_next_job(Supervisor *supervisor, Error *error)
{
    /* Here too, or a queue that is never empty would leave no moment for it. */
    rescan_advance(supervisor);
    if (rescan_is_under_way(supervisor))
        return true;
    bool is_free;
    Pick oldest = {0}, urgent = {0};
    if (!host_is_free(supervisor, &is_free, error) ||
        (is_free && !find_candidates(supervisor, &oldest, &urgent, error)))
        return false;
    if (!oldest.slot)
        return true;
    Pick pick = oldest.slot->overtakes < MAX_OVERTAKES ? urgent : oldest;
    char *order;
    double timeout_s;
    if (!store_start_job(supervisor->store, pick.job, &order, &timeout_s, error))
        return false;
    oldest.slot->overtakes = pick.job == oldest.job ? 0 : oldest.slot->overtakes + 1;
    slot_begin_job(pick.slot, pick.job, order, timeout_s);
    api_jobs_changed(supervisor->api);
    return true;
}

/* Between jobs, so that the disk is quiet while one is timed. A batch at a time. */
static bool keep_limits(Supervisor *supervisor, Error *error)
{
    const Config *config = supervisor->config;
    Retention retention = {config->retention_jobs, config->retention_days};
    bool more = false;
    if (!store_trim_kept_tensors(supervisor->store, (int64_t)config->kept_tensors_mb << 20,
                                 supervisor->last_to_keep, &more, error) ||
        (!more && !store_apply_retention(supervisor->store, &retention, &more, error)))
        return false;
    supervisor->upkeep_at_ms =
        more ? 0 : (retention.max_days > 0 ? monotonic_ms() + RETENTION_INTERVAL_MS : INFINITY);
    return true;
}

static bool write_changes(Supervisor *supervisor, Error *error)
{
    Store *store = supervisor->store;
    /* First, since it needs no room and may make some. */
    if (!supervisor->stopping && !inspections_pending(supervisor->inspections) &&
        !api_has_waiting_writes(supervisor->api) && !store_sweep_files(store, error))
        return false;
    if (!supervisor->recovered) {
        if (!store_recover_jobs(store, error))
            return false;
        supervisor->recovered = true;
        supervisor->why_stranded = LEASE_HAS_ENDED;
        api_jobs_changed(supervisor->api);
    }
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (!settle_slot(&supervisor->slots[i], error))
            return false;
    if (supervisor->stopping)
        return true;

    bool takes_turns = !supervisor->config->concurrent_devices;
    bool upkeep_is_due =
        supervisor->upkeep_at_ms <= monotonic_ms() && !(takes_turns && any_job_runs(supervisor));
    return expire_leases(supervisor, error) && cancel_stranded_jobs(supervisor, error) &&
           (!upkeep_is_due || keep_limits(supervisor, error)) && start_next_job(supervisor, error);
}

/* `problem` is NULL if there is none. */
static void note_store_problem(Supervisor *supervisor, const char *problem)
{
    if (!problem == !supervisor->store_problem)
        return;
    if (problem)
        log_error("no job can start or end until this is put right: %s", problem);
    else
        log_info("the state folder can be written again");
    free(supervisor->store_problem);
    supervisor->store_problem = problem ? must_strdup(problem) : NULL;
    announce_devices(supervisor);
}

/* A write that finds the disk full must not keep retention from its turn. */
static bool has_made_room(Supervisor *supervisor)
{
    int64_t seq = store_seq(supervisor->store);
    Error ignored;
    return !supervisor->stopping && keep_limits(supervisor, &ignored) &&
           store_seq(supervisor->store) > seq;
}

double dispatch_advance(Supervisor *supervisor)
{
    if (api_is_writing(supervisor->api))
        return INFINITY;
    if (supervisor->dispatch_at_ms > monotonic_ms())
        return supervisor->dispatch_at_ms;
    supervisor->dispatch_at_ms = INFINITY;
    Error error;
    bool written = write_changes(supervisor, &error);
    note_store_problem(supervisor, written ? NULL : error.detail);
    if (!written && error.kind == ERROR_NO_SPACE && has_made_room(supervisor))
        return supervisor->dispatch_at_ms = 0;

    double upkeep_ms = any_job_runs(supervisor) ? INFINITY : supervisor->upkeep_at_ms;
    supervisor->dispatch_at_ms =
        written ? fmin(supervisor->dispatch_at_ms, fmin(supervisor->lease_ends_ms, upkeep_ms))
                : monotonic_ms() + RETRY_MS;
    return supervisor->dispatch_at_ms;
}
