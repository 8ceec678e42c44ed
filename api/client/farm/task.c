/* nnbench farm task: one shard of a run, on one board.
 *
 * Jobs go one at a time, and each is handed in before the next starts. So nothing is sent while the
 * board measures, and a task that starts again skips what the hub already has. */
#include <limits.h>
#include <string.h>

#include "api/client/connection/interrupt.h"
#include "api/client/farm/farm.h"
#include "api/client/farm/hub.h"
#include "api/client/farm/plan.h"
#include "api/client/jobs/follow.h"
#include "api/client/jobs/uploads.h"
#include "api/client/output/text.h"
#include "api/hub/task_key.h"
#include "base/clock.h"
#include "formats/job/suite.h"

/* How long a dead task keeps a board from others. */
#define LEASE_TTL_S 60
#define RENEW_EVERY_S 15
#define PAUSE_MS 1000
#define DEFAULT_PATIENCE_S 300
#define MAX_LEASES_PER_JOB 3

static const OptionGroup TASK_OPTIONS = {
    "The task",
    (const Option[]){
        {"group", "N", "Which of the run's job arrays this is (0)"},
        {"shard", "N", "Run the jobs whose place, counted from 0, leaves this remainder (0)"},
        {"shards", "N", "When it is divided by this (1)"},
        {"patience", "SECONDS", "How long to wait for a daemon or device in trouble (300)"},
        {0},
    },
};

typedef struct {
    const char *run;
    int64_t group, shard, shards, patience_s;
    Client *board, *hub;
    HubLimits hub_limits;
    json_t *plan;
    json_t *finished; /* {key: true} of what the hub had at the start */
    json_t *lease;

    /* The job at hand. */
    char key[200];
    json_t *request, *job;
} Task;

static void task_done_at_exit(Task *task)
{
    Error ignored; /* the lease runs out by itself */
    if (task->job && !has_ended(task->job))
        client_send(task->board, "POST", NULL, NULL, &ignored, "/v1/jobs/%.0f/cancel",
                    number_at(task->job, "id"));
    if (task->lease)
        client_send(task->board, "DELETE", NULL, NULL, &ignored, "/v1/leases/%s",
                    string_at(task->lease, "id"));
    client_free(task->board);
    client_free(task->hub);
    json_decref(task->plan);
    json_decref(task->finished);
    json_decref(task->lease);
    json_decref(task->job);
}

/* One that has run out is forgotten, and the next job takes another. */
static bool renew_lease(Task *task, Error *error)
{
    if (!task->lease || client_send(task->board, "POST", NULL, NULL, error, "/v1/leases/%s/renew",
                                    string_at(task->lease, "id")))
        return true;
    if (error->kind != ERROR_NOT_FOUND)
        return false;
    json_decref(TAKE(task->lease));
    return true;
}

/* Repeats a step while a daemon is away, as for a restart. */
static bool persist(Task *task, bool (*step)(Task *, Error *), Error *error)
{
    for (double since_ms = 0;; sleep_ms(PAUSE_MS)) {
        if (interrupted())
            return fail(error, ERROR_CANCELLED, "interrupted");
        if (step(task, error))
            return true;
        since_ms = since_ms ?: monotonic_ms();
        if (error->kind != ERROR_DAEMON ||
            monotonic_ms() - since_ms >= (double)task->patience_s * 1000)
            return false;
        Error ignored;
        renew_lease(task, &ignored);
    }
}

static bool fetch_work(Task *task, Error *error)
{
    CLEANUP(json_decref) json_t *answer = NULL;
    CLEANUP(buffer_done) Buffer path = {0};
    CLEANUP(free)
    char *prefix = must_format("%s/%d/%d/", task->run, (int)task->group, (int)task->shard);
    buffer_format(&path, "/v1/hub/task-keys?limit=%d", MAX_SUITE_JOBS);
    path_add_query(&path, "prefix", prefix);
    if (!hub_check(task->hub, &task->hub_limits, error) ||
        !client_get(task->hub, &answer, error, "%s", path.bytes))
        return false;
    size_t index;
    json_t *key;
    json_array_foreach (json_at(answer, "keys"), index, key)
        json_object_set_new(task->finished, json_string_value(key), json_true());
    return plan_fetch(task->hub, task->run, &task->plan, error);
}

/* Another's lease is no fault of the board's, so that wait has no limit. */
static bool hold_lease(Task *task, Error *error)
{
    if (!renew_lease(task, error))
        return false;
    CLEANUP(json_decref)
    json_t *wanted = json_pack("{s:o,s:i}", "owner", json_text(task->run), "ttl_s", LEASE_TTL_S);
    for (bool has_said = false; !task->lease; has_said = true) {
        if (client_send(task->board, "POST", wanted, &task->lease, error, "/v1/leases"))
            break;
        if (error->kind != ERROR_CONFLICT || interrupted())
            return false;
        if (!has_said && !client_is_quiet(task->board))
            say("nnbench: waiting: %s", error->detail);
        sleep_ms(PAUSE_MS);
    }
    return true;
}

static bool bring_files(Task *task, Error *error)
{
    return plan_bring_files(task->plan, task->request, task->hub, task->board, error);
}

/* With the lease in the key, a repeat finds this attempt's job and never an earlier one's. */
static bool submit_job(Task *task, Error *error)
{
    if (!hold_lease(task, error))
        return false;
    const char *lease = string_at(task->lease, "id");
    CLEANUP(free)
    char *key = must_format(TASK_KEY_PREFIX "%s%c%s", task->key, TASK_ATTEMPT_MARK, lease);
    json_object_set_new(task->request, "lease", json_string(lease));
    return submit(task->board, KIND_JOB, task->request, key, &task->job, error);
}

static bool poll_job(Task *task, Error *error)
{
    double wait_s = (double)CLAMP(task->patience_s, 1, RENEW_EVERY_S);
    CLEANUP(free)
    char *path = must_format("/v1/jobs/%.0f?wait=%g", number_at(task->job, "id"), wait_s);
    CLEANUP(json_decref) json_t *latest = NULL;
    if (!client_call_json(task->board,
                          &(Call){.path = path, .wait_s = wait_s, .interruptible = true}, &latest,
                          error))
        return false;
    if (!json_equal(json_at(latest, "uuid"), json_at(task->job, "uuid")))
        return fail(error, ERROR_DAEMON, "the daemon came back with another database");
    json_decref(task->job);
    task->job = TAKE(latest);
    return renew_lease(task, error);
}

static bool await_job(Task *task, Error *error)
{
    for (double moved_ms = monotonic_ms(); !has_ended(task->job);) {
        if (!persist(task, poll_job, error))
            return false;
        if (!json_at(task->job, "waiting_for"))
            moved_ms = monotonic_ms();
        else if (monotonic_ms() - moved_ms >= (double)task->patience_s * 1000)
            return fail(error, ERROR_DAEMON, "the board runs no jobs: %s",
                        string_at(task->job, "waiting_for"));
    }
    return true;
}

static bool hand_in(Task *task, Error *error)
{
    if (!job_add_samples(task->board, task->job, error))
        return false;
    job_fit(task->job, &task->hub_limits);
    CLEANUP(json_decref) json_t *body = json_pack("{s:[O]}", "jobs", task->job);
    CLEANUP(json_decref) json_t *receipt = NULL;
    if (!client_send(task->hub, "POST", body, &receipt, error, "/v1/hub/results"))
        return false;
    return !json_at(receipt, "refused/0") ||
           fail(error, ERROR_INVALID, "the hub refused the result: %s",
                string_at(receipt, "refused/0/detail"));
}

/* A job is cancelled when its lease runs out, and is then run again under another. */
static bool run_one(Task *task, Error *error)
{
    for (int attempt = 0; attempt < MAX_LEASES_PER_JOB; attempt++) {
        json_decref(TAKE(task->job));
        if (!persist(task, hold_lease, error) || !persist(task, bring_files, error) ||
            !persist(task, submit_job, error) || !await_job(task, error))
            return false;
        if (strcmp(string_at(task->job, "state"), "cancelled") != 0)
            return confirm_files(task->job, json_at(task->plan, "files"), error) &&
                   persist(task, hand_in, error);
        if (task->lease)
            break;
    }
    return fail(error, ERROR_CONFLICT, "it was cancelled on the board");
}

/* A job that this board refuses does not keep the rest from running. */
static bool run_shard(Task *task, Error *error)
{
    Error first_refusal = {0};
    const json_t *jobs = json_at(task->plan, "jobs");
    for (size_t i = (size_t)task->shard; i < json_array_size(jobs); i += (size_t)task->shards) {
        snprintf(task->key, sizeof task->key, "%s/%d/%d/%zu", task->run, (int)task->group,
                 (int)task->shard, i);
        task->request = json_array_get(jobs, i);
        if (json_object_get(task->finished, task->key) || run_one(task, error))
            continue;
        error_prefix(error, "job %zu", i + 1);
        if (error->kind == ERROR_DAEMON || interrupted())
            return false;
        if (!first_refusal.kind)
            first_refusal = *error;
    }
    *error = first_refusal;
    return !first_refusal.kind;
}

static bool run_task(Invocation *invocation, Error *error)
{
    CLEANUP(task_done)
    Task task = {.run = invocation->operands[0],
                 .shards = 1,
                 .patience_s = DEFAULT_PATIENCE_S,
                 .finished = json_object()};
    if (strlen(task.run) > 100 ||
        task.run[strspn(task.run, "abcdefghijklmnopqrstuvwxyz0123456789-")])
        return fail(error, ERROR_INVALID,
                    "\"%.100s\" is not a run's name, such as farm-5d1f03a29c7e", task.run);
    if (!option_integer(invocation, "group", 0, INT_MAX, &task.group, error) ||
        !option_integer(invocation, "shards", 1, MAX_SUITE_JOBS, &task.shards, error) ||
        !option_integer(invocation, "shard", 0, task.shards - 1, &task.shard, error) ||
        !option_integer(invocation, "patience", 0, INT_MAX, &task.patience_s, error) ||
        !client_open(invocation, NULL, &task.board, error) ||
        !hub_open(invocation, &task.hub, error))
        return false;
    interrupt_catch();
    return persist(&task, fetch_work, error) && run_shard(&task, error);
}

const Command FARM_TASK = {
    .name = "task",
    .operands = "RUN",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Run one shard of a run on this board; Slurm starts this",
    .details = "It takes the host's lease, brings files from the hub, runs the jobs and hands\n"
               "each result in. A job that fails is a result too, so the exit code stays 0.\n",
    .examples = "nnbench farm task farm-5d1f03a29c7e --shard 2 --shards 3 --hub lab-hub\n",
    .groups = {&HUB_OPTIONS, &TASK_OPTIONS},
    .run = run_task,
};
