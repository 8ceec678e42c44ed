#include "kernels/tuner/race.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/statistics.h"
#include "kernels/families/chain/chain.h"
#include "kernels/tuner/tasks.h"
#include "kernels/tuner/trial.h"

#define MAX_RUNNERS 10
#define MAX_LAPS 31

/* A chain that takes this many times as long as its separate steps is not extended further. */
#define PATIENCE 1.5

/* One candidate cut, with its kernels bound so that the whole program can be timed. */
typedef struct {
    Cut cut;
    BoundRecipe *steps; /* by step; only a chain's last has launches */
    double laps_ms[MAX_LAPS], ms;
} Runner;

typedef struct {
    const Workshop *workshop;
    Storage *storage;
    const StepChoice *choices;
    const int *horizons;
    int count;
    double *alone_ms;   /* by step: its time when run alone */
    double step_ms;     /* the mean step's wall time, in a run with no chains */
    StepChoice *chains; /* indexed by first step * MAX_LINKS + lead */
    int *task_of;       /* each chain's index in `tasks`, indexed the same way */
    Tasks tasks;
    Runner runners[MAX_RUNNERS];
    int runner_count;
} Race;

static bool may_go_on(const Race *race, Error *error)
{
    return !device_is_lost(race->storage->device) &&
           keep_going(race->workshop->options, "tune", race->count, race->count, error);
}

static bool bind_runner(const Race *race, Runner *runner, Error *error)
{
    runner->steps = must_calloc(race->count, sizeof(BoundRecipe));
    for (int i = 0; i < race->count; i++) {
        const StepChoice *choice = &race->choices[i];
        const Chained *chain = cut_chain_of(&runner->cut, choice->site.step);
        if (chain ? chain->site.step != choice->site.step : choice->variants.count == 0)
            continue;
        if (!variant_bind(race->storage, chain ? &chain->site : &choice->site,
                          chain ? &chain->variant : chosen_variant(choice),
                          chain ? chain->site.lead : 0, choice->shape, &runner->steps[i], error))
            return false;
    }
    return true;
}

static void unbind_runners(Race *race)
{
    for (Runner *runner = race->runners; runner < race->runners + race->runner_count; runner++) {
        for (int i = 0; runner->steps && i < race->count; i++)
            bound_done(&runner->steps[i]);
        free(TAKE(runner->steps));
    }
    storage_release_extras(race->storage);
}

static bool run_lap(const Race *race, const Runner *runner, double *ret_ms, Error *error)
{
    double start_ms = monotonic_ms();
    bool ran = true;
    for (int i = 0; i < race->count && ran; i++)
        ran = bound_enqueue(&runner->steps[i], 0, &(Span){0}, error);
    ran &= device_finish(race->storage->device, error);
    *ret_ms = monotonic_ms() - start_ms;
    return ran;
}

static bool time_steps(Race *race, Error *error)
{
    Runner *apart = &race->runners[race->runner_count++];
    double lap_ms = 0;
    bool timed = bind_runner(race, apart, error) && run_lap(race, apart, &lap_ms, error) &&
                 run_lap(race, apart, &lap_ms, error);
    apart->ms = lap_ms;
    int launched = 0;
    for (int i = 0; i < race->count; i++)
        launched += race->choices[i].variants.count > 0;
    race->step_ms = lap_ms / launched;
    for (int i = 0; i < race->count && timed; i++)
        if (apart->steps[i].launch_count)
            timed = bound_time(&apart->steps[i], (int)CLAMP(1 / race->step_ms, 1, 16),
                               &race->alone_ms[i], error);
    unbind_runners(race);
    return timed;
}

/* Makes a task of every possible chain. Its time to beat is the sum of its steps' times, plus half
 * of the mean step's time for each launch that it saves. */
static void list_chains(Race *race)
{
    int most_variants = race->workshop->options->tune == TUNE_FULL ? 128 : 24;
    for (int first = 0; first < race->count; first++) {
        double apart_ms = race->alone_ms[first];
        for (int lead = 1; first + lead <= race->horizons[first]; lead++) {
            StepChoice *chain = &race->chains[first * MAX_LINKS + lead];
            *chain = (StepChoice){chain_site(race->choices, first, first + lead),
                                  .allowance = {UINT64_MAX}};
            chain_key(&race->choices[first], lead + 1, NULL, chain->key);
            race->task_of[first * MAX_LINKS + lead] = tasks_add(&race->tasks, chain);
            Task *task = &race->tasks.items[race->task_of[first * MAX_LINKS + lead]];
            apart_ms += race->alone_ms[first + lead] + race->step_ms / 2;
            task->default_ms = apart_ms;
            task->weight += apart_ms / (lead * lead);
            if (task->choice != chain)
                continue;
            chain->variants = variants_for(&chain->site);
            chain->variants.count = MIN(chain->variants.count, most_variants);
        }
    }
}

static Task *task_of(const Race *race, int first, int lead)
{
    return &race->tasks.items[race->task_of[first * MAX_LINKS + lead]];
}

/* Tunes the chains, shortest first, so that after a hopeless chain the longer ones from the same
 * first step can be skipped. */
static bool time_chains(Race *race, double allowed_ms, Error *error)
{
    list_chains(race);
    if (!compile_promising(race->workshop, &race->tasks, monotonic_ms() + 1.5 * allowed_ms, error))
        return false;
    double deadline_ms = monotonic_ms() + allowed_ms;
    for (int lead = 1; lead < MAX_LINKS; lead++) {
        for (int i = 0; i < race->tasks.count; i++)
            race->tasks.items[i].weight = 0;
        int left = 0, now = 0;
        for (int first = 0; first < race->count; first++) {
            if (first + lead > race->horizons[first])
                continue;
            const Task *shorter = lead > 1 ? task_of(race, first, lead - 1) : NULL;
            if (shorter && shorter->best_ms > PATIENCE * shorter->default_ms)
                continue;
            task_of(race, first, lead)->weight = 1;
            left += race->horizons[first] - first - lead + 1;
            now++;
        }
        double share_ms = (deadline_ms - monotonic_ms()) * now / MAX(left, 1);
        if (share_ms > 0 && !hold_contests(race->workshop, &race->tasks, share_ms, PATIENCE, error))
            return false;
    }
    return true;
}

/* The cut with the least total time, if each launch adds `toll_ms` of overhead; found by dynamic
 * programming. */
static Cut cheapest_cut(const Race *race, double toll_ms)
{
    CLEANUP(free) double *totals_ms = must_calloc(race->count + 1, sizeof(double));
    CLEANUP(free) int *leads = must_calloc(race->count, sizeof(int));
    for (int first = race->count - 1; first >= 0; first--) {
        totals_ms[first] = INFINITY;
        for (int last = first; last <= race->horizons[first]; last++) {
            double own_ms =
                last > first ? task_of(race, first, last - first)->best_ms : race->alone_ms[first];
            double ms = own_ms + toll_ms + totals_ms[last + 1];
            if (ms < totals_ms[first]) {
                totals_ms[first] = ms;
                leads[first] = last - first;
            }
        }
    }
    Cut cut = {0};
    for (int first = 0; first < race->count; first += leads[first] + 1) {
        int last = first + leads[first];
        if (last > first)
            *APPEND(cut.chains, cut.count) =
                (Chained){chain_site(race->choices, first, last),
                          *chosen_variant(task_of(race, first, last - first)->choice)};
    }
    return cut;
}

static void list_cuts(Race *race)
{
    /* Costs added to each launch when searching for cuts, as multiples of the mean step's time.
     * Some are negative, because a kernel that is timed alone also pays for its events. */
    static const double TOLLS[MAX_RUNNERS - 1] = {-0.6, -0.35, -0.15, 0, 0.15, 0.3, 0.5, 0.8, 1.3};
    for (size_t i = 0; i < COUNT_OF(TOLLS); i++) {
        Cut cut = cheapest_cut(race, TOLLS[i] * race->step_ms);
        if (cut_equal(&cut, &race->runners[race->runner_count - 1].cut))
            cut_done(&cut);
        else
            race->runners[race->runner_count++].cut = cut;
    }
}

static bool run_laps(Race *race, double allowed_ms, Error *error)
{
    Runner *end = race->runners + race->runner_count;
    bool ran = true;
    for (Runner *runner = race->runners; runner < end && ran; runner++)
        ran = bind_runner(race, runner, error) && run_lap(race, runner, &runner->ms, error);
    double deadline_ms = monotonic_ms() + allowed_ms;
    int laps = 0;
    for (; ran && laps < MAX_LAPS && (laps < 3 || monotonic_ms() < deadline_ms); laps++)
        for (Runner *runner = race->runners; runner < end && ran; runner++)
            ran = run_lap(race, runner, &runner->laps_ms[laps], error) && may_go_on(race, error);
    for (Runner *runner = race->runners; runner < end && ran; runner++) {
        runner->ms = median_of(runner->laps_ms, laps);
        if (getenv("NNBENCHD_LOG_TUNING"))
            log_info("tuning the program with %d chains: %.5f ms", runner->cut.count, runner->ms);
    }
    unbind_runners(race);
    return ran;
}

bool time_program(const Workshop *workshop, const StepChoice *choices, const Cut *cut,
                  double allowed_ms, double *ret_ms, Error *error)
{
    Race race = {workshop,
                 workshop->storage,
                 choices,
                 .count = workshop->storage->program->step_count,
                 .runners = {{*cut}},
                 .runner_count = 1};
    bool ran = run_laps(&race, allowed_ms, error);
    *ret_ms = race.runners[0].ms;
    return ran;
}

static bool check_chains(const Race *race, const Cut *cut, Error *error)
{
    bool right = true;
    for (int i = 0; i < cut->count && right; i++) {
        Trial trial;
        right = trial_begin(race->storage, &cut->chains[i].site, &trial, error) &&
                trial_check(&trial, &cut->chains[i].variant, (GroupShape){0}, error) &&
                may_go_on(race, error);
        trial_done(&trial);
    }
    return right;
}

/* Picks the fastest cut and verifies its chains. All chains share one kernel source, so if any is
 * wrong, the program runs without chains. */
static const Runner *crown_winner(const Race *race, Error *error)
{
    const Runner *apart = race->runners, *winner = apart;
    for (const Runner *runner = apart + 1; runner < apart + race->runner_count; runner++)
        if (runner->ms < MIN(winner->ms, (1 - WORTHWHILE_GAIN) * apart->ms))
            winner = runner;
    if (check_chains(race, &winner->cut, error))
        return winner;
    if (error->kind != ERROR_WRONG_OUTPUT)
        return NULL;
    warning_add(race->workshop->warnings, "variant_rejected", "%s", error->detail);
    return apart;
}

static const Runner *hold_race(Race *race, Error *error)
{
    double allowed_ms = race->workshop->options->tune == TUNE_FULL ? 60e3 : 3e3;
    if (!time_steps(race, error) || !time_chains(race, 0.8 * allowed_ms, error))
        return NULL;
    list_cuts(race);
    if (race->runner_count > 1 && !run_laps(race, 0.2 * allowed_ms, error))
        return NULL;
    return crown_winner(race, error);
}

/* A record that says to use no chains. It is marked as quick tuning, so that full tuning tries
 * again. */
static json_t *failure_record(const Device *device, const char *cause)
{
    json_t *record = cut_record(&(Cut){0}, &device->traits, TUNE_QUICK, NAN);
    json_object_set_new(record, "failure", json_text(cause));
    return record;
}

bool race_chains(const Workshop *workshop, const StepChoice *choices, const int *horizons,
                 const char *key, Error *error)
{
    int count = workshop->storage->program->step_count;
    Race race = {workshop,
                 workshop->storage,
                 choices,
                 horizons,
                 count,
                 must_calloc(count, sizeof(double)),
                 .chains = must_calloc(count * MAX_LINKS, sizeof *race.chains),
                 .task_of = must_calloc(count * MAX_LINKS, sizeof *race.task_of)};

    /* A failure is recorded in advance, so that if the driver crashes or hangs on chains, later
     * jobs do not try them again. */
    Device *device = race.storage->device;
    json_t *earlier = device_recall(device, key);
    CLEANUP(json_decref) json_t *restored = earlier ? json_incref(earlier) : json_object();
    device_remember(device, key, failure_record(device, "the worker ended while they were tuned"));

    const Runner *winner = hold_race(&race, error);
    bool cancelled = !winner && error->kind == ERROR_CANCELLED;
    device_remember(
        device, key,
        winner      ? cut_record(&winner->cut, &device->traits, workshop->options->tune, winner->ms)
        : cancelled ? TAKE(restored)
                    : failure_record(device, error->detail));
    for (int i = 0; i < race.runner_count; i++)
        cut_done(&race.runners[i].cut);
    choices_free(race.chains, count * MAX_LINKS);
    free(race.alone_ms);
    free(race.task_of);
    tasks_done(&race.tasks);
    return winner || !(cancelled || device_is_lost(device));
}
