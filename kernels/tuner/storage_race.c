#include "kernels/tuner/storage_race.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/tuner/placement.h"
#include "kernels/tuner/race.h"
#include "kernels/tuner/tasks.h"
#include "kernels/tuner/trial.h"

/* How many times buffers and images are each timed. They alternate, so that a GPU clock that is
 * still ramping up favours neither. */
#define TURNS 2

/* What one step launches. False for a view, and for a chain's steps before its last. */
static bool launched_at(const Selection *selection, int step, Chained *ret)
{
    const StepChoice *choice = &selection->choices[step];
    const Chained *chain = cut_chain_of(&selection->cut, choice->site.step);
    if (chain ? chain->site.step != choice->site.step : choice->variants.count == 0)
        return false;
    *ret = chain ? *chain : (Chained){choice->site, *chosen_variant(choice)};
    return true;
}

static void storage_key(const Selection *selection, char ret_key[160])
{
    json_t *steps = json_array();
    for (int i = 0; i < selection->count; i++) {
        Chained each;
        if (launched_at(selection, i, &each))
            json_array_append_new(steps,
                                  json_pack("[s,s,i]", selection->choices[i].key,
                                            variant_name(&each.variant).text, each.site.lead));
    }
    make_key("storage", selection->choices[0].site.input, steps, ret_key);
}

/* Moves the activations to buffers or to images. False if images were asked for and no tensor can
 * be one. */
static bool move_to(Storage *storage, const Selection *selection, StorageKind kind)
{
    place_in_buffers(storage->program);
    bool moved = kind == STORAGE_BUFFER ||
                 place_in_images(storage->program, selection->choices, &selection->cut, true);
    storage_release_extras(storage);
    CLEANUP(free) int *held = cut_horizons(&selection->cut, storage->program);
    storage_hold_until(storage, held);
    return moved;
}

static bool build_all(const Workshop *workshop, const Selection *selection, Error *error)
{
    KernelSources sources = {0};
    Chained each;
    for (int i = 0; i < selection->count; i++)
        if (launched_at(selection, i, &each))
            variant_sources(&each.variant, &each.site, &sources);
    bool built = build_until(workshop, &sources, INFINITY, error);
    sources_done(&sources);
    return built;
}

static bool check_all(const Workshop *workshop, const Selection *selection, Error *error)
{
    bool right = true;
    for (int i = 0; i < selection->count && right; i++) {
        Chained each;
        Trial trial;
        if (!launched_at(selection, i, &each))
            continue;
        right = trial_begin(workshop->storage, &each.site, &trial, error) &&
                trial_check(&trial, &each.variant, selection->choices[i].shape, error) &&
                keep_going(workshop->options, "tune", i, selection->count, error);
        trial_done(&trial);
    }
    return right;
}

/* Times the program with buffers and with images. Images win only if they are clearly faster and
 * agree with the reference. */
static bool hold_race(const Workshop *workshop, const Selection *selection, StorageKind *ret,
                      double *ret_ms, Error *error)
{
    double best_ms[] = {[STORAGE_BUFFER] = INFINITY, [STORAGE_IMAGE] = INFINITY};
    double allowed_ms = workshop->options->tune == TUNE_FULL ? 1e3 : 200;
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        StorageKind kind = turn % 2 ? STORAGE_IMAGE : STORAGE_BUFFER;
        double ms;
        move_to(workshop->storage, selection, kind);
        if (!build_all(workshop, selection, error) ||
            !time_program(workshop, selection->choices, &selection->cut, allowed_ms, &ms, error))
            return false;
        best_ms[kind] = MIN(best_ms[kind], ms);
        if (getenv("NNBENCHD_LOG_TUNING"))
            log_info("tuning the program with storage %s: %.5f ms",
                     choice_name(STORAGE_CHOICES, kind), ms);
    }
    bool gains = best_ms[STORAGE_IMAGE] < (1 - WORTHWHILE_GAIN) * best_ms[STORAGE_BUFFER];
    if (gains && !check_all(workshop, selection, error))
        return false;
    *ret = gains ? STORAGE_IMAGE : STORAGE_BUFFER;
    *ret_ms = best_ms[*ret];
    return true;
}

static void remember(Device *device, const char *key, StorageKind kind, TuneMode tune, double ms)
{
    device_remember(
        device, key,
        record_new(choice_name(STORAGE_CHOICES, kind), (GroupShape){0}, &device->traits, tune, ms));
}

static bool race_and_remember(const Workshop *workshop, const Selection *selection, const char *key,
                              Error *error)
{
    /* Buffers are recorded as the winner in advance, so that if the driver crashes or hangs on
     * images, later jobs do not try them again. The record is marked as quick tuning, so that full
     * tuning does. */
    Device *device = workshop->storage->device;
    json_t *earlier = json_object_get(device->tuning, key);
    CLEANUP(json_decref) json_t *restored = earlier ? json_incref(earlier) : json_object();
    remember(device, key, STORAGE_BUFFER, TUNE_QUICK, NAN);
    StorageKind winner;
    double ms;
    if (hold_race(workshop, selection, &winner, &ms, error)) {
        remember(device, key, winner, workshop->options->tune, ms);
        return true;
    }
    if (error->kind == ERROR_CANCELLED)
        device_remember(device, key, TAKE(restored));
    if (error->kind == ERROR_CANCELLED || device_is_lost(device))
        return false;
    warning_add(workshop->warnings,
                error->kind == ERROR_WRONG_OUTPUT ? "variant_rejected" : "variant_refused",
                "activations stay in buffers, because images failed: %s", error->detail);
    return true;
}

bool choose_storage(const Workshop *workshop, Selection *selection, uint64_t needed_bytes,
                    bool *raced, Error *error)
{
    Storage *storage = workshop->storage;
    const Traits *traits = &storage->device->traits;
    TuneMode tune = workshop->options->tune;
    if (!may_choose_images(traits, workshop->options) || selection->count == 0)
        return true;
    char key[160];
    storage_key(selection, key);
    /* Images need spare memory: tensors share them less than they share buffers, and each is filled
     * through a copy on the host. */
    bool possible =
        move_to(storage, selection, STORAGE_IMAGE) &&
        buffers_bytes(&storage->buffers) + 2 * needed_bytes <= storage->device->memory_budget;
    if (possible && tries_images(traits, tune) &&
        !record_applies(selection_look_up(workshop, selection, key), traits, tune)) {
        if (!race_and_remember(workshop, selection, key, error))
            return false;
        *raced = true;
    }
    const json_t *record = selection_look_up(workshop, selection, key);
    bool images = possible && record_applies(record, traits, TUNE_QUICK) &&
                  strcmp(json_get_string(record, "variant"), "image") == 0;
    move_to(storage, selection, images ? STORAGE_IMAGE : STORAGE_BUFFER);
    return build_all(workshop, selection, error);
}
