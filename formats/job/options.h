/* The parts of a job that say how to run it, not what to compute. */
#pragma once

#include "kernels/options.h"

#define MAX_RUNS 1000000
#define MAX_JOB_SECONDS (7 * 24 * 3600)

typedef struct {
    int32_t runs;   /* 0: stop at `precision` or `max_seconds` */
    int32_t warmup; /* -1: until the times settle */
    double precision, max_seconds;
    bool transfers;
    double duration_s;   /* above 0: the sustained mode */
    double wait_below_c; /* above 0: first wait until the board is this cool */
    bool pin_governor;
    bool counters;
} MeasureOptions;

extern const Field MEASURE_FIELDS[];

/* What the fields without a default hold when they are not given. */
#define MEASURE_UNSET ((MeasureOptions){.warmup = -1})
