#include "kernels/plan/tuner.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/plan/trial.h"

#define PLAY_OFF_LEADERS 6
#define PLAY_OFF_ROUNDS 3

/* A distinct layer: nodes with the same key are tuned once. */
typedef struct {
    NodeChoice *choice;
    int repeats;
    double default_ms; /* infinite if the default does not run */
    double weight;     /* its share of the network's time */
} Task;

typedef struct {
    int variant;
    GroupShape shape;
    double ms;
} Timing;

typedef struct {
    Storage *storage;
    const PlanOptions *options;
    json_t *warnings;
    Task *tasks;
    int task_count;
    double deadline_ms;
} Tuner;

/* One task's measurements. */
typedef struct {
    Tuner *tuner;
    NodeChoice *choice;
    Trial trial;
    Timing *timings;
    int timing_count;
    double best_ms, deadline_ms;
} Contest;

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

/* `*ret_any_group` says whether some launch leaves its work-group open. */
static bool is_built(const Contest *contest, int variant, bool *ret_any_group)
{
    const NodeChoice *choice = contest->choice;
    Recipe recipe = variant_recipe(&choice->variants.items[variant], &choice->site);
    bool built = true;
    *ret_any_group = false;
    for (int i = 0; i < recipe.launch_count && built; i++) {
        built = program_is_built(contest->tuner->storage->device, &recipe.launches[i].program);
        *ret_any_group |= recipe.launches[i].group[0] == 0;
    }
    recipe_done(&recipe);
    return built;
}

/* A candidate that the driver refuses is passed over; only a lost device or a cancel is an error.
 */
static bool enter(Contest *contest, int variant, GroupShape shape, Error *error)
{
    const Variant *candidate = &contest->choice->variants.items[variant];
    double ms;
    if (trial_time(&contest->trial, candidate, shape, contest->best_ms, &ms, error)) {
        *APPEND(contest->timings, contest->timing_count) = (Timing){variant, shape, ms};
        contest->best_ms = MIN(contest->best_ms, ms);
        if (getenv("NNBENCHD_LOG_TUNING"))
            log_info("tuning %s to %s: %s group %d/%d cost %.4g: %.5f ms", contest->choice->key,
                     shape_text(&contest->choice->site.output->shape).text,
                     variant_name(candidate).text, shape.size, shape.width, candidate->cost, ms);
    }
    return !device_is_lost(contest->tuner->storage->device) &&
           cancellation_check(&contest->tuner->options->cancellation, error);
}

static bool has_time(const Contest *contest)
{
    return contest->timing_count == 0 || monotonic_ms() < contest->deadline_ms;
}

static int fastest_first(const void *left, const void *right)
{
    const Timing *a = left, *b = right;
    return (a->ms > b->ms) - (a->ms < b->ms);
}

static void rank_timings(Contest *contest)
{
    if (contest->timing_count)
        qsort(contest->timings, contest->timing_count, sizeof(Timing), fastest_first);
}

static bool try_variants(Contest *contest, Error *error)
{
    const Variants *variants = &contest->choice->variants;
    for (int i = 0; i < variants->count && has_time(contest); i++) {
        bool any_group;
        if ((!variants->items[i].family->plain || contest->timing_count == 0) &&
            is_built(contest, i, &any_group) && !enter(contest, i, (GroupShape){0}, error))
            return false;
    }
    rank_timings(contest);
    return true;
}

static bool try_groups(Contest *contest, Error *error)
{
    static const int QUARTERS[] = {8, 2, 4, 1, 16}, WIDTHS[] = {8, 32, 4, 16, 64, 2, 1};
    const Traits *device = contest->choice->site.device;
    int finalists = contest->tuner->options->tune == TUNE_FULL ? 8 : 3;
    for (int i = 0, count = contest->timing_count; i < count && finalists > 0; i++) {
        Timing leader = contest->timings[i];
        bool any_group;
        if (leader.ms > 1.5 * contest->best_ms || !is_built(contest, leader.variant, &any_group) ||
            !any_group)
            continue;
        finalists--;
        for (size_t w = 0; w < COUNT_OF(WIDTHS); w++) {
            for (size_t q = 0; q < COUNT_OF(QUARTERS) && has_time(contest); q++) {
                GroupShape shape = {device->preferred_group * QUARTERS[q] / 4, WIDTHS[w]};
                if (shape.size <= device->max_group && shape.width <= shape.size &&
                    !enter(contest, leader.variant, shape, error))
                    return false;
            }
        }
    }
    rank_timings(contest);
    return true;
}

/* The best of many noisy times is partly luck, so the leaders run again, in turns. */
static bool play_off(Contest *contest, Error *error)
{
    int leaders = MIN(contest->timing_count, PLAY_OFF_LEADERS), rounds = 0;
    double totals_ms[PLAY_OFF_LEADERS] = {0};
    for (; rounds < PLAY_OFF_ROUNDS && leaders > 1 && has_time(contest); rounds++) {
        for (int i = 0; i < leaders; i++) {
            const Timing *timing = &contest->timings[i];
            double ms;
            bool timed =
                trial_time(&contest->trial, &contest->choice->variants.items[timing->variant],
                           timing->shape, contest->best_ms, &ms, error);
            if (device_is_lost(contest->tuner->storage->device))
                return false;
            totals_ms[i] += timed ? ms : INFINITY;
        }
    }
    for (int i = 0; i < leaders && rounds; i++)
        contest->timings[i].ms = totals_ms[i] / rounds;
    if (rounds)
        qsort(contest->timings, leaders, sizeof(Timing), fastest_first);
    return true;
}

/* The fastest correct candidate wins. With none, no record is stored, and the job's own
 * verification reports the default's failure. */
static bool crown_winner(Contest *contest, Error *error)
{
    NodeChoice *choice = contest->choice;
    Device *device = contest->tuner->storage->device;
    CLEANUP(free) bool *rejected = must_calloc(choice->variants.count, sizeof(bool));
    /* If every timed candidate is wrong, the plain kernel gets its turn. */
    *APPEND(contest->timings, contest->timing_count) =
        (Timing){choice->variants.count - 1, .ms = NAN};
    for (int i = 0; i < contest->timing_count; i++) {
        const Timing *timing = &contest->timings[i];
        if (rejected[timing->variant])
            continue;
        if (trial_check(&contest->trial, &choice->variants.items[timing->variant], timing->shape,
                        error)) {
            choice->chosen = timing->variant;
            choice->shape = timing->shape;
            device_remember(device, choice->key,
                            choice_record(choice, contest->tuner->options->tune, timing->ms));
            return true;
        }
        if (device_is_lost(device))
            return false;
        rejected[timing->variant] = true;
        if (error->kind == ERROR_WRONG_OUTPUT)
            warning_add(contest->tuner->warnings, "variant_rejected", "%s", error->detail);
    }
    return true;
}

static bool tune_task(Tuner *tuner, const Task *task, double allowed_ms, Error *error)
{
    Contest contest = {tuner, task->choice, .best_ms = INFINITY};
    bool tuned = trial_begin(tuner->storage, &task->choice->site, &contest.trial, error);
    contest.deadline_ms = monotonic_ms() + 0.6 * allowed_ms;
    tuned = tuned && try_variants(&contest, error);
    contest.deadline_ms += 0.25 * allowed_ms;
    tuned = tuned && try_groups(&contest, error);
    contest.deadline_ms += 0.15 * allowed_ms;
    tuned = tuned && play_off(&contest, error) && crown_winner(&contest, error);
    trial_done(&contest.trial);
    free(contest.timings);
    return tuned;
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
            !tune_task(tuner, task, share * (tuner->deadline_ms - monotonic_ms()), error))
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
