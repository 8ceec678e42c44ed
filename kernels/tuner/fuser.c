#include "kernels/tuner/fuser.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/statistics.h"
#include "kernels/families/chain/chain.h"
#include "kernels/tuner/trial.h"

#define MAX_CUTS 10
#define MAX_LAPS 31
#define WORTHWHILE_GAIN 0.02

typedef struct {
    Variant variant;
    double ms; /* infinite if no variant ran */
} Best;

/* One way to cut the graph, bound to run. */
typedef struct {
    Fusion fusion;
    Step *steps; /* by node; only a chain's last has launches */
    double laps_ms[MAX_LAPS], ms;
} Cut;

typedef struct {
    Storage *storage;
    const NodeChoice *choices;
    const int *horizons;
    const PlanOptions *options;
    int count;
    Best (*best)[MAX_LINKS]; /* by last node and lead; with no lead, the node's own kernel */
    double node_ms;          /* the mean, by the wall clock, in a run with no chains */
    Cut cuts[MAX_CUTS];
    int cut_count;
} Fuser;

static bool may_go_on(const Fuser *fuser, int done, Error *error)
{
    const PlanOptions *options = fuser->options;
    if (options->on_progress)
        options->on_progress(options->context, "tune", done, fuser->count);
    return !device_is_lost(fuser->storage->device) &&
           cancellation_check(&options->cancellation, error);
}

static bool bind_cut(const Fuser *fuser, Cut *cut, Error *error)
{
    cut->steps = must_calloc(fuser->count, sizeof(Step));
    for (int i = 0; i < fuser->count; i++) {
        const NodeChoice *choice = &fuser->choices[i];
        const FusedChain *chain = fusion_chain_of(&cut->fusion, choice->site.node);
        if (chain ? chain->site.node != choice->site.node : choice->variants.count == 0)
            continue;
        if (!variant_bind(fuser->storage, chain ? &chain->site : &choice->site,
                          chain ? &chain->variant : &choice->variants.items[choice->chosen],
                          choice->shape, &cut->steps[i], error))
            return false;
    }
    return true;
}

static void unbind_cuts(Fuser *fuser)
{
    for (Cut *cut = fuser->cuts; cut < fuser->cuts + fuser->cut_count; cut++) {
        for (int i = 0; cut->steps && i < fuser->count; i++)
            step_done(&cut->steps[i]);
        free(TAKE(cut->steps));
    }
    storage_release_extras(fuser->storage);
}

static bool run_lap(const Fuser *fuser, const Cut *cut, double *ret_ms, Error *error)
{
    double start_ms = monotonic_ms();
    bool ran = true;
    for (int i = 0; i < fuser->count && ran; i++)
        ran = step_enqueue(&cut->steps[i], 0, &(Span){0}, error);
    ran &= device_finish(fuser->storage->device, error);
    *ret_ms = monotonic_ms() - start_ms;
    return ran;
}

/* This also leaves real values in the buffers, for the chains to be timed on. */
static bool time_nodes(Fuser *fuser, Error *error)
{
    Cut *unfused = &fuser->cuts[fuser->cut_count++];
    double lap_ms = 0;
    bool timed = bind_cut(fuser, unfused, error) && run_lap(fuser, unfused, &lap_ms, error) &&
                 run_lap(fuser, unfused, &lap_ms, error);
    unfused->ms = lap_ms;
    fuser->node_ms = lap_ms / fuser->count;
    for (int i = 0; i < fuser->count && timed; i++)
        if (unfused->steps[i].launch_count)
            timed = step_time(&unfused->steps[i], (int)CLAMP(1 / fuser->node_ms, 1, 16),
                              &fuser->best[i][0].ms, error);
    unbind_cuts(fuser);
    return timed;
}

static double unfused_ms(const Fuser *fuser, int first, int last)
{
    double ms = 0;
    for (int i = first; i <= last; i++)
        ms += fuser->best[i][0].ms;
    return ms;
}

static void build_programs(Device *device, const Site *site, const Variants *variants, int count)
{
    CLEANUP(free) ProgramSource *sources = must_calloc(count, sizeof *sources);
    for (int i = 0; i < count; i++) {
        Recipe recipe = variant_recipe(&variants->items[i], site);
        sources[i] = recipe.launches[0].program;
        recipe_done(&recipe);
    }
    programs_build(device, sources, count);
}

/* Tries the best guesses in order. Returns whether a longer chain is still worth trying; `error`
 * only keeps the last refusal, which is the cause if the device was lost. */
static bool time_chain(Fuser *fuser, int first, int last, double allowed_ms, Error *error)
{
    Site site = chain_site(fuser->choices, first, last);
    Variants variants = variants_for(&site);
    Best *best = &fuser->best[last][site.lead];
    int count = MIN(variants.count, fuser->options->tune == TUNE_FULL ? 128 : 24);
    build_programs(fuser->storage->device, &site, &variants, count);
    double deadline_ms = monotonic_ms() + allowed_ms;
    double hopeless_ms = 1.5 * (unfused_ms(fuser, first, last) + site.lead * fuser->node_ms / 2);
    Trial trial = {fuser->storage, &site};
    for (int i = 0; i < count && !device_is_lost(fuser->storage->device); i++) {
        if ((i >= 2 && monotonic_ms() > deadline_ms) || (i >= 4 && best->ms > hopeless_ms))
            break;
        const Variant *variant = &variants.items[i];
        double ms;
        if (!trial_time(&trial, variant, (GroupShape){0}, MIN(best->ms, hopeless_ms), &ms, error))
            continue;
        if (getenv("NNBENCHD_LOG_TUNING"))
            log_info("tuning layers %d to %d, %.5f ms apart: %s cost %.4g: %.5f ms", first, last,
                     unfused_ms(fuser, first, last), variant_name(variant).text, variant->cost, ms);
        if (ms < best->ms)
            *best = (Best){*variant, ms};
    }
    trial_done(&trial);
    free(variants.items);
    return best->ms <= hopeless_ms;
}

/* Short chains first, since a slow device runs out of time. Compiling does not count. */
static bool time_chains(Fuser *fuser, double allowed_ms, Error *error)
{
    int left = 0;
    for (int i = 0; i < fuser->count; i++)
        left += fuser->horizons[i] - i;
    const Device *device = fuser->storage->device;
    double deadline_ms = monotonic_ms() + allowed_ms - device->compile_ms;
    CLEANUP(free) bool *hopeless = must_calloc(fuser->count, sizeof(bool));
    for (int lead = 1; lead < MAX_LINKS; lead++) {
        for (int first = 0; first < fuser->count; first++) {
            double left_ms = deadline_ms + device->compile_ms - monotonic_ms();
            if (first + lead > fuser->horizons[first] || left_ms <= 0)
                continue;
            double share_ms = left_ms / left--;
            hopeless[first] =
                hopeless[first] || !time_chain(fuser, first, first + lead, share_ms, error);
            if (!may_go_on(fuser, fuser->count * (lead - 1) / MAX_LINKS, error))
                return false;
        }
    }
    return true;
}

/* The cut with the least total, if each launch costs `toll_ms` beside its kernel. */
static Fusion cheapest_cut(const Fuser *fuser, double toll_ms)
{
    CLEANUP(free) double *totals_ms = must_calloc(fuser->count + 1, sizeof(double));
    CLEANUP(free) int *leads = must_calloc(fuser->count, sizeof(int));
    for (int first = fuser->count - 1; first >= 0; first--) {
        totals_ms[first] = INFINITY;
        for (int last = first; last <= fuser->horizons[first]; last++) {
            double ms = fuser->best[last][last - first].ms + toll_ms + totals_ms[last + 1];
            if (ms < totals_ms[first]) {
                totals_ms[first] = ms;
                leads[first] = last - first;
            }
        }
    }
    Fusion fusion = {0};
    for (int first = 0; first < fuser->count; first += leads[first] + 1) {
        int last = first + leads[first];
        if (last > first)
            *APPEND(fusion.chains, fusion.count) = (FusedChain){
                chain_site(fuser->choices, first, last), fuser->best[last][last - first].variant};
    }
    return fusion;
}

static void list_cuts(Fuser *fuser)
{
    /* In mean nodes. Below zero, since a kernel timed alone carries its events' cost. */
    static const double TOLLS[MAX_CUTS - 1] = {-0.8, -0.65, -0.5, -0.35, -0.2, 0, 0.25, 0.5, 1};
    for (size_t i = 0; i < COUNT_OF(TOLLS); i++) {
        Fusion fusion = cheapest_cut(fuser, TOLLS[i] * fuser->node_ms);
        if (fusion_equal(&fusion, &fuser->cuts[fuser->cut_count - 1].fusion))
            fusion_done(&fusion);
        else
            fuser->cuts[fuser->cut_count++].fusion = fusion;
    }
}

static bool race(Fuser *fuser, double allowed_ms, Error *error)
{
    Cut *end = fuser->cuts + fuser->cut_count;
    bool ran = true;
    for (Cut *cut = fuser->cuts; cut < end && ran; cut++)
        ran = bind_cut(fuser, cut, error) && run_lap(fuser, cut, &cut->ms, error);
    double deadline_ms = monotonic_ms() + allowed_ms;
    int laps = 0;
    for (; ran && laps < MAX_LAPS && (laps < 3 || monotonic_ms() < deadline_ms); laps++)
        for (Cut *cut = fuser->cuts; cut < end && ran; cut++)
            ran = run_lap(fuser, cut, &cut->laps_ms[laps], error) &&
                  may_go_on(fuser, fuser->count, error);
    for (Cut *cut = fuser->cuts; cut < end && ran; cut++) {
        cut->ms = median_of(cut->laps_ms, laps);
        if (getenv("NNBENCHD_LOG_TUNING"))
            log_info("tuning the graph with %d chains: %.5f ms", cut->fusion.count, cut->ms);
    }
    unbind_cuts(fuser);
    return ran;
}

static bool check_chains(const Fuser *fuser, const Fusion *fusion, Error *error)
{
    bool right = true;
    for (int i = 0; i < fusion->count && right; i++) {
        Trial trial;
        right = trial_begin(fuser->storage, &fusion->chains[i].site, &trial, error) &&
                trial_check(&trial, &fusion->chains[i].variant, (GroupShape){0}, error) &&
                may_go_on(fuser, fuser->count, error);
        trial_done(&trial);
    }
    return right;
}

/* All chains are one kernel, so one wrong chain rules them all out. */
static const Cut *crown_winner(const Fuser *fuser, json_t *warnings, Error *error)
{
    const Cut *unfused = fuser->cuts, *winner = unfused;
    for (const Cut *cut = unfused + 1; cut < unfused + fuser->cut_count; cut++)
        if (cut->ms < MIN(winner->ms, (1 - WORTHWHILE_GAIN) * unfused->ms))
            winner = cut;
    if (check_chains(fuser, &winner->fusion, error))
        return winner;
    if (error->kind != ERROR_WRONG_OUTPUT)
        return NULL;
    warning_add(warnings, "variant_rejected", "%s", error->detail);
    return unfused;
}

static const Cut *hold_race(Fuser *fuser, json_t *warnings, Error *error)
{
    double allowed_ms = fuser->options->tune == TUNE_FULL ? 60e3 : 3e3;
    if (!time_nodes(fuser, error) || !time_chains(fuser, 0.8 * allowed_ms, error))
        return NULL;
    list_cuts(fuser);
    if (fuser->cut_count > 1 && !race(fuser, 0.2 * allowed_ms, error))
        return NULL;
    return crown_winner(fuser, warnings, error);
}

/* It counts as quick, so that `full` tries again. */
static json_t *failure_record(const Device *device, const char *cause)
{
    json_t *record = fusion_record(&(Fusion){0}, &device->traits, TUNE_QUICK, NAN);
    json_object_set_new(record, "failure", json_text(cause));
    return record;
}

bool tune_fusion(Storage *storage, const NodeChoice *choices, const int *horizons, const char *key,
                 const PlanOptions *options, json_t *warnings, Error *error)
{
    int count = storage->graph->node_count;
    Fuser fuser = {storage, choices, horizons,
                   options, count,   must_calloc(count, sizeof *fuser.best)};
    for (int i = 0; i < count; i++)
        for (int lead = 1; lead < MAX_LINKS; lead++)
            fuser.best[i][lead].ms = INFINITY;

    /* Stored first, so that a driver which crashes or hangs on chains costs one job, not each. */
    Device *device = storage->device;
    json_t *earlier = json_object_get(device->tuning, key);
    CLEANUP(json_decref) json_t *restored = earlier ? json_incref(earlier) : json_object();
    device_remember(device, key, failure_record(device, "the worker ended while they were tuned"));

    const Cut *winner = hold_race(&fuser, warnings, error);
    bool cancelled = !winner && error->kind == ERROR_CANCELLED;
    device_remember(device, key,
                    winner
                        ? fusion_record(&winner->fusion, &device->traits, options->tune, winner->ms)
                    : cancelled ? TAKE(restored)
                                : failure_record(device, error->detail));
    for (int i = 0; i < fuser.cut_count; i++)
        fusion_done(&fuser.cuts[i].fusion);
    free(fuser.best);
    return winner || !(cancelled || device_is_lost(device));
}
