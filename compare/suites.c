/* Compares two suites: each job with its partner, by all of their repeats, and then the whole. */
#include <math.h>

#include "compare/changes.h"
#include "compare/compare.h"
#include "compare/gate.h"
#include "compare/groups.h"
#include "compare/outputs.h"
#include "compare/phases.h"
#include "compare/pooling.h"
#include "compare/variation.h"

/* A suite that spans many boards or models could otherwise list a change for every job. */
#define MAX_CHANGES 100

typedef struct {
    json_t *pairs, *groups, *changes;
    /* The set of paired jobs, by address, since ids from a file need not be unique. */
    json_t *compared;
    double sum, error_sum;
    OutputVerdict outputs;
} Totals;

static void totals_done_at_exit(Totals *totals)
{
    json_decref(totals->pairs);
    json_decref(totals->groups);
    json_decref(totals->changes);
    json_decref(totals->compared);
}

static const json_t *result_of(const json_t *job)
{
    return json_object_get(job, "result");
}

static void add_pair(Totals *totals, const json_t *a, const json_t *b)
{
    Estimate difference = estimate_difference(job_time_widened(a, "wall_ms", variation_assumed(a)),
                                              job_time_widened(b, "wall_ms", variation_assumed(b)));
    json_t *pair = json_pack(
        "{s:O?, s:O?, s:f, s:f, s:o}", "a", json_object_get(a, "id"), "b", json_object_get(b, "id"),
        "a_ms", job_median_ms(a), "b_ms", job_median_ms(b), "outputs_match",
        output_verdict_json(compare_outputs(result_of(a), result_of(b), NULL)));
    json_object_update_new(pair, difference_json(difference));
    json_array_append_new(totals->pairs, pair);
}

static void add_new_changes(json_t *changes, const json_t *a, const json_t *b)
{
    CLEANUP(json_decref) json_t *found = job_changes(a, b);
    size_t index;
    json_t *change;
    json_array_foreach (found, index, change) {
        bool is_new = json_array_size(changes) < MAX_CHANGES;
        for (size_t i = 0; is_new && i < json_array_size(changes); i++)
            is_new = !json_equal(json_array_get(changes, i), change);
        if (is_new)
            json_array_append(changes, change);
    }
}

static const json_t *job_or_last(const json_t *jobs, size_t index)
{
    return json_array_get(jobs, MIN(index, json_array_size(jobs) - 1));
}

/* Compares the outputs of every pair of repeats, and gives the group the worst verdict. */
static void add_outputs(Totals *totals, json_t *group, const json_t *jobs_a, const json_t *jobs_b)
{
    OutputVerdict worst = OUTPUTS_MATCH;
    for (size_t i = 0; i < MAX(json_array_size(jobs_a), json_array_size(jobs_b)); i++) {
        const json_t *a = job_or_last(jobs_a, i), *b = job_or_last(jobs_b, i);
        if (i == 0 || compare_outputs(result_of(a), result_of(b), NULL) > worst)
            worst = add_output_comparison(group, result_of(a), result_of(b));
        add_new_changes(totals->changes, a, b);
    }
    totals->outputs = MAX(totals->outputs, worst);
}

static void mark_compared(Totals *totals, const json_t *jobs)
{
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        CLEANUP(free) char *address = must_format("%p", (void *)json_array_get(jobs, i));
        json_object_set_new(totals->compared, address, json_true());
    }
}

static json_t *unpaired_ids(const Totals *totals, const json_t *jobs)
{
    json_t *ids = json_array(), *job;
    size_t index;
    json_array_foreach (jobs, index, job) {
        CLEANUP(free) char *address = must_format("%p", (void *)job);
        if (!json_object_get(totals->compared, address))
            json_array_append(ids, json_object_get(job, "id") ?: json_null());
    }
    return ids;
}

/* Also compares the outputs of jobs that failed verification, which have no usable time. */
static void add_untimed_outputs(Totals *totals, const json_t *group_a, const json_t *group_b)
{
    for (size_t i = 0; i < MAX(json_array_size(group_a), json_array_size(group_b)); i++) {
        const json_t *a = job_or_last(group_a, i), *b = job_or_last(group_b, i);
        if ((job_has_timing(a) && job_has_timing(b)) || !json_is_object(result_of(a)) ||
            !json_is_object(result_of(b)))
            continue;
        OutputVerdict verdict = compare_outputs(result_of(a), result_of(b), NULL);
        totals->outputs = MAX(totals->outputs, verdict);
    }
}

static bool all_have_time(const json_t *jobs, const char *clock)
{
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (isnan(job_time(json_array_get(jobs, i), clock).value))
            return false;
    return true;
}

static void add_pooled_phases(json_t *group, const json_t *jobs_a, const json_t *jobs_b)
{
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        const char *phase = PHASE_NAMES[i];
        if (!all_have_time(jobs_a, phase) || !all_have_time(jobs_b, phase))
            continue;
        Pooled pooled = pool_repeats(jobs_a, jobs_b, phase);
        add_phase(group, phase, pooled.a_ms, pooled.b_ms, pooled.difference);
    }
}

static void add_group(Totals *totals, const json_t *group_a, const Partner *partner)
{
    add_untimed_outputs(totals, group_a, partner->group);
    CLEANUP(json_decref) json_t *a = jobs_with_timing(group_a);
    CLEANUP(json_decref) json_t *b = jobs_with_timing(partner->group);
    size_t pairs = MIN(json_array_size(a), json_array_size(b));
    if (pairs == 0)
        return;
    for (size_t i = 0; i < pairs; i++)
        add_pair(totals, json_array_get(a, i), json_array_get(b, i));
    mark_compared(totals, a);
    mark_compared(totals, b);

    Pooled pooled = pool_repeats(a, b, "wall_ms");
    totals->sum += (double)pairs * pooled.difference.value;
    totals->error_sum += (double)pairs * pooled.difference.error;
    json_t *group =
        json_pack("{s:o, s:o, s:s, s:o, s:o}", "a", job_ids(a), "b", job_ids(b), "paired_by",
                  partner->paired_by, "a_ms", json_number_or_null(pooled.a_ms), "b_ms",
                  json_number_or_null(pooled.b_ms));
    json_object_update_new(group, difference_json(pooled.difference));
    add_pooled_phases(group, a, b);
    add_outputs(totals, group, a, b);
    json_array_append_new(totals->groups, group);
}

static int compare_first_ids(const void *a, const void *b)
{
    double first = json_get_number(*(json_t *const *)a, "a", 0);
    double second = json_get_number(*(json_t *const *)b, "a", 0);
    return (first > second) - (first < second);
}

static json_t *in_order_of_a(const json_t *pairs)
{
    size_t count = json_array_size(pairs);
    CLEANUP(free) json_t **list = must_calloc(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        list[i] = json_array_get(pairs, i);
    qsort(list, count, sizeof(json_t *), compare_first_ids);
    json_t *sorted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, list[i]);
    return sorted;
}

bool compare_suites(const json_t *jobs_a, const json_t *jobs_b, json_t **ret, Error *error)
{
    CLEANUP(totals_done) Totals totals = {json_array(), json_array(), json_array(), json_object()};
    CLEANUP(json_decref) json_t *groups_a = group_repeats(jobs_a);
    CLEANUP(json_decref) json_t *groups_b = group_repeats(jobs_b);
    CLEANUP(free) Partner *partners = find_partners(groups_a, groups_b);
    for (size_t i = 0; i < json_array_size(groups_a); i++)
        if (partners[i].group)
            add_group(&totals, json_array_get(groups_a, i), &partners[i]);
    double count = (double)json_array_size(totals.pairs);
    if (count == 0)
        return fail(error, ERROR_CONFLICT,
                    "the suites have no two done jobs to compare: jobs pair by workload, by name, "
                    "or by position in suites of one size");

    /* The overall ratio is the geometric mean of the pairs'. Its error is the mean of their errors,
     * not less, because what slows one job of a suite, such as heat, may slow them all. */
    *ret = difference_json((Estimate){totals.sum / count, totals.error_sum / count});
    CLEANUP(json_decref) json_t *timed_b = jobs_with_timing(jobs_b);
    json_object_update_new(
        *ret, json_pack("{s:o, s:O, s:o, s:{s:o, s:o}, s:I, s:O, s:o}", "outputs_match",
                        output_verdict_json(totals.outputs), "groups", totals.groups, "pairs",
                        in_order_of_a(totals.pairs), "unpaired", "a", unpaired_ids(&totals, jobs_a),
                        "b", unpaired_ids(&totals, jobs_b), "not_done",
                        (json_int_t)(json_array_size(jobs_b) - json_array_size(timed_b)), "changes",
                        totals.changes, "over_budget", find_over_budget(jobs_b, 0)));
    return true;
}
