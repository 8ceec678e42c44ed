/* Tries each candidate of a user's own kernel against the reference and against our kernel. */
#pragma once

#include "daemon/measure/sampler.h"
#include "daemon/worker/side.h"

/* For a prepared side whose job has a kernel. Its plan becomes the fastest right candidate's, or
 * if none is right, that of the first one that ran. It fails if none ran.
 *
 * From here on the worker is spent: it stores nothing, and ends after the job. */
bool candidates_try(Worker *worker, Side *side, const Sampler *sampler, Error *error);

/* After the timed runs: fails with ERROR_WRONG_OUTPUT, and says so in the verification's report, if
 * no candidate was right or those runs wrote outside the output. */
bool candidates_confirm(const Side *side, json_t *report, Error *error);
