/* What differs between two jobs, other than their times. */
#pragma once

#include "base/json.h"

/* The dotted paths of what job_changes looks at. The list ends with NULL. */
extern const char *const WATCHED_FIELDS[];

/* Gives [{"field", "from", "to"}] for each difference in the environment, the governors, the run
 * options, or the contents of a file of the same name. */
json_t *job_changes(const json_t *from, const json_t *to);

/* Whether two jobs have the same workload, device, environment and options. */
bool jobs_ran_alike(const json_t *a, const json_t *b);

bool job_has_timing(const json_t *job);

/* Each returns a new array: the jobs that have a timing, and the jobs' ids. */
json_t *jobs_with_timing(const json_t *jobs);
json_t *job_ids(const json_t *jobs);

/* Whether a job's time is comparable with ordinary jobs': it is done, and was neither sustained nor
 * interleaved with another job, since both slow its runs. */
bool job_has_plain_timing(const json_t *job);
