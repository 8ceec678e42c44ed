/* What differs between two jobs, other than their times. */
#pragma once

#include "base/json.h"

/* The dotted paths of what job_changes looks at. The list ends with NULL. */
extern const char *const WATCHED_FIELDS[];

/* 8-bit outputs by checksum. Floats differ in their last bits between kernels, so they go by their
 * statistics. */
bool results_match(const json_t *a, const json_t *b);

/* [{"field", "from", "to"}] for the environment, the governors and the options of running. */
json_t *job_changes(const json_t *from, const json_t *to);

/* The same workload, device, environment and options. */
bool jobs_ran_alike(const json_t *a, const json_t *b);

/* Done, and neither sustained nor interleaved with another side, which both slow its runs. */
bool job_has_plain_timing(const json_t *job);
