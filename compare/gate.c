#include "compare/gate.h"

#include <math.h>
#include <string.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/difference.h"
#include "compare/groups.h"

typedef struct {
    json_int_t judged, regressions, changed, uncompared;
} Counts;

static bool is_too_slow(const json_t *difference, const GateRules *rules)
{
    return strcmp(json_get_string(difference, "verdict"), "slower") == 0 &&
           json_get_number(difference, "ratio", INFINITY) > 1 + rules->threshold_percent / 100;
}

static bool judge(const json_t *pair, const GateRules *rules, Counts *counts)
{
    bool regressed = is_too_slow(pair, rules);
    size_t index;
    json_t *phase;
    json_array_foreach (json_object_get(pair, "phases"), index, phase) {
        json_object_set_new(phase, "regression", json_boolean(is_too_slow(phase, rules)));
        regressed = regressed || is_too_slow(phase, rules);
    }
    const json_t *match = json_object_get(pair, "outputs_match");
    counts->judged++;
    counts->regressions += regressed;
    counts->changed += !rules->ignores_outputs && json_is_false(match);
    counts->uncompared += !rules->ignores_outputs && !json_is_boolean(match);
    return regressed;
}

static json_int_t size_at(const json_t *comparison, const char *path)
{
    return (json_int_t)json_array_size(json_at(comparison, path));
}

void gate_judge(json_t *comparison, const GateRules *rules)
{
    Counts counts = {0};
    json_t *groups = json_object_get(comparison, "groups"), *group;
    size_t index;
    json_array_foreach (groups, index, group)
        json_object_set_new(group, "regression", json_boolean(judge(group, rules, &counts)));
    if (!groups)
        judge(comparison, rules, &counts);

    json_int_t unpaired = size_at(comparison, "unpaired/a") + size_at(comparison, "unpaired/b");
    json_int_t over_budget = size_at(comparison, "over_budget");
    json_int_t not_done = json_integer_value(json_object_get(comparison, "not_done"));
    bool failed = counts.regressions || counts.changed || over_budget || not_done ||
                  (rules->is_strict && (counts.uncompared || unpaired));
    json_object_set_new(comparison, "gate",
                        json_pack("{s:b, s:f, s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "passed",
                                  !failed, "threshold", rules->threshold_percent, "judged",
                                  counts.judged, "regressions", counts.regressions, "over_budget",
                                  over_budget, "changed_outputs", counts.changed,
                                  "uncompared_outputs", counts.uncompared, "unpaired", unpaired,
                                  "not_done", not_done));
}

static void check_budget(const json_t *group, double default_ms, json_t *over)
{
    CLEANUP(json_decref) json_t *jobs = jobs_with_timing(group);
    size_t count = json_array_size(jobs);
    CLEANUP(free) double *times = must_calloc(count + 1, sizeof *times);
    double budget_ms = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const json_t *job = json_array_get(jobs, i);
        double own_ms = json_get_number(json_at(job, "request"), "budget_ms", default_ms);
        budget_ms = own_ms > 0 ? fmin(budget_ms, own_ms) : budget_ms;
        times[i] = job_median_ms(job);
    }
    double median_ms = count ? median_of(times, count) : 0;
    if (median_ms > budget_ms)
        json_array_append_new(over, json_pack("{s:o, s:f, s:f}", "ids", job_ids(jobs), "median_ms",
                                              median_ms, "budget_ms", budget_ms));
}

json_t *find_over_budget(const json_t *jobs, double default_ms)
{
    CLEANUP(json_decref) json_t *groups = group_repeats(jobs);
    json_t *over = json_array();
    for (size_t i = 0; i < json_array_size(groups); i++)
        check_budget(json_array_get(groups, i), default_ms, over);
    return over;
}
