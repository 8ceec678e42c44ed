#include "kernels/tuner/tuner.h"

#include <math.h>

#include "base/clock.h"
#include "kernels/tuner/named.h"
#include "kernels/tuner/placement.h"
#include "kernels/tuner/race.h"
#include "kernels/tuner/storage_race.h"
#include "kernels/tuner/tasks.h"
#include "kernels/tuner/trial.h"

json_t *selection_look_up(const Workshop *workshop, Selection *selection, const char *key)
{
    json_t *record = device_recall(workshop->storage->device, key);
    json_object_set(selection->records, key, record ?: json_null());
    return record;
}

static void follow_records(const Workshop *workshop, Selection *selection)
{
    for (StepChoice *each = selection->choices; each < selection->choices + selection->count;
         each++)
        if (choice_is_tunable(each))
            choice_follow(each, selection_look_up(workshop, selection, each->key),
                          workshop->options->tune);
}

static bool build_chosen(const Workshop *workshop, const Selection *selection, Error *error)
{
    KernelSources sources = {0};
    for (StepChoice *each = selection->choices; each < selection->choices + selection->count;
         each++)
        if (each->variants.count)
            variant_sources(chosen_variant(each), &each->site, &sources);
    bool built = build_until(workshop, &sources, INFINITY, error);
    sources_done(&sources);
    return built;
}

static bool time_defaults(const Workshop *workshop, Tasks *tasks, Error *error)
{
    for (Task *task = tasks->items; task < tasks->items + tasks->count; task++) {
        Trial trial;
        bool timed = trial_begin(workshop->storage, &task->choice->site, &trial, error) &&
                     trial_time(&trial, &task->choice->variants.items[0], (GroupShape){0}, 1,
                                &task->default_ms, error);
        trial_done(&trial);
        if (device_is_lost(workshop->storage->device) ||
            !keep_going(workshop->options, "tune", 0, tasks->count, error))
            return false;
        task->default_ms = timed ? task->default_ms : INFINITY;
        task->weight = task->repeats * (timed ? MAX(task->default_ms, 1e-4) : 1);
    }
    return true;
}

/* Tunes the tasks within a time budget. Quick tuning gets less if compiling the defaults has used
 * up much of `left_ms`. */
static bool run_tasks(const Workshop *workshop, Tasks *tasks, double left_ms, Error *error)
{
    double allowed_ms = workshop->options->tune == TUNE_FULL
                            ? MIN(60e3 + 20e3 * tasks->count, 900e3)
                            : MIN(4e3 + 1e3 * tasks->count, MAX(left_ms, 8e3));
    double deadline_ms = monotonic_ms() + allowed_ms;
    /* Measuring gets at least a quarter of the budget, even if compiling overran. */
    return time_defaults(workshop, tasks, error) &&
           compile_promising(workshop, tasks, deadline_ms - 0.3 * allowed_ms, error) &&
           hold_contests(workshop, tasks, MAX(deadline_ms - monotonic_ms(), 0.25 * allowed_ms),
                         INFINITY, error);
}

static bool tune_steps(const Workshop *workshop, Selection *selection, double left_ms, bool *tuned,
                       Error *error)
{
    Tasks tasks = {0};
    for (StepChoice *each = selection->choices; each < selection->choices + selection->count;
         each++) {
        if (each->record || !choice_is_tunable(each))
            continue;
        if (each->weights == STORAGE_AUTO &&
            !tries_images(each->site.device, workshop->options->tune))
            choice_drop_images(each);
        tasks_add(&tasks, each);
    }
    *tuned = tasks.count > 0;
    bool done = !*tuned || run_tasks(workshop, &tasks, left_ms, error);
    tasks_done(&tasks);
    if (*tuned)
        follow_records(workshop, selection);
    return done;
}

/* Chains keep more tensors alive at once, and racing them takes a few copies of the weights. */
static bool has_room_for_chains(const Storage *storage, const int *horizons, uint64_t needed_bytes)
{
    Buffers held = buffers_of(storage->program, horizons);
    uint64_t needed = buffers_bytes(&held) + 3 * needed_bytes;
    buffers_done(&held);
    return needed <= storage->device->memory_budget;
}

static bool tune_chains(const Workshop *workshop, Selection *selection, const int *horizons,
                        uint64_t needed_bytes, bool *tuned, Error *error)
{
    Storage *storage = workshop->storage;
    const StepChoice *choices = selection->choices;
    TuneMode tune = workshop->options->tune;
    int count = selection->count;
    if (workshop->options->conv_method != CONV_AUTO || !horizons ||
        !has_room_for_chains(storage, horizons, needed_bytes))
        return true;
    char key[160];
    chain_key(choices, count, horizons, key);
    if (!cut_follow(choices, count, selection_look_up(workshop, selection, key), tune,
                    &selection->cut)) {
        /* On a Mali only full tuning tries chains: Mesa takes about as long to compile their kernel
         * as eight tiled kernels. */
        if (is_mali(&storage->device->traits) && tune != TUNE_FULL)
            return true;
        storage_hold_until(storage, horizons);
        if (!race_chains(workshop, choices, horizons, key, error))
            return false;
        cut_follow(choices, count, selection_look_up(workshop, selection, key), tune,
                   &selection->cut);
        *tuned = true;
    }
    const json_t *record = json_object_get(selection->records, key);
    if (json_object_get(record, "failure"))
        warning_add(workshop->warnings, "chains_failed",
                    "Every layer runs apart, because chains of them failed: %s. \"tune\": "
                    "\"full\" tries them again.",
                    json_get_string(record, "failure"));
    CLEANUP(free) int *held = cut_horizons(&selection->cut, storage->program);
    storage_hold_until(storage, held);
    return true;
}

static bool follow_name(const Workshop *workshop, Selection *selection, Error *error)
{
    Storage *storage = workshop->storage;
    if (!cut_as_named(storage->program, selection->choices, workshop->options, &selection->cut,
                      error))
        return false;
    /* A chain's layers need no kernels of their own, so those are left for binding to compile. */
    if (selection->cut.count == 0)
        return build_chosen(workshop, selection, error);
    CLEANUP(free) int *held = cut_horizons(&selection->cut, storage->program);
    storage_hold_until(storage, held);
    return true;
}

bool select_variants(const Workshop *workshop, uint64_t needed_bytes, Selection *ret, Error *error)
{
    Storage *storage = workshop->storage;
    Device *device = storage->device;
    *ret = (Selection){.count = storage->program->step_count, .records = json_object()};
    const PlanOptions *options = workshop->options;
    uint64_t spare_bytes = device->memory_budget - needed_bytes;
    if (!(options->storage == STORAGE_IMAGE
              ? choices_in_images(&device->traits, storage->program, options, spare_bytes,
                                  &ret->choices, error)
              : choices_for(&device->traits, storage->program, options, spare_bytes, &ret->choices,
                            error)))
        return false;
    storage_hold_until(storage, NULL);
    if (options->variant)
        return follow_name(workshop, ret, error);
    if (workshop->options->tune != TUNE_QUICK && workshop->options->tune != TUNE_FULL)
        return build_chosen(workshop, ret, error);

    CLEANUP(free) int *horizons = chain_horizons(ret->choices, ret->count);
    double deadline_ms = monotonic_ms() + (horizons ? 14e3 : 20e3);
    follow_records(workshop, ret);
    if (!build_chosen(workshop, ret, error))
        return false;
    double start_ms = monotonic_ms(), compiled_ms = device->compile_ms;
    bool tuned;
    if (!tune_steps(workshop, ret, deadline_ms - start_ms, &tuned, error) ||
        !tune_chains(workshop, ret, horizons, needed_bytes, &tuned, error) ||
        !choose_storage(workshop, ret, needed_bytes, &tuned, error))
        return false;
    if (tuned) {
        ret->tune_ms = monotonic_ms() - start_ms - (device->compile_ms - compiled_ms);
        storage->upload_ms = 0;
    }
    return true;
}

void selection_done(Selection *selection)
{
    choices_free(selection->choices, selection->count);
    cut_done(&selection->cut);
    json_decref(selection->records);
}
