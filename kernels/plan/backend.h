/* The interface that the reference backend and the OpenCL backend both implement. Each backend's
 * plan struct has a Plan as its first member. */
#pragma once

#include "kernels/plan.h"

typedef struct {
    void (*done)(Plan *plan);
    uint64_t (*bytes)(const Plan *plan);
    PlanMemory (*memory)(const Plan *plan);
    bool (*is_current)(const Plan *plan); /* optional */
    bool (*run)(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error);
    bool (*run_by_events)(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error);
    bool (*run_steps)(Plan *plan, int first, int end, double *ret_ms, Error *error);
    /* Optional. It leaves `device_ms` NAN if the event clock is missing or implausible. */
    bool (*profile)(Plan *plan, StepTime *ret_steps, RunTime *ret_run, Error *error);
    bool (*poison)(Plan *plan, uint8_t byte, Error *error);
    bool (*run_step)(Plan *plan, int step, Error *error);
    bool (*read)(Plan *plan, int computed_tensor, void *ret_data, Error *error);
    /* Optional, for a backend that has its own copy of the graph's data. */
    bool (*refresh_input)(Plan *plan, int tensor, Error *error);
    bool converts_edges;
} Backend;

struct Plan {
    const Backend *backend;
    Graph *graph;
    Program program;
    StepReport *steps;
    json_t *warnings;
};

/* Allocates `size` bytes, for the backend's own struct, and takes over the graph and its program.
 */
void *plan_new(const Backend *backend, size_t size, Graph *graph, Program program);

bool reference_plan_create(Graph *graph, Plan **ret, Error *error);
bool opencl_plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                        SetupTimes *ret_times, Error *error);

/* The bytes of the device's memory budget that a graph needs, not counting scratch buffers. */
uint64_t device_bytes_needed(const Device *device, const Graph *graph);
