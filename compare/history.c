/* A workload's history on each device, with flags on the jobs at which its time or output
 * changed. */
#include <math.h>

#include "base/statistics.h"
#include "compare/changes.h"
#include "compare/compare.h"
#include "compare/difference.h"
#include "compare/outputs.h"
#include "compare/phases.h"
#include "compare/variation.h"

#define BASELINE_JOBS 10
/* How many consecutive jobs at a new level confirm a step. One odd job is only an outlier. */
#define CONFIRMING_JOBS 3

static const json_t *result_of(const json_t *job)
{
    return json_object_get(job, "result");
}

static json_t *point_json(const json_t *job)
{
    const json_t *result = result_of(job), *timing = json_object_get(result, "timing");
    const json_t *wall = json_object_get(timing, "wall_ms");
    const json_t *output = json_array_get(json_object_get(result, "outputs"), 0);
    return json_pack("{s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O?, s:O*}", "id",
                     json_object_get(job, "id"), "finished_at", json_object_get(job, "finished_at"),
                     "state", json_object_get(job, "state"), "wall_ms",
                     json_object_get(wall, "median"), "ci95", json_object_get(wall, "ci95"),
                     "device_ms", json_object_get(json_object_get(timing, "device_ms"), "median"),
                     "tune", json_object_get(json_object_get(job, "request"), "tune"),
                     "canonical_sha256", json_object_get(output, "canonical_sha256"), "workload",
                     json_object_get(result, "workload"), "llm", json_object_get(result, "llm"));
}

static json_t *add_flag(json_t *flags, const char *kind, const json_t *previous, const json_t *job)
{
    json_t *flag = json_pack(
        "{s:s, s:O?, s:O?, s:o}", "kind", kind, "id", json_object_get(job, "id"), "previous_id",
        json_object_get(previous, "id"), "changes", job_changes(previous, job));
    json_array_append_new(flags, flag);
    return flag;
}

/* The timed jobs of a series, and how far the search for steps has come. */
typedef struct {
    const char *clock;
    const json_t **jobs;
    double *times; /* logarithms */
    size_t count;
    double observed_variation;
    size_t level_start; /* the first job since the last step */
} Series;

/* Estimates the job-to-job standard deviation from the median difference between consecutive jobs,
 * which a few real steps do not affect. */
static double typical_variation(const Series *series)
{
    if (series->count < 2)
        return 0;
    CLEANUP(free) double *steps = must_calloc(series->count, sizeof *steps);
    for (size_t i = 1; i < series->count; i++)
        steps[i - 1] = fabs(series->times[i] - series->times[i - 1]);
    return median_of(steps, series->count - 1) / NORMAL_MEDIAN / M_SQRT2;
}

static double job_error(const Series *series, size_t index)
{
    /* With only one or two differences, their median may be the very change being looked for, so
     * the observed variation is ignored. */
    size_t observations = series->count > CONFIRMING_JOBS ? series->count - 1 : 0;
    const json_t *job = series->jobs[index];
    return fmax(job_time(job, series->clock).error,
                variation_blend(job, series->observed_variation, observations));
}

/* Whether a step starts at this job: it and the next few all differ significantly from the recent
 * level, in the same direction. */
static bool find_step(const Series *series, size_t index, Estimate *ret, bool *ret_confirmed)
{
    size_t level_jobs = MIN(index - series->level_start, BASELINE_JOBS);
    Estimate level = {median_of(series->times + index - level_jobs, level_jobs),
                      job_error(series, index - 1) / sqrt((double)level_jobs)};
    size_t new_jobs = MIN(series->count - index, CONFIRMING_JOBS);
    bool slower = series->times[index] > level.value;
    for (size_t i = index; i < index + new_jobs; i++) {
        Estimate change =
            estimate_difference(level, (Estimate){series->times[i], job_error(series, i)});
        if (!difference_is_real(change) || (change.value > 0) != slower)
            return false;
    }
    *ret =
        estimate_difference(level, (Estimate){median_of(series->times + index, new_jobs),
                                              job_error(series, index) / sqrt((double)new_jobs)});
    *ret_confirmed = new_jobs == CONFIRMING_JOBS;
    return true;
}

static void flag_steps(const json_t *jobs, const char *clock, json_t *flags)
{
    CLEANUP(free) const json_t **timed = must_calloc(json_array_size(jobs), sizeof(json_t *));
    CLEANUP(free) double *times = must_calloc(json_array_size(jobs), sizeof *times);
    Series series = {clock, timed, times};
    size_t index;
    const json_t *job;
    json_array_foreach (jobs, index, job) {
        if (!job_has_plain_timing(job) || isnan(job_time(job, clock).value))
            continue;
        timed[series.count] = job;
        times[series.count++] = job_time(job, clock).value;
    }
    series.observed_variation = typical_variation(&series);

    for (size_t i = 1; i < series.count; i++) {
        Estimate step;
        bool confirmed;
        if (!find_step(&series, i, &step, &confirmed))
            continue;
        json_t *flag = add_flag(flags, "step", timed[i - 1], timed[i]);
        json_object_update_new(flag, difference_json(step));
        json_object_set_new(flag, "confirmed", json_boolean(confirmed));
        if (is_phase(clock))
            json_object_set_new(flag, "phase", json_string(clock));
        series.level_start = i;
    }
}

static void compare_with_previous(const json_t *previous, const json_t *job, json_t *point,
                                  json_t *flags)
{
    OutputVerdict verdict = compare_outputs(result_of(previous), result_of(job), NULL);
    json_object_set_new(point, "outputs_match", output_verdict_json(verdict));
    if (verdict == OUTPUTS_DIFFER)
        add_output_comparison(add_flag(flags, "output_changed", previous, job), result_of(previous),
                              result_of(job));
    CLEANUP(json_decref) json_t *changes = job_changes(previous, job);
    if (json_array_size(changes))
        json_object_set(point, "changes", changes);
}

static json_t *describe_series(const json_t *jobs)
{
    json_t *points = json_array(), *flags = json_array();
    size_t index;
    const json_t *job, *previous = NULL;
    json_array_foreach (jobs, index, job) {
        json_t *point = point_json(job);
        json_array_append_new(points, point);
        if (previous)
            compare_with_previous(previous, job, point, flags);
        previous = job;
    }
    job = json_array_get(jobs, 0);
    bool has_phases = json_at(job, "result/llm");
    for (size_t i = 0; i < (has_phases ? PHASE_COUNT : 1); i++)
        flag_steps(jobs, has_phases ? PHASE_NAMES[i] : "wall_ms", flags);
    return json_pack("{s:s, s:s, s:o, s:o}", "board", json_get_string(job, "board"), "device",
                     json_get_string(job, "device"), "points", points, "flags", flags);
}

json_t *history_series(const json_t *jobs)
{
    CLEANUP(json_decref) json_t *by_device = json_object();
    size_t index;
    json_t *job;
    json_array_foreach (jobs, index, job) {
        /* On a hub, every board has a cl0. */
        CLEANUP(free)
        char *device =
            must_format("%s\n%s", json_get_string(job, "board"), json_get_string(job, "device"));
        if (!json_is_object(result_of(job)))
            continue;
        if (!json_object_get(by_device, device))
            json_object_set_new(by_device, device, json_array());
        json_array_append(json_object_get(by_device, device), job);
    }
    json_t *series = json_array(), *device_jobs;
    const char *device;
    json_object_foreach (by_device, device, device_jobs)
        json_array_append_new(series, describe_series(device_jobs));
    return series;
}
