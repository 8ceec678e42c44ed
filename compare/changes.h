/* What differs between two jobs, other than their times. */
#pragma once

#include "base/json.h"

/* The dotted paths of what job_changes looks at. The list ends with NULL. */
extern const char *const WATCHED_FIELDS[];

/* [{"field", "from", "to"}] for the environment, the governors, the options of running, and files
 * that kept their name. */
json_t *job_changes(const json_t *from, const json_t *to);

/* The same workload, device, environment and options. */
bool jobs_ran_alike(const json_t *a, const json_t *b);

bool job_has_timing(const json_t *job);

/* New arrays. */
json_t *jobs_with_timing(const json_t *jobs);
json_t *job_ids(const json_t *jobs);

/* Done, and neither sustained nor interleaved with another side, which both slow its runs. */
bool job_has_plain_timing(const json_t *job);
