/* Compares two jobs by all of their repeats, whose scatter shows how much a job varies. */
#pragma once

#include "compare/difference.h"

typedef struct {
    double a_ms, b_ms; /* the geometric mean of each side's medians, without outliers */
    Estimate difference;
} Pooled;

/* Each side is an array of at least one job with a time on that clock, in the order in which they
 * ran. */
Pooled pool_repeats(const json_t *jobs_a, const json_t *jobs_b, const char *clock);
