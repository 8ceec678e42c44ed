#include "daemon/measure/sampler.h"

#include <math.h>

#include "base/statistics.h"

/* Warm-up ends once a window of runs has a mean of at least this share of the previous window's. */
#define SETTLED_RATIO 0.98
#define WARMUP_WINDOW_RUNS 3
#define WARMUP_WINDOW_MS 20.0
#define WARMUP_SHARE 0.25 /* of max_seconds, at most */

/* The least sampling before a job may stop for precision. A short stretch can look precise only
 * because nothing has disturbed it yet. */
#define MIN_SAMPLES 20
#define MIN_SAMPLING_MS 100.0
/* Precision is checked each time the sample count grows by this factor, since every check costs a
 * sort and is a chance to stop on a lucky interval. */
#define CHECK_GROWTH 1.5

#define FEWEST_TICKS 20
#define TICKS_PER_BATCH 200
#define WALL_TICK_MS 0.0002 /* what reading the clock twice may cost */
#define MAX_BATCH 256

/* Device times need extra runs. Those may take EVENT_RUNS_MS in all, plus EVENT_RUNS_SHARE of the
 * time spent sampling. */
#define EVENT_RUNS_MS 500.0
#define EVENT_RUNS_SHARE 0.1

/* If a run's wall time is under this, a few runs are timed by events first, to see whether device
 * times need batching. */
#define BRIEF_RUN_MS 5.0
#define BRIEF_RUN_LOOKS 3

#define READING_INTERVAL_MS 100.0
#define MAX_READINGS 256
#define PROGRESS_INTERVAL_MS 500.0

typedef struct {
    const Sampler *sampler;
    Samples *samples;
    double start_ms;
    int64_t rounds;
    size_t capacity, next_check;
    double reading_interval_ms, progress_at_ms;
    double event_runs_ms; /* so far */
} SamplerState;

static void report(const Sampler *sampler, const char *phase, double done, double total)
{
    if (sampler->on_progress)
        sampler->on_progress(sampler->context, phase, (int)MIN(done, total), (int)total);
}

/* Runs each side once, keeping its least wall time in `shortest` and adding to `*wall_ms`. */
static bool run_round(const Sampler *sampler, RunTime *shortest, double *wall_ms, Error *error)
{
    for (int side = 0; side < sampler->side_count; side++) {
        const Subject *subject = &sampler->sides[side];
        RunTime time;
        if (!cancellation_check(&sampler->cancellation, error) ||
            !subject->run(subject->context, 1, &time, error))
            return false;
        shortest[side].wall_ms = fmin(shortest[side].wall_ms, time.wall_ms);
        *wall_ms += time.wall_ms;
    }
    return true;
}

static bool warm_up(const Sampler *sampler, double cold_ms, RunTime *shortest, Samples *samples,
                    Error *error)
{
    const MeasureOptions *options = &sampler->options;
    bool automatic = options->warmup < 0;
    /* A job that asks for a few runs wants a quick answer, and has had the cold run. */
    int64_t most = !automatic ? options->warmup : options->runs > 0 ? options->runs - 1 : INT64_MAX;
    double budget_ms = automatic ? WARMUP_SHARE * options->max_seconds * 1000 : INFINITY;
    double spent_ms = cold_ms, window_ms = 0, earlier_mean_ms = INFINITY;

    for (int window_runs = 1; samples->warmup_runs < most && spent_ms < budget_ms; window_runs++) {
        double round_ms = 0;
        if (!run_round(sampler, shortest, &round_ms, error))
            return false;
        samples->warmup_runs++;
        spent_ms += round_ms;
        window_ms += round_ms;
        if (!automatic || window_runs < WARMUP_WINDOW_RUNS || window_ms < WARMUP_WINDOW_MS)
            continue;
        if (window_ms / window_runs >= SETTLED_RATIO * earlier_mean_ms)
            break;
        earlier_mean_ms = window_ms / window_runs;
        window_ms = 0;
        window_runs = 0;
    }
    return true;
}

/* Batches runs that are too short for the clock's resolution. On a device only the event clock's
 * runs are batched, because `wall_ms` must include the whole wait for one run, which a batch would
 * spread out. */
static void choose_batch(const Subject *subject, RunTime shortest, SideSamples *side)
{
    double tick_ms = subject->tick_ms > 0 ? subject->tick_ms : WALL_TICK_MS;
    double run_ms = fmin(shortest.device_ms, shortest.wall_ms);
    side->batch = 1;
    if (run_ms >= FEWEST_TICKS * tick_ms || (subject->tick_ms > 0 && !subject->run_by_events))
        return;
    while (side->batch < MAX_BATCH && side->batch * run_ms < TICKS_PER_BATCH * tick_ms)
        side->batch *= 2;
    side->wall_batched = subject->tick_ms <= 0;
}

static bool least_device_time(const Subject *subject, int runs, double *least_ms, Error *error)
{
    for (int i = 0; i < runs && subject->run_by_events; i++) {
        RunTime time;
        if (!subject->run_by_events(subject->context, 1, &time, error))
            return false;
        *least_ms = fmin(*least_ms, time.device_ms);
    }
    return true;
}

static bool time_side(SamplerState *state, int index, bool by_events, RunTime *ret, Error *error)
{
    const Subject *subject = &state->sampler->sides[index];
    const SideSamples *side = &state->samples->sides[index];
    int repeats = side->wall_batched ? side->batch : 1;
    RunTime time;
    if (!subject->run(subject->context, repeats, &time, error))
        return false;
    *ret = (RunTime){time.wall_ms / repeats, INFINITY};
    if (!by_events || !subject->run_by_events)
        return true;
    if (!subject->run_by_events(subject->context, side->batch, &time, error))
        return false;
    ret->device_ms = time.device_ms / side->batch;
    state->event_runs_ms += time.wall_ms;
    return true;
}

static void keep_every_other(double *values, size_t count)
{
    for (size_t i = 0; 2 * i < count; i++)
        values[i] = values[2 * i];
}

static void thin_samples(Samples *samples)
{
    keep_every_other(samples->at_ms, samples->count);
    for (int side = 0; side < samples->side_count; side++) {
        keep_every_other(samples->sides[side].wall_ms, samples->count);
        keep_every_other(samples->sides[side].device_ms, samples->count);
    }
    samples->count = DIV_UP(samples->count, 2);
    samples->stride *= 2;
}

static void make_room(SamplerState *state)
{
    Samples *samples = state->samples;
    if (samples->count == MAX_SAMPLES && state->sampler->options.duration_s > 0)
        thin_samples(samples);
    if (samples->count < state->capacity)
        return;
    size_t capacity = state->capacity = MAX(2 * state->capacity, 1024);
    samples->at_ms = must_realloc(samples->at_ms, capacity, sizeof(double));
    for (SideSamples *side = samples->sides; side < samples->sides + samples->side_count; side++) {
        side->wall_ms = must_realloc(side->wall_ms, capacity, sizeof(double));
        side->device_ms = must_realloc(side->device_ms, capacity, sizeof(double));
    }
}

static double elapsed_ms(const SamplerState *state)
{
    return state->sampler->clock_ms() - state->start_ms;
}

static bool take_sample(SamplerState *state, Error *error)
{
    const Sampler *sampler = state->sampler;
    Samples *samples = state->samples;
    make_room(state);
    samples->at_ms[samples->count] = elapsed_ms(state);
    bool by_events = state->rounds % samples->stride == 0 &&
                     state->event_runs_ms < EVENT_RUNS_MS + EVENT_RUNS_SHARE * samples->duration_ms;
    for (int i = 0; i < sampler->side_count; i++) {
        SideSamples *side = &samples->sides[i];
        RunTime time = {0};
        if (!cancellation_check(&sampler->cancellation, error) ||
            !time_side(state, i, by_events, &time, error))
            return false;
        side->wall_ms[samples->count] = time.wall_ms;
        side->device_ms[samples->count] = time.device_ms;
    }
    if (state->rounds++ % samples->stride == 0)
        samples->count++;
    return true;
}

static void take_reading(SamplerState *state, double at_ms)
{
    Samples *samples = state->samples;
    if (samples->reading_count == MAX_READINGS) {
        samples->reading_count /= 2;
        for (size_t i = 0; i < samples->reading_count; i++)
            samples->readings[i] = samples->readings[2 * i];
        state->reading_interval_ms *= 2;
    }
    samples->readings[samples->reading_count++] =
        (TimedReading){at_ms, sensors_read(state->sampler->sensors)};
}

double *samples_ratios(const Samples *samples)
{
    double *ratios = must_calloc(samples->count, sizeof *ratios);
    for (size_t i = 0; i < samples->count; i++)
        ratios[i] = samples->sides[1].wall_ms[i] / MAX(samples->sides[0].wall_ms[i], 1e-9);
    return ratios;
}

/* In an A/B job it is the ratio that must be precise. Drift widens each side's interval, but not
 * the ratio's. */
static bool is_precise(const Samples *samples, double precision)
{
    CLEANUP(free) double *ratios = samples->side_count > 1 ? samples_ratios(samples) : NULL;
    Summary summary = summarize(ratios ? ratios : samples->sides[0].wall_ms, samples->count);
    return relative_precision(&summary) <= precision;
}

static double time_limit_ms(const MeasureOptions *options)
{
    if (options->duration_s > 0)
        return options->duration_s * 1000;
    return options->runs > 0 ? INFINITY : options->max_seconds * 1000;
}

static bool should_stop(SamplerState *state, double now_ms)
{
    const MeasureOptions *options = &state->sampler->options;
    Samples *samples = state->samples;
    bool time_is_up = now_ms >= time_limit_ms(options);
    samples->stopped_by = time_is_up ? STOPPED_BY_MAX_SECONDS : STOPPED_BY_RUNS;
    if (options->duration_s > 0)
        return time_is_up;
    if (options->runs > 0)
        return samples->count >= (size_t)options->runs;

    bool last = (time_is_up && samples->count >= state->sampler->fewest_runs) ||
                samples->count >= MAX_SAMPLES;
    bool due = samples->count >= state->next_check && now_ms >= MIN_SAMPLING_MS;
    if (samples->count < MIN_SAMPLES || !(last || due))
        return last;
    state->next_check = (size_t)((double)samples->count * CHECK_GROWTH);
    if (!is_precise(samples, options->precision))
        return last;
    samples->stopped_by = STOPPED_BY_PRECISION;
    return true;
}

static void between_samples(SamplerState *state, double now_ms)
{
    const Samples *samples = state->samples;
    const MeasureOptions *options = &state->sampler->options;
    if (now_ms >= samples->readings[samples->reading_count - 1].at_ms + state->reading_interval_ms)
        take_reading(state, now_ms);
    if (now_ms < state->progress_at_ms + PROGRESS_INTERVAL_MS)
        return;
    state->progress_at_ms = now_ms;
    if (isinf(time_limit_ms(options)))
        report(state->sampler, "measure", (double)samples->count, options->runs);
    else
        report(state->sampler, "measure", now_ms, MIN(time_limit_ms(options), INT32_MAX));
}

static bool take_samples(const Sampler *sampler, Samples *samples, Error *error)
{
    SamplerState state = {sampler, samples, .reading_interval_ms = READING_INTERVAL_MS};
    samples->readings = must_calloc(MAX_READINGS, sizeof *samples->readings);
    take_reading(&state, 0);
    state.start_ms = sampler->clock_ms();
    for (;;) {
        if (!take_sample(&state, error))
            return false;
        samples->duration_ms = elapsed_ms(&state);
        if (should_stop(&state, samples->duration_ms))
            break;
        between_samples(&state, samples->duration_ms);
    }
    take_reading(&state, samples->duration_ms);
    return true;
}

bool sampler_run(const Sampler *sampler, Samples *ret, Error *error)
{
    *ret = (Samples){.side_count = sampler->side_count, .stride = 1};
    report(sampler, "measure", 0, 1);
    ret->before = sensors_read(sampler->sensors);

    RunTime shortest[MAX_SIDES] = {{0}};
    double cold_ms = 0;
    for (int side = 0; side < sampler->side_count; side++) {
        const Subject *subject = &sampler->sides[side];
        if (!subject->run(subject->context, 1, &ret->sides[side].cold, error) ||
            (subject->after_cold_run && !subject->after_cold_run(subject->context, error)))
            return false;
        /* One run cannot be timed by both clocks, so the second run gives the cold device time. */
        RunTime *cold = &ret->sides[side].cold;
        if (!least_device_time(subject, cold->wall_ms < EVENT_RUNS_MS, &cold->device_ms, error))
            return false;
        shortest[side] = *cold;
        cold_ms += shortest[side].wall_ms;
    }
    if (!warm_up(sampler, cold_ms, shortest, ret, error))
        return false;
    for (int side = 0; side < sampler->side_count; side++) {
        int looks = shortest[side].wall_ms < BRIEF_RUN_MS ? BRIEF_RUN_LOOKS : 0;
        if (!least_device_time(&sampler->sides[side], looks, &shortest[side].device_ms, error))
            return false;
        choose_batch(&sampler->sides[side], shortest[side], &ret->sides[side]);
    }
    return take_samples(sampler, ret, error);
}

void samples_done(Samples *samples)
{
    for (int side = 0; side < samples->side_count; side++) {
        free(samples->sides[side].wall_ms);
        free(samples->sides[side].device_ms);
    }
    free(samples->at_ms);
    free(samples->readings);
    *samples = (Samples){0};
}
