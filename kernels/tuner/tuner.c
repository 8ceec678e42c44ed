#include "kernels/tuner/tuner.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "kernels/tuner/contest.h"
#include "kernels/tuner/trial.h"

/* A distinct layer: nodes with the same key are tuned once. */
typedef struct {
    NodeChoice *choice;
    int repeats;
    double default_ms; /* infinite if the default does not run */
    double weight;     /* its share of the network's time */
} Task;

typedef struct {
    Storage *storage;
    const PlanOptions *options;
    json_t *warnings;
    Task *tasks;
    int task_count;
    double deadline_ms;
} Tuner;

static double budget_ms(TuneMode tune, int task_count)
{
    return tune == TUNE_FULL ? MIN(60e3 + 20e3 * task_count, 900e3)
                             : MIN(4e3 + 1e3 * task_count, 20e3);
}

static bool keep_going(const PlanOptions *options, const char *phase, int done, int total,
                       Error *error)
{
    if (options->on_progress)
        options->on_progress(options->context, phase, done, total);
    return cancellation_check(&options->cancellation, error);
}

static void add_sources(const NodeChoice *choice, int variant, ProgramSource **sources,
                        size_t *count)
{
    Recipe recipe = variant_recipe(&choice->variants.items[variant], &choice->site);
    for (int i = 0; i < recipe.launch_count; i++) {
        size_t known = 0;
        while (known < *count &&
               !program_source_equal(&(*sources)[known], &recipe.launches[i].program))
            known++;
        if (known == *count)
            *APPEND(*sources, *count) = recipe.launches[i].program;
    }
    recipe_done(&recipe);
}

/* A few at a time, so that a cancel or the deadline can come between. */
static bool build_until(Device *device, const ProgramSource *sources, int count, double until_ms,
                        const PlanOptions *options, Error *error)
{
    int at_once = device->build_threads;
    CLEANUP(free) ProgramSource *batch = must_calloc(at_once, sizeof *batch);
    for (int next = 0; next < count && monotonic_ms() < until_ms;) {
        int first = next, size = 0;
        for (; next < count && size < at_once; next++)
            if (!program_is_built(device, &sources[next]))
                batch[size++] = sources[next];
        if (size && !keep_going(options, "compile", first, count, error))
            return false;
        programs_build(device, batch, size);
    }
    return true;
}

bool build_chosen_programs(Device *device, const NodeChoice *choices, int count,
                           const PlanOptions *options, Error *error)
{
    CLEANUP(free) ProgramSource *sources = NULL;
    size_t source_count = 0;
    for (int i = 0; i < count; i++)
        if (choices[i].variants.count)
            add_sources(&choices[i], choices[i].chosen, &sources, &source_count);
    return build_until(device, sources, (int)source_count, INFINITY, options, error);
}

static void gather_tasks(Tuner *tuner, NodeChoice *choices)
{
    for (int i = 0; i < tuner->storage->graph->node_count; i++) {
        if (choices[i].record || !choice_is_tunable(&choices[i]))
            continue;
        int known = 0;
        while (known < tuner->task_count &&
               strcmp(tuner->tasks[known].choice->key, choices[i].key) != 0)
            known++;
        if (known == tuner->task_count)
            APPEND(tuner->tasks, tuner->task_count)->choice = &choices[i];
        tuner->tasks[known].repeats++;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const Task *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

static bool time_defaults(Tuner *tuner, Error *error)
{
    double total = 0;
    for (int i = 0; i < tuner->task_count; i++) {
        Task *task = &tuner->tasks[i];
        Trial trial;
        bool timed = trial_begin(tuner->storage, &task->choice->site, &trial, error) &&
                     trial_time(&trial, &task->choice->variants.items[0], (GroupShape){0}, 1,
                                &task->default_ms, error);
        trial_done(&trial);
        if (device_is_lost(tuner->storage->device) ||
            !keep_going(tuner->options, "tune", 0, tuner->task_count, error))
            return false;
        task->default_ms = timed ? task->default_ms : INFINITY;
        task->weight = task->repeats * (timed ? MAX(task->default_ms, 1e-4) : 1);
        total += task->weight;
    }
    for (int i = 0; i < tuner->task_count; i++)
        tuner->tasks[i].weight /= total;
    qsort(tuner->tasks, tuner->task_count, sizeof(Task), heaviest_first);
    return true;
}

typedef struct {
    ProgramSource source;
    double promise;
    int last_task;
} Wish;

static int most_promising_first(const void *left, const void *right)
{
    const Wish *a = left, *b = right;
    return (a->promise < b->promise) - (a->promise > b->promise);
}

static void wish_for(Wish **wishes, int *count, const ProgramSource *source, int task,
                     double promise)
{
    int i = 0;
    while (i < *count && !program_source_equal(&(*wishes)[i].source, source))
        i++;
    if (i == *count)
        *APPEND(*wishes, *count) = (Wish){*source, 0, -1};
    if ((*wishes)[i].last_task != task)
        (*wishes)[i].promise += promise;
    (*wishes)[i].last_task = task;
}

/* A program promises more the slower the layers that could use it, and the nearer their best guess
 * it comes. Each family's first few count extra, since guesses compare badly across families. */
static int list_wishes(const Tuner *tuner, Wish **ret)
{
    bool cpu = tuner->storage->device->traits.architecture == ARCHITECTURE_CPU;
    double negligible_ms = tuner->options->tune == TUNE_FULL ? 0 : cpu ? 0.1 : 0.002;
    int count = 0;
    for (int t = 0; t < tuner->task_count; t++) {
        const Task *task = &tuner->tasks[t];
        const Variants *variants = &task->choice->variants;
        for (int v = 1; v < variants->count && task->default_ms > negligible_ms; v++) {
            const Variant *variant = &variants->items[v];
            if (variant->family->plain && isfinite(task->default_ms))
                continue;
            int rank = 1;
            for (int earlier = 0; earlier < v; earlier++)
                rank += variants->items[earlier].family == variant->family;
            double nearness = variant->family->plain ? 1 : variants->items[0].cost / variant->cost;
            CLEANUP(free) ProgramSource *sources = NULL;
            size_t source_count = 0;
            add_sources(task->choice, v, &sources, &source_count);
            for (size_t i = 0; i < source_count; i++)
                wish_for(ret, &count, &sources[i], t, task->weight * nearness / sqrt(rank));
        }
    }
    if (count)
        qsort(*ret, count, sizeof(Wish), most_promising_first);
    return count;
}

static bool compile_promising(Tuner *tuner, double until_ms, Error *error)
{
    CLEANUP(free) Wish *wishes = NULL;
    int count = list_wishes(tuner, &wishes);
    CLEANUP(free) ProgramSource *sources = must_calloc(count, sizeof *sources);
    for (int i = 0; i < count; i++)
        sources[i] = wishes[i].source;
    return build_until(tuner->storage->device, sources, count, until_ms, tuner->options, error);
}

static bool run_tasks(Tuner *tuner, Error *error)
{
    double allowed_ms = budget_ms(tuner->options->tune, tuner->task_count);
    tuner->deadline_ms = monotonic_ms() + allowed_ms;
    if (!time_defaults(tuner, error) ||
        !compile_promising(tuner, tuner->deadline_ms - 0.4 * allowed_ms, error))
        return false;
    /* A slow compile may have overrun, and what it built still deserves to be measured. */
    tuner->deadline_ms = MAX(tuner->deadline_ms, monotonic_ms() + 0.25 * allowed_ms);
    double weight_left = 1;
    for (int i = 0; i < tuner->task_count; i++) {
        const Task *task = &tuner->tasks[i];
        double share = task->weight / MAX(weight_left, task->weight);
        if (!keep_going(tuner->options, "tune", i, tuner->task_count, error) ||
            !hold_contest(tuner->storage, task->choice, tuner->options,
                          share * (tuner->deadline_ms - monotonic_ms()), tuner->warnings, error))
            return false;
        weight_left -= task->weight;
    }
    return true;
}

bool tune_choices(Storage *storage, NodeChoice *choices, const PlanOptions *options,
                  json_t *warnings, bool *ret_tuned, Error *error)
{
    Tuner tuner = {storage, options, warnings};
    gather_tasks(&tuner, choices);
    *ret_tuned = tuner.task_count > 0;
    bool tuned = tuner.task_count == 0 || run_tasks(&tuner, error);
    free(tuner.tasks);
    return tuned;
}
