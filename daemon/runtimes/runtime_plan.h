/* A runtime's session as a Plan, so that it is measured and described like any other. Its graph is
 * our own import of the model, which gives the inputs and the reference. Where there is none, the
 * graph has only the inputs and outputs that the runtime reports. It has no steps. */
#pragma once

#include "daemon/runtimes/runtime.h"
#include "formats/job/job.h"
#include "kernels/plan.h"

typedef struct {
    const Runtime *runtime;
    Job *job;
    const json_t *files;
    json_t *settings;         /* as runtime_settings gives them */
    const char *not_imported; /* why there is no graph, or NULL */
    const char *state_dir;
    const Cancellation *cancellation;
} RuntimeOrder;

/* Takes over the graph, even on failure. */
bool runtime_plan_create(const RuntimeOrder *order, Graph *graph, Plan **ret, SetupTimes *ret_times,
                         Error *error);

/* The settings, with "ran_on" and "transfers_timed". */
json_t *runtime_plan_json(const Plan *plan, bool transfers);

const char *runtime_plan_not_imported(const Plan *plan);
bool runtime_plan_is_accelerated(const Plan *plan);
