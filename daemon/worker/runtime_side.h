/* A side on a device that is another runtime. */
#pragma once

#include "daemon/worker/checks.h"

/* Gives the side its workload and its plan. */
bool runtime_side_prepare(Worker *worker, Side *side, Error *error);

/* Why its outputs cannot be verified, or NULL. */
const char *runtime_side_unverifiable(const Side *side);

/* The outputs, against the reference's, within what another runtime's kernels may differ by. */
bool runtime_side_check(Worker *worker, const Side *side, Finding *ret, Error *error);

/* Adds "runtime" to a result that has its "outputs". */
void runtime_side_describe(const Worker *worker, const Side *side, json_t *result);
