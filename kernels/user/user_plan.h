/* A plan that runs a user's own kernel in place of a graph's one operator. It shares no buffer or
 * program with other plans, and bypasses the binary cache and the tuner. */
#pragma once

#include "kernels/plan.h"
#include "kernels/user/candidate.h"

/* Takes over the graph, even on failure. `other_bytes` is what the job's other plan takes of the
 * memory budget. It runs nothing until a candidate is selected. */
bool user_plan_create(Device *device, Graph *graph, Summation summation, uint64_t other_bytes,
                      Plan **ret, Error *error);

/* Builds the candidate, unless its options were built before, and makes it the one that runs.
 * A build that fails gives its log in the error. */
bool user_plan_select(Plan *plan, const UserKernel *kernel, int candidate, Error *error);

/* Restores the inputs and the guards around every argument. */
bool user_plan_reset(Plan *plan, Error *error);

/* Fails with ERROR_WRONG_OUTPUT if anything but the output was written since the reset. */
bool user_plan_check_writes(Plan *plan, Error *error);
