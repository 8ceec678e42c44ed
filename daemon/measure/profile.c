#include "daemon/measure/profile.h"

#include <math.h>

#include "base/clock.h"
#include "base/statistics.h"

#define MAX_PROFILE_RUNS 40
#define PROFILE_SHARE 0.5 /* of max_seconds */

typedef struct {
    StepTime *steps;
    RunTime time;
    double total_ms;
} ProfiledRun;

static int compare_totals(const void *a, const void *b)
{
    double first = ((const ProfiledRun *)a)->total_ms, second = ((const ProfiledRun *)b)->total_ms;
    return (first > second) - (first < second);
}

static double duration_ms(StepTime step)
{
    return step.end_ms - step.start_ms;
}

/* Averages the middle half of the runs, which are sorted by total time. Means are used because,
 * unlike medians, they add up to the total; dropping the other half keeps outliers out. */
static void average_runs(const ProfiledRun *runs, int count, int step_count, Profile *profile)
{
    int first = count / 4, middle = count - 2 * first;
    for (const ProfiledRun *run = runs + first; run < runs + first + middle; run++) {
        double busy_until_ms = 0;
        for (int i = 0; i < step_count; i++) {
            StepTime step = run->steps[i];
            if (duration_ms(step) <= 0)
                continue;
            profile->steps[i].time_ms += duration_ms(step) / middle;
            profile->steps[i].gap_ms += MAX(step.start_ms - busy_until_ms, 0) / middle;
            busy_until_ms = MAX(busy_until_ms, step.end_ms);
        }
        profile->total_ms += run->total_ms / middle;
        profile->wall_ms += run->time.wall_ms / middle;
    }
}

static void summarize_runs(ProfiledRun *runs, int count, int step_count, Profile *profile)
{
    profile->steps = must_calloc((size_t)step_count + 1, sizeof *profile->steps);
    profile->step_count = step_count;
    profile->runs = count;
    for (int i = 0; i < step_count; i++) {
        double times[MAX_PROFILE_RUNS];
        for (int run = 0; run < count; run++)
            times[run] = duration_ms(runs[run].steps[i]);
        Interval interval = summarize(times, (size_t)count).ci95;
        profile->steps[i].margin_ms = (interval.high - interval.low) / 2;
    }
    qsort(runs, (size_t)count, sizeof *runs, compare_totals);
    average_runs(runs, count, step_count, profile);
    for (int i = 0; i < step_count; i++)
        profile->steps[i].typical = runs[count / 2].steps[i];
}

bool profile_take(Plan *plan, double max_seconds, const Cancellation *cancellation, Profile *ret,
                  Error *error)
{
    int step_count = plan_program(plan)->step_count;
    CLEANUP(free)
    StepTime *steps = must_calloc((size_t)step_count * MAX_PROFILE_RUNS + 1, sizeof *steps);
    ProfiledRun runs[MAX_PROFILE_RUNS];
    double deadline_ms = monotonic_ms() + PROFILE_SHARE * max_seconds * 1000;
    int count = 0, by_events = 0;
    do {
        ProfiledRun *run = &runs[count];
        *run = (ProfiledRun){.steps = steps + count * step_count};
        if (!cancellation_check(cancellation, error) ||
            !plan_profile(plan, run->steps, &run->time, error))
            return false;
        for (int i = 0; i < step_count; i++)
            run->total_ms = MAX(run->total_ms, run->steps[i].end_ms);
        by_events += !isnan(run->time.device_ms);
    } while (++count < MAX_PROFILE_RUNS && monotonic_ms() < deadline_ms);

    /* Event and wall times measure different things, so only the runs timed by the more common
     * clock are kept. */
    *ret = (Profile){.event_clock = 2 * by_events > count};
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (ret->event_clock == !isnan(runs[i].time.device_ms))
            runs[kept++] = runs[i];
    summarize_runs(runs, kept, step_count, ret);
    return true;
}

void profile_done(Profile *profile)
{
    free(profile->steps);
    *profile = (Profile){0};
}

json_t *profile_json(const Profile *profile)
{
    double layers_ms = 0, gaps_ms = 0;
    for (int i = 0; i < profile->step_count; i++) {
        layers_ms += profile->steps[i].time_ms;
        gaps_ms += profile->steps[i].gap_ms;
    }
    json_t *summary = json_pack("{s:i, s:s}", "runs", profile->runs, "clock",
                                profile->event_clock ? "event" : "wall");
    json_set_number(summary, "wall_ms", profile->wall_ms);
    json_set_number(summary, "device_ms", profile->event_clock ? profile->total_ms : NAN);
    json_set_number(summary, "total_ms", profile->total_ms);
    json_set_number(summary, "layers_ms", layers_ms);
    json_set_number(summary, "gaps_ms", gaps_ms);
    return summary;
}

void profile_describe_step(const Profile *profile, const StepProfile *times, Work work,
                           json_t *layer)
{
    json_set_number(layer, "time_ms", times->time_ms);
    json_object_set_new(layer, "ci95",
                        profile->runs < 2
                            ? json_null()
                            : json_pack("[f, f]", MAX(times->time_ms - times->margin_ms, 0),
                                        times->time_ms + times->margin_ms));
    json_set_number(layer, "gap_ms", times->gap_ms);
    json_set_number(layer, "share", times->time_ms / profile->total_ms);
    json_set_number(layer, "gflops", 2e-6 * (double)work.macs / times->time_ms);
    json_set_number(layer, "gbs", 1e-6 * (double)work.bytes / times->time_ms);
}

static json_t *name_event(const char *kind, const char *name)
{
    return json_pack("{s:s, s:s, s:i, s:i, s:{s:s}}", "name", kind, "ph", "M", "pid", 1, "tid", 1,
                     "args", "name", name);
}

json_t *profile_trace(const Profile *profile, const Program *program, const json_t *layers,
                      const char *device_name)
{
    json_t *events = json_array();
    size_t index;
    json_t *layer;
    json_array_foreach (layers, index, layer) {
        int step = program->step_of[index];
        StepTime time = profile->steps[step].typical;
        if (program->steps[step].root != (int)index)
            time.start_ms = time.end_ms;
        json_array_append_new(events, json_pack("{s:s, s:s, s:s, s:i, s:i, s:f, s:f, s:O}", "name",
                                                json_get_string(layer, "name"), "cat",
                                                json_get_string(layer, "op"), "ph", "X", "pid", 1,
                                                "tid", 1, "ts", 1000 * time.start_ms, "dur",
                                                1000 * duration_ms(time), "args", layer));
    }
    json_array_append_new(events, name_event("process_name", device_name));
    json_array_append_new(events, name_event("thread_name", "layers"));
    return json_pack("{s:o, s:s}", "traceEvents", events, "displayTimeUnit", "ms");
}
