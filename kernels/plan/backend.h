/* What the reference's plans and OpenCL's have in common. Each embeds a Plan as its first member.
 */
#pragma once

#include "kernels/plan.h"

typedef struct {
    void (*done)(Plan *plan);
    uint64_t (*bytes)(const Plan *plan);
    bool (*is_current)(const Plan *plan); /* optional */
    bool (*run)(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error);
    /* Optional. It leaves `device_ms` NAN if the event clock fails it. */
    bool (*profile)(Plan *plan, StepTime *ret_steps, RunTime *ret_run, Error *error);
    bool (*poison)(Plan *plan, uint8_t byte, Error *error);
    bool (*run_step)(Plan *plan, int step, Error *error);
    bool (*read)(Plan *plan, int computed_tensor, void *ret_data, Error *error);
    bool converts_edges;
} Backend;

struct Plan {
    const Backend *backend;
    Graph *graph;
    json_t *steps; /* their descriptions */
    json_t *warnings;
    int *carriers; /* by step; see plan_step_carrier */
};

/* Allocates `size` bytes, for the backend's own struct, and takes over the graph. */
void *plan_new(const Backend *backend, size_t size, Graph *graph);

bool reference_plan_create(Graph *graph, Plan **ret, Error *error);
bool opencl_plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                        SetupTimes *ret_times, Error *error);

/* Evaluates a node with the reference, on the computed inputs that `read` gives. */
typedef bool TensorReader(void *context, int tensor, void *ret_data, Error *error);
bool expect_node(const Graph *graph, const Node *node, TensorReader *read, void *context,
                 void **ret_expected, Tolerance *ret_tolerance, Error *error);

/* What a graph takes of the device's budget, before any scratch. */
uint64_t device_bytes_needed(const Device *device, const Graph *graph);
