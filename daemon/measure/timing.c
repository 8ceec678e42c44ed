#include "daemon/measure/timing.h"

#include <math.h>

/* Device times are reported only if at least this share of them is valid. A clock that often fails
 * is not trusted the rest of the time either. */
#define LEAST_VALID_SHARE 0.9

/* Warn that profiling slows the driver if there are at least FEW_EVENT_RUNS device times, and even
 * the shortest is over SLOWED_RATIO times the median wall time. */
#define FEW_EVENT_RUNS 10
#define SLOWED_RATIO 1.2

#define FEW_SAMPLES 20
#define DRIFT_SHARE 0.05
#define NOISY_SPREAD 0.25

static json_t *summary_json(const Summary *summary, size_t count)
{
    /* A single run gives no confidence interval. */
    json_t *interval =
        count > 1 ? json_pack("[f, f]", summary->ci95.low, summary->ci95.high) : json_null();
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:o}", "median", summary->median, "min",
                     summary->min, "mean", summary->mean, "p90", summary->p90, "p99", summary->p99,
                     "max", summary->max, "stddev", summary->stddev, "ci95", interval);
}

/* How many of the runs timed by the event clock had a plausible time, and how many did not. */
typedef struct {
    size_t valid, rejected;
} EventRuns;

static EventRuns count_event_runs(const Samples *samples, int side)
{
    EventRuns runs = {0};
    for (size_t i = 0; i < samples->count; i++) {
        runs.valid += isfinite(samples->sides[side].device_ms[i]) != 0;
        runs.rejected += isnan(samples->sides[side].device_ms[i]) != 0;
    }
    return runs;
}

static bool has_device_times(const Samples *samples, int side)
{
    EventRuns runs = count_event_runs(samples, side);
    return runs.valid &&
           (double)runs.valid >= LEAST_VALID_SHARE * (double)(runs.valid + runs.rejected);
}

static json_t *device_json(const Samples *samples, int side, const Summary *wall, json_t *warnings)
{
    EventRuns runs = count_event_runs(samples, side);
    if (!has_device_times(samples, side)) {
        if (runs.rejected)
            warning_add(warnings, "no_event_clock",
                        "The driver's event times were missing or implausible in %zu of %zu runs, "
                        "so there is no device_ms. wall_ms is not affected.",
                        runs.rejected, runs.valid + runs.rejected);
        return json_null();
    }
    if (runs.rejected)
        warning_add(warnings, "event_times_rejected",
                    "The driver's event times were implausible in %zu of %zu runs, which device_ms "
                    "leaves out.",
                    runs.rejected, runs.valid + runs.rejected);

    const double *times = samples->sides[side].device_ms;
    CLEANUP(free) double *valid = must_calloc(runs.valid, sizeof *valid);
    for (size_t i = 0, count = 0; i < samples->count; i++)
        if (isfinite(times[i]))
            valid[count++] = times[i];
    Summary summary = summarize(valid, runs.valid);
    if (runs.valid >= FEW_EVENT_RUNS && summary.min > SLOWED_RATIO * wall->median)
        warning_add(warnings, "profiling_slows_runs",
                    "This driver runs slower while it records times, so device_ms and a profile's "
                    "gaps are too long. wall_ms is not affected.");
    return summary_json(&summary, runs.valid);
}

static void warn_of_drift(const double *times, size_t count, json_t *warnings)
{
    size_t third = count / 3;
    Summary early = summarize(times, third), late = summarize(times + count - third, third);
    bool apart = late.ci95.low > early.ci95.high || late.ci95.high < early.ci95.low;
    double change = late.median / early.median - 1;
    if (apart && fabs(change) > DRIFT_SHARE)
        warning_add(warnings, "drift",
                    "Runs became %.0f%% %s while they were measured: the median went from %.4g ms "
                    "in the first third to %.4g ms in the last.",
                    100 * fabs(change), change > 0 ? "longer" : "shorter", early.median,
                    late.median);
}

static void warn_of_noise(const Samples *samples, const double *times, const Summary *wall,
                          json_t *warnings)
{
    double low = quantile_of(times, samples->count, 0.1);
    if (wall->p90 - low > NOISY_SPREAD * wall->median)
        warning_add(warnings, "noisy",
                    "Run times vary widely: the middle 80%% span %.4g to %.4g ms. Other programs "
                    "may be running; the load average is %.1f.",
                    low, wall->p90,
                    samples->readings[samples->reading_count - 1].reading.load_average);
}

static void warn_of_precision(const MeasureOptions *options, const Samples *samples,
                              const Summary *wall, json_t *warnings)
{
    if (options->runs > 0 || options->duration_s > 0 || samples->stopped_by == STOPPED_BY_PRECISION)
        return;
    if (samples->count < FEW_SAMPLES)
        warning_add(warnings, "imprecise",
                    "Only %zu runs were measured, too few to trust the interval. Raise "
                    "measure.max_seconds from %g.",
                    samples->count, options->max_seconds);
    else if (relative_precision(wall) > options->precision)
        warning_add(warnings, "imprecise",
                    "After %zu runs the median is known to %.2g%%, not the %g%% asked for.",
                    samples->count, 100 * relative_precision(wall), 100 * options->precision);
}

json_t *timing_json(const Sampler *sampler, const Samples *samples, int side, json_t *warnings)
{
    static const char *const reasons[] = {"runs", "precision", "max_seconds"};
    const SideSamples *times = &samples->sides[side];
    Summary wall = summarize(times->wall_ms, samples->count);
    if (samples->count >= FEW_SAMPLES) {
        warn_of_drift(times->wall_ms, samples->count, warnings);
        warn_of_noise(samples, times->wall_ms, &wall, warnings);
    }
    warn_of_precision(&sampler->options, samples, &wall, warnings);

    json_t *cold = json_object();
    json_set_number(cold, "wall_ms", times->cold.wall_ms);
    json_set_number(cold, "device_ms",
                    has_device_times(samples, side) ? times->cold.device_ms : NAN);

    json_t *timing = json_object();
    json_object_set_new(timing, "wall_ms", summary_json(&wall, samples->count));
    json_object_set_new(timing, "device_ms", device_json(samples, side, &wall, warnings));
    json_object_set_new(timing, "runs", json_integer((json_int_t)samples->count));
    json_object_set_new(timing, "stopped_by", json_string(reasons[samples->stopped_by]));
    json_object_set_new(timing, "cold", cold);
    json_object_set_new(timing, "warmup_runs", json_integer(samples->warmup_runs));
    json_object_set_new(timing, "batch", json_integer(times->batch));
    json_set_number(timing, "duration_ms", samples->duration_ms);
    return timing;
}

static json_t *series_json(const double *values, size_t count)
{
    json_t *series = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(series, json_number_or_null(values[i]));
    return series;
}

json_t *samples_json(const Samples *samples, int side)
{
    const SideSamples *times = &samples->sides[side];
    json_t *device = has_device_times(samples, side) ? series_json(times->device_ms, samples->count)
                                                     : json_null();
    return json_pack("{s:o, s:o, s:o}", "wall_ms", series_json(times->wall_ms, samples->count),
                     "device_ms", device, "at_ms", series_json(samples->at_ms, samples->count));
}
