/* A plan on an OpenCL device: bind.c makes it, and run.c runs it. */
#pragma once

#include "kernels/plan/backend.h"
#include "kernels/runtime/bound.h"

typedef struct {
    Plan base;
    Storage storage;
    BoundRecipe *steps;
    BoundRecipe *probes; /* by step inside a chain: what stores its output, for verification */
    json_t *records;     /* {key: record or null}, as they were when the steps were bound */
    void **staged;       /* by tensor: the host's side of a transfer, once one was asked for */
    double shortest_ms;  /* of any run so far */
} OpenClPlan;

extern const Backend OPENCL_BACKEND;
