#include "daemon/supervisor/workers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_print.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/board/board.h"
#include "daemon/supervisor/compiles.h"
#include "store/jobs/queue.h"
#include "store/tuning.h"

#define FIRST_BACK_OFF_MS 250.0
#define LONGEST_BACK_OFF_MS 30000.0

/* An idle worker that dies sooner than this is backed off from, like one that cannot start. */
#define SETTLED_MS 2000

/* Long enough for a compiler to finish the kernel at hand, so that the worker stays warm. */
#define CANCEL_GRACE_MS 5000

#define STOP_GRACE_MS 2000

#define MAX_LATER_DEVICES 16

static void set_state(Slot *slot, WorkerState state, double deadline_ms)
{
    Supervisor *supervisor = slot->supervisor;
    slot->state = state;
    slot->deadline_ms = deadline_ms;
    supervisor->dispatch_at_ms = 0;
    api_device_changed(supervisor->api, slot->id);
}

static void fail_job(Slot *slot, const char *title, const char *detail)
{
    log_warning("job %" PRId64 " on %s: %s", slot->run.id, slot->id, detail);
    slot->run.outcome = json_pack("{s:s,s:{s:s,s:s}}", "state", "failed", "error", "title", title,
                                  "detail", detail);
}

/* Whether its job was cut short by the compiler, and is to start again on the next worker. */
static bool job_awaits_worker(const Slot *slot)
{
    return slot->run.id && !slot->run.outcome && slot->state != WORKER_BUSY;
}

static void send_job(Slot *slot)
{
    child_send_text(slot->child, slot->run.order);
    set_state(slot, WORKER_BUSY, slot->run.started_ms + 1000 * slot->run.timeout_s);
}

/* The worker has ended, or has been told to. */
static void go_down(Slot *slot, bool back_off)
{
    slot->child = NULL;
    json_object_clear(slot->compiling);
    governor_restore(slot->supervisor->config->state_dir, slot->id);
    double delay_ms =
        back_off ? fmin(ldexp(FIRST_BACK_OFF_MS, slot->setbacks), LONGEST_BACK_OFF_MS) : 0;
    slot->setbacks = back_off ? MIN(slot->setbacks + 1, 32) : 0;
    set_state(slot, WORKER_DOWN, monotonic_ms() + delay_ms);
}

static void fail_start(Slot *slot, const char *cause)
{
    if (job_awaits_worker(slot))
        fail_job(slot, "Device unavailable", cause);
    if (!slot->problem)
        slot->failing_since_ms = monotonic_ms();
    if (!slot->problem || strcmp(slot->problem, cause) != 0)
        log_warning("%s is unavailable, and will be tried again: %s", slot->id, cause);
    free(slot->problem);
    slot->problem = must_strdup(cause);
    slot->owes_failure =
        monotonic_ms() - slot->failing_since_ms >= 1000 * slot->supervisor->config->device_grace_s;
    go_down(slot, true);
}

static void on_ready(Slot *slot, const json_t *message)
{
    json_object_set(slot->device, "driver", json_object_get(message, "driver"));
    if (slot->problem)
        log_info("%s is available again", slot->id);
    free(TAKE(slot->problem));
    slot->ready_ms = monotonic_ms();
    if (job_awaits_worker(slot) && !slot->supervisor->stopping)
        send_job(slot);
    else
        set_state(slot, WORKER_IDLE, INFINITY);
}

static void on_finished(Slot *slot, json_t *message)
{
    const char *state = json_get_string(message, "state");
    if (!text_has_word("done failed cancelled", state))
        fail_job(slot, error_title(ERROR_INTERNAL), "the worker reported no known state");
    else if (slot->supervisor->stopping && strcmp(state, "cancelled") == 0)
        slot->run.outcome = json_object();
    else
        slot->run.outcome = json_incref(message);

    if (json_is_true(json_object_get(message, "restart"))) {
        child_dismiss(slot->child);
        go_down(slot, false);
    } else {
        slot->setbacks = 0;
        set_state(slot, WORKER_IDLE, INFINITY);
    }
}

static void on_message(void *owner, json_t *message)
{
    Slot *slot = owner;
    const char *type = json_get_string(message, "type");
    bool about_job = slot->state == WORKER_BUSY &&
                     json_integer_value(json_object_get(message, "id")) == slot->run.id;
    if (strcmp(type, "ready") == 0 && slot->state == WORKER_STARTING) {
        on_ready(slot, message);
    } else if (strcmp(type, "unavailable") == 0 && slot->state == WORKER_STARTING) {
        child_dismiss(slot->child);
        fail_start(slot, json_get_string(json_object_get(message, "error"), "detail"));
    } else if (strcmp(type, "tuning") == 0) {
        json_object_set(slot->new_tuning, json_get_string(message, "key"),
                        json_object_get(message, "record"));
        slot->supervisor->dispatch_at_ms = 0;
    } else if (strcmp(type, "compile") == 0) {
        compiles_note(slot, message);
    } else if (strcmp(type, "clock") == 0) {
        json_decref(slot->clock);
        slot->clock = json_incref(message);
    } else if (strcmp(type, "progress") == 0 && about_job) {
        json_decref(slot->run.progress);
        slot->run.progress = json_incref(json_object_get(message, "progress"));
        api_progress_changed(slot->supervisor->api, slot->run.id, slot->id, slot->run.progress);
    } else if (strcmp(type, "finished") == 0 && about_job) {
        on_finished(slot, message);
    }
}

/* For an error: what the job was doing. The caller frees it. */
static char *phase_note(const Run *run)
{
    const char *phase = json_get_string(run->progress, "phase");
    return *phase ? must_format(", in the phase \"%s\"", phase) : must_strdup("");
}

static void on_end(void *owner, const ChildEnd *end)
{
    Slot *slot = owner;
    bool stopping = slot->supervisor->stopping;
    CLEANUP(free) char *phase = phase_note(&slot->run);
    CLEANUP(free) char *cause = must_format("the worker %s%s", end->cause, phase);
    if (slot->state == WORKER_BUSY) {
        /* A worker that was dying already when it was sent the job says nothing about the job. */
        bool never_began =
            end->left_unread && !slot->run.progress && slot->last_requeued != slot->run.id;
        if (stopping || never_began) {
            slot->last_requeued = slot->run.id;
            slot->run.outcome = json_object();
        } else if (!(end->crashed && compiles_blame(slot, end->cause)) || slot->run.cancelled) {
            fail_job(slot, "Worker died", cause);
        }
        go_down(slot, false);
    } else if (stopping) {
        go_down(slot, false);
    } else if (slot->state == WORKER_STARTING) {
        fail_start(slot, cause);
    } else {
        log_warning("%s: %s while idle", slot->id, cause);
        go_down(slot, monotonic_ms() - slot->ready_ms < SETTLED_MS);
    }
}

/* Takes over the message. The stored records go in as text: only the worker needs them parsed. */
static bool send_with_tuning(Slot *slot, json_t *message, const char *key, Error *error)
{
    CLEANUP(free) char *text = json_print(message);
    CLEANUP(free) char *records = NULL;
    json_decref(message);
    if (!store_device_tuning(slot->supervisor->store, json_get_string(slot->device, "fingerprint"),
                             &records, error))
        return false;
    json_splice(&text, key, records);
    child_send_text(slot->child, text);
    if (json_object_size(slot->new_tuning))
        child_send(slot->child,
                   json_pack("{s:s,s:O}", "type", "tuning", "records", slot->new_tuning));
    slot->lacks_tuning = false;
    return true;
}

static json_t *start_message(const Slot *slot)
{
    const Supervisor *supervisor = slot->supervisor;
    int twin = 0;
    for (const Slot *other = supervisor->slots; other < slot; other++)
        twin += json_equal(json_object_get(other->device, "fingerprint"),
                           json_object_get(slot->device, "fingerprint"));
    return json_pack("{s:s,s:o,s:O,s:i,s:O?}", "type", "start", "config",
                     config_json(supervisor->config), "device", slot->device, "twin", twin,
                     "warnings", json_object_get(supervisor->inventory, "warnings"));
}

static void start_worker(Slot *slot)
{
    static const ChildHandlers HANDLERS = {on_message, on_end};
    Supervisor *supervisor = slot->supervisor;
    Error error;
    slot->starts++;
    slot->is_outdated = false;
    if (!child_start(supervisor->children, "worker", &HANDLERS, slot, &slot->child, &error) ||
        !send_with_tuning(slot, start_message(slot), "tuning", &error)) {
        if (slot->child)
            child_kill(slot->child);
        fail_start(slot, error.detail);
        return;
    }
    set_state(slot, WORKER_STARTING,
              monotonic_ms() + 1000 * supervisor->config->worker_start_timeout_s);
}

static void give_up_on_worker(Slot *slot)
{
    child_kill(slot->child);
    CLEANUP(free) char *cause = NULL;
    if (slot->state == WORKER_STARTING) {
        cause = must_format("the worker did not start within %g s (worker_start_timeout_s)",
                            slot->supervisor->config->worker_start_timeout_s);
        fail_start(slot, cause);
        return;
    }
    CLEANUP(free) char *phase = phase_note(&slot->run);
    cause =
        slot->run.cancelled
            ? must_format("the worker did not heed the cancel%s, and was replaced", phase)
            : must_format("the job ran past its timeout_s of %g s%s, and its worker was replaced",
                          slot->run.timeout_s, phase);
    fail_job(slot, "Timed out", cause);
    go_down(slot, false);
}

static void give_up_on_compiler(Slot *slot)
{
    CLEANUP(free)
    char *did = must_format("hung for %g s (compile_timeout_s)",
                            slot->supervisor->config->compile_timeout_s);
    compiles_blame(slot, did);
    if (slot->run.cancelled) {
        give_up_on_worker(slot);
        return;
    }
    child_kill(slot->child);
    go_down(slot, false);
}

double slot_deadline_ms(const Slot *slot)
{
    if (slot->is_outdated && slot->state == WORKER_IDLE)
        return 0;
    return fmin(slot->deadline_ms, compiles_deadline_ms(slot));
}

void slot_advance(Slot *slot)
{
    if (compiles_deadline_ms(slot) <= monotonic_ms())
        give_up_on_compiler(slot);
    /* Its cached plans would still follow deleted records. */
    if (slot->is_outdated && slot->state == WORKER_IDLE) {
        child_dismiss(slot->child);
        go_down(slot, false);
    }
    if (slot->deadline_ms <= monotonic_ms())
        (slot->state == WORKER_DOWN ? start_worker : give_up_on_worker)(slot);
}

void slot_begin_job(Slot *slot, int64_t job, char *order, double timeout_s)
{
    Error error;
    if (slot->lacks_tuning &&
        !send_with_tuning(slot, json_pack("{s:s}", "type", "tuning"), "records", &error))
        log_warning("%s goes without the imported tuning for now: %s", slot->id, error.detail);
    json_splice(&order, "type", "\"job\"");
    slot->run =
        (Run){.id = job, .order = order, .started_ms = monotonic_ms(), .timeout_s = timeout_s};
    send_job(slot);
}

void slot_cancel_job(Slot *slot)
{
    slot->run.cancelled = true;
    child_send(slot->child,
               json_pack("{s:s,s:I}", "type", "cancel", "id", (json_int_t)slot->run.id));
    set_state(slot, WORKER_BUSY, fmin(slot->deadline_ms, monotonic_ms() + CANCEL_GRACE_MS));
}

void run_done(Run *run)
{
    free(run->order);
    json_decref(run->progress);
    json_decref(run->outcome);
    *run = (Run){0};
}

Slot *slot_find(const Supervisor *supervisor, const char *device)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (strcmp(supervisor->slots[i].id, device) == 0)
            return &supervisor->slots[i];
    return NULL;
}

bool any_job_runs(const Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (supervisor->slots[i].run.id)
            return true;
    return false;
}

void slot_add(Supervisor *supervisor, json_t *device)
{
    Slot *slot = &supervisor->slots[supervisor->slot_count++];
    *slot = (Slot){.supervisor = supervisor,
                   .device = device,
                   .id = json_get_string(device, "id"),
                   .compiling = json_object(),
                   .new_tuning = json_object()};
    Error unknown;
    store_typical_duration(supervisor->store, slot->id, &slot->typical_job_ms, &unknown);
}

void slots_open(Supervisor *supervisor)
{
    const json_t *devices = json_object_get(supervisor->inventory, "devices");
    supervisor->slot_capacity = json_array_size(devices) + MAX_LATER_DEVICES;
    supervisor->slots = must_calloc(supervisor->slot_capacity, sizeof(Slot));
    for (size_t i = 0; i < json_array_size(devices); i++)
        slot_add(supervisor, json_array_get(devices, i));
}

void slots_stop(Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++)
        if (supervisor->slots[i].child)
            child_ask_to_exit(supervisor->slots[i].child);
    double deadline_ms = monotonic_ms() + STOP_GRACE_MS;
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        Slot *slot = &supervisor->slots[i];
        while (slot->state == WORKER_BUSY && monotonic_ms() < deadline_ms)
            children_wait(supervisor->children, deadline_ms, -1);
        if (slot->run.id && !slot->run.outcome)
            slot->run.outcome = json_object();
        if (slot->child) {
            (slot->state == WORKER_BUSY ? child_kill : child_dismiss)(slot->child);
            go_down(slot, false);
        }
    }
}

void slots_free(Supervisor *supervisor)
{
    for (size_t i = 0; i < supervisor->slot_count; i++) {
        run_done(&supervisor->slots[i].run);
        json_decref(supervisor->slots[i].new_tuning);
        json_decref(supervisor->slots[i].clock);
        json_decref(supervisor->slots[i].compiling);
        free(supervisor->slots[i].problem);
    }
    free(supervisor->slots);
}
