/* Times runs: one cold, then a warm-up, then samples until the stopping rule is met. */
#pragma once

#include "daemon/board/sensors.h"
#include "formats/job/options.h"
#include "kernels/plan.h"

/* The most samples that are kept, unless the job asks for a fixed number of runs. */
#define MAX_SAMPLES 100000
#define MAX_SIDES 2

/* Something to time. An A/B job has two. */
typedef struct {
    bool (*run)(void *context, int repeats, RunTime *ret, Error *error);
    bool (*after_cold_run)(void *context, Error *error); /* may be NULL */
    void *context;
    double tick_ms; /* its event clock's resolution; 0 if it is not meant to have one */
    /* Gives `device_ms`, as `run` gives `wall_ms`. NULL without a good event clock. */
    bool (*run_by_events)(void *context, int repeats, RunTime *ret, Error *error);
} Subject;

typedef struct {
    MeasureOptions options;
    Subject sides[MAX_SIDES];
    int side_count;
    const Sensors *sensors;
    Cancellation cancellation;
    void (*on_progress)(void *context, const char *phase, int done, int total); /* may be NULL */
    void *context;
    double (*clock_ms)(void); /* monotonic_ms, or a test's own */
    size_t fewest_runs;       /* before max_seconds may stop it */
} Sampler;

typedef enum { STOPPED_BY_RUNS, STOPPED_BY_PRECISION, STOPPED_BY_MAX_SECONDS } StopReason;

typedef struct {
    RunTime cold;
    int batch;         /* runs in one timing; 1 unless a run is near a clock's resolution */
    bool wall_batched; /* otherwise a batch gives `device_ms` alone, and a single run `wall_ms` */
    double *wall_ms;   /* of one run, per sample */
    double *device_ms; /* likewise; NAN where the event clock failed, INFINITY if not asked */
} SideSamples;

typedef struct {
    double at_ms;
    Reading reading;
} TimedReading;

/* Times count from the start of the first sample. */
typedef struct {
    SideSamples sides[MAX_SIDES];
    int side_count;
    double *at_ms;
    size_t count;
    int64_t stride; /* a long sustained job keeps every stride-th sample */
    int64_t warmup_runs;
    double duration_ms;
    StopReason stopped_by;

    Reading before;         /* taken before the cold run */
    TimedReading *readings; /* between samples, from before the first to after the last */
    size_t reading_count;
} Samples;

/* The sides take turns, run by run. Call samples_done even after a failure. */
bool sampler_run(const Sampler *sampler, Samples *ret, Error *error);
void samples_done(Samples *samples);

/* Side B's wall time over side A's, sample by sample; the caller frees it. */
double *samples_ratios(const Samples *samples);
