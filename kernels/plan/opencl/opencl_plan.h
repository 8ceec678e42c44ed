/* A plan on an OpenCL device: bind.c makes it, and run.c runs it. */
#pragma once

#include "kernels/plan/backend.h"
#include "kernels/runtime/bound.h"

typedef struct {
    Plan base;
    Storage storage;
    BoundRecipe *steps;
    /* By step inside a chain: the chain cut short there, to verify its output. */
    BoundRecipe *probes;
    /* The tuning records used when the steps were bound: {key: record or null}. */
    json_t *records;
    /* By tensor: the host buffer for timed transfers, allocated on first use. */
    void **staged;
    double shortest_ms; /* of any run so far */
} OpenClPlan;

extern const Backend OPENCL_BACKEND;
