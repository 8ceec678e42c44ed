#include "api/client/farm/slurm/arrays.h"

#include <string.h>

#include "api/client/connection/interrupt.h"
#include "api/client/farm/slurm/slurm.h"
#include "api/client/output/progress.h"
#include "api/client/output/text.h"
#include "base/clock.h"
#include "base/text.h"

/* Each poll is a request to Slurm's controller, which a whole lab shares. */
#define FIRST_PAUSE_MS 500
#define LONGEST_PAUSE_MS 5000
#define TICK_MS 250
#define OUTAGE_LIMIT_MS 600e3

/* With every result in, tasks get this long to end by themselves. One that is still there waits for
 * a second attempt that is no longer needed. */
#define LAST_TASKS_MS 10e3

#define ENDED_STATES                                                                               \
    "COMPLETED FAILED CANCELLED TIMEOUT NODE_FAIL OUT_OF_MEMORY BOOT_FAIL DEADLINE PREEMPTED"

/* With no shared file system, a task's last words travel in the job's comment. A task whose board
 * is in trouble goes back to the queue, for another board or for a later try. */
static const char SCRIPT_END[] =
    "settings=${NNBENCH_FARM_SETTINGS:-/etc/default/nnbench-farm}\n"
    "if [ -r \"$settings\" ]; then set -a; . \"$settings\"; set +a; fi\n"
    "PATH=$PATH:/usr/local/bin:/usr/bin\n"
    "said=$(nnbench farm task \"$run\" --group \"$group\" --shards \"$shards\" \\\n"
    "    --shard \"$SLURM_ARRAY_TASK_ID\" --patience \"${NNBENCH_FARM_PATIENCE:-300}\" \\\n"
    "    --quiet 2>&1) && exit 0\n"
    "code=$?\n"
    "task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\n"
    "said=$(printf '%s\\n' \"$said\" | tail -n 1 | cut -c 1-900)\n"
    "scontrol update JobId=\"$task\" Comment=\"$SLURMD_NODENAME: $said\"\n"
    "if [ \"$code\" = 3 ] && [ \"${SLURM_RESTART_COUNT:-0}\" -lt 3 ]; then\n"
    "    scontrol requeue \"$task\"\n"
    "fi\n"
    "exit \"$code\"\n";

static char *write_script(const char *run, size_t group, double shards, const char *hub_url)
{
    Buffer script = {0};
    buffer_format(&script, "#!/bin/sh\nrun=%s group=%zu shards=%.0f\nexport NNBENCH_HUB='", run,
                  group, shards);
    for (const char *at = hub_url; *at; at++)
        buffer_add(&script, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buffer_format(&script, "'\n%s", SCRIPT_END);
    return buffer_take(&script);
}

static bool submit_group(const Invocation *invocation, const char *run, size_t number,
                         const json_t *group, const char *hub_url, Error *error)
{
    CLEANUP(free) char *array = must_format("--array=0-%.0f", number_at(group, "shards") - 1);
    const char *fixed[] = {"sbatch",    "--parsable",        "--job-name",  run,
                           array,       "--nodes=1",         "--exclusive", "--requeue",
                           "--chdir=/", "--output=/dev/null"};
    CLEANUP(free) const char **words = NULL;
    size_t count = 0, index;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        *APPEND(words, count) = fixed[i];
    json_t *option;
    json_array_foreach (json_at(group, "options"), index, option)
        *APPEND(words, count) = json_string_value(option);
    for (int i = 0; i < invocation->argument_count; i++)
        if (strcmp(invocation->arguments[i].option->name, "sbatch") == 0)
            *APPEND(words, count) = invocation->arguments[i].value;
    *APPEND(words, count) = NULL;
    CLEANUP(free) char *script = write_script(run, number, number_at(group, "shards"), hub_url);
    return slurm_call(words, script, NULL, error);
}

static bool cancel_tasks(const char *run, Error *error)
{
    return slurm_call((const char *[]){"scancel", "--name", run, NULL}, NULL, NULL, error);
}

bool arrays_submit(const Invocation *invocation, const char *run, const json_t *groups,
                   const char *hub_url, Error *error)
{
    for (size_t i = 0; i < json_array_size(groups); i++) {
        if (interrupted())
            error_set(error, ERROR_CANCELLED, "", "interrupted");
        else if (submit_group(invocation, run, i, json_array_get(groups, i), hub_url, error))
            continue;
        Error ignored;
        cancel_tasks(run, &ignored);
        return false;
    }
    return true;
}

typedef struct {
    double results;
    int running, waiting;
    char reason[100]; /* why a task waits */
    json_t *said;     /* {task: what was last said of it} */
    Progress progress;
} Standing;

/* A task that went back to the queue has a comment too. */
static void say_trouble(Standing *standing, const json_t *task, bool has_failed)
{
    const char *id = string_at(task, "id"), *comment = string_at(task, "comment");
    const char *trouble = *comment ? comment : has_failed ? string_at(task, "state") : "";
    if (!*trouble || strcmp(json_get_string(standing->said, id), trouble) == 0)
        return;
    json_object_set_new(standing->said, id, json_string(trouble));
    progress_clear(&standing->progress);
    say("nnbench: task %s: %s", id, trouble);
}

static void note_task(Standing *standing, const json_t *task)
{
    const char *state = string_at(task, "state");
    bool has_ended = text_has_word(ENDED_STATES, state);
    if (strcmp(state, "PENDING") == 0) {
        standing->waiting++;
        snprintf(standing->reason, sizeof standing->reason, " (%.90s)", string_at(task, "reason"));
    } else if (!has_ended) {
        standing->running++;
    }
    say_trouble(standing, task, has_ended && strcmp(state, "COMPLETED") != 0);
}

/* Slurm comes first: once it shows no task, the count that follows is final. */
static bool look(Client *hub, const char *run, Standing *standing, Error *error)
{
    CLEANUP(json_decref) json_t *tasks = NULL;
    CLEANUP(json_decref) json_t *keys = NULL;
    if (!slurm_tasks(run, &tasks, error) ||
        !client_get(hub, &keys, error, "/v1/hub/task-keys?prefix=%s/&limit=0", run))
        return false;
    standing->results = number_at(keys, "count");
    standing->running = standing->waiting = 0;
    standing->reason[0] = '\0';
    for (size_t i = 0; i < json_array_size(tasks); i++)
        note_task(standing, json_array_get(tasks, i));
    return true;
}

static bool watch(Client *hub, const char *run, double total, Standing *standing, Error *error)
{
    double seen_ms = monotonic_ms(), complete_ms = 0;
    for (int pause_ms = FIRST_PAUSE_MS; !interrupted();
         pause_ms = MIN(pause_ms + TICK_MS, LONGEST_PAUSE_MS)) {
        bool has_seen = look(hub, run, standing, error);
        seen_ms = has_seen ? monotonic_ms() : seen_ms;
        if (monotonic_ms() - seen_ms > OUTAGE_LIMIT_MS)
            return fail_within(error, "lost sight of %s, which may still run", run);
        if (has_seen && !standing->running && !standing->waiting)
            return true;
        if (standing->results >= total) {
            complete_ms = complete_ms ?: monotonic_ms();
            pause_ms = FIRST_PAUSE_MS;
            if (monotonic_ms() - complete_ms > LAST_TASKS_MS)
                return cancel_tasks(run, error);
        }
        for (int slept_ms = 0; slept_ms < pause_ms && !interrupted(); slept_ms += TICK_MS) {
            if (has_seen)
                progress_show(&standing->progress, standing->results, total,
                              "%.0f/%.0f jobs; tasks: %d running, %d waiting%s", standing->results,
                              total, standing->running, standing->waiting, standing->reason);
            else
                progress_show(&standing->progress, standing->results, total, "%.200s",
                              error->detail);
            sleep_ms(TICK_MS);
        }
    }
    return cancel_tasks(run, error)
               ? fail(error, ERROR_CANCELLED, "interrupted: %s is cancelled", run)
               : fail_within(error, "interrupted, but %s was not cancelled", run);
}

bool arrays_await(Client *hub, const char *run, double total, Error *error)
{
    CLEANUP(json_decref) json_t *said = json_object();
    Standing standing = {.said = said, .progress = progress_start(client_is_quiet(hub))};
    bool is_over = watch(hub, run, total, &standing, error);
    progress_clear(&standing.progress);
    return is_over;
}
