#include "kernels/tuner/contest.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernels/tuner/trial.h"

#define PLAY_OFF_LEADERS 6
#define PLAY_OFF_ROUNDS 3
#define GUESSES_BEFORE_GIVING_UP 4

typedef struct {
    int variant;
    GroupShape shape;
    double ms;
} Timing;

typedef struct {
    Storage *storage;
    const PlanOptions *options;
    json_t *warnings;
    StepChoice *choice;
    Trial trial;
    Timing *timings;
    int timing_count;
    double best_ms, deadline_ms, hopeless_ms;
} Contest;

/* Whether all of a variant's programs are compiled. `*ret_any_group` says whether some launch lets
 * the tuner pick its work-group size. */
static bool is_built(const Contest *contest, int variant, bool *ret_any_group)
{
    const StepChoice *choice = contest->choice;
    Recipe recipe = variant_recipe(&choice->variants.items[variant], &choice->site);
    bool built = true;
    *ret_any_group = false;
    for (int i = 0; i < recipe.launch_count && built; i++) {
        built = program_is_built(contest->storage->device, &recipe.launches[i].source);
        *ret_any_group |= recipe.launches[i].group[0] == 0;
    }
    recipe_done(&recipe);
    return built;
}

/* Times one candidate. One that the driver refuses is skipped; only a lost device or a cancelled
 * job is an error. */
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
    return !device_is_lost(contest->storage->device) &&
           cancellation_check(&contest->options->cancellation, error);
}

static bool has_time(const Contest *contest)
{
    if (contest->timing_count >= GUESSES_BEFORE_GIVING_UP &&
        contest->best_ms > contest->hopeless_ms)
        return false;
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
            is_built(contest, i, &any_group) && choice_allows(contest->choice, i) &&
            !enter(contest, i, (GroupShape){0}, error))
            return false;
    }
    rank_timings(contest);
    return true;
}

static bool try_groups(Contest *contest, Error *error)
{
    static const int QUARTERS[] = {8, 2, 4, 1, 16}, WIDTHS[] = {8, 32, 4, 16, 64, 2, 1};
    const Traits *device = contest->choice->site.device;
    int finalists = contest->options->tune == TUNE_FULL ? 8 : 3;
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
            if (device_is_lost(contest->storage->device))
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
    StepChoice *choice = contest->choice;
    Device *device = contest->storage->device;
    CLEANUP(free) bool *rejected = must_calloc(choice->variants.count, sizeof(bool));
    /* If every timed candidate is wrong, the plain kernel gets its turn. */
    choice->chosen = 0;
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
                            record_new(variant_name(chosen_variant(choice)).text, choice->shape,
                                       &device->traits, contest->options->tune, timing->ms));
            return true;
        }
        if (device_is_lost(device))
            return false;
        rejected[timing->variant] = true;
        if (error->kind == ERROR_WRONG_OUTPUT)
            warning_add(contest->warnings, "variant_rejected", "%s", error->detail);
    }
    return true;
}

bool hold_contest(const Workshop *workshop, StepChoice *choice, double allowed_ms,
                  double hopeless_ms, double *ret_ms, Error *error)
{
    Contest contest = {workshop->storage,   workshop->options,         workshop->warnings, choice,
                       .best_ms = INFINITY, .hopeless_ms = hopeless_ms};
    bool tuned = trial_begin(workshop->storage, &choice->site, &contest.trial, error);
    contest.deadline_ms = monotonic_ms() + 0.6 * allowed_ms;
    tuned = tuned && try_variants(&contest, error);
    contest.deadline_ms += 0.25 * allowed_ms;
    tuned = tuned && try_groups(&contest, error);
    contest.deadline_ms += 0.15 * allowed_ms;
    tuned = tuned && play_off(&contest, error);
    *ret_ms = contest.timing_count ? contest.timings[0].ms : INFINITY;
    choice->chosen = contest.timing_count ? contest.timings[0].variant : 0;
    /* A chain is not verified here. Most lose to their separate steps, so race.c verifies only the
     * winners. */
    tuned = tuned && (choice->site.lead || crown_winner(&contest, error));
    trial_done(&contest.trial);
    free(contest.timings);
    return tuned;
}
