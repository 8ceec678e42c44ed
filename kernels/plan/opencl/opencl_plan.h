/* A plan on an OpenCL device: prepare.c makes it, through bind.c, and run.c runs it. */
#pragma once

#include "kernels/plan/backend.h"
#include "kernels/plan/step.h"
#include "kernels/tuner/fusion.h"

typedef struct {
    Plan base;
    Storage storage;
    Step *steps;
    Step *probes;       /* by node inside a chain: what stores its output, for verification */
    json_t *records;    /* {key: record or null}, as they were when the steps were bound */
    void **staged;      /* by tensor: the host's side of a transfer, once one was asked for */
    double shortest_ms; /* of any run so far */
    bool poisoned;      /* and not run since */
} OpenClPlan;

extern const Backend OPENCL_BACKEND;

bool bind_steps(OpenClPlan *plan, const NodeChoice *choices, const Fusion *fusion,
                const PlanOptions *options, Error *error);
