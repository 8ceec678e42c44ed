/* A plan is a graph made ready to run on one device: memory allocated, kernels compiled and tuned,
 * arguments bound. Its steps are those of its program (program/program.h), and each takes any
 * number of kernel launches. */
#pragma once

#include "kernels/device.h"
#include "kernels/options.h"
#include "kernels/program/program.h"
#include "ops/row_window.h"

typedef struct Plan Plan;

typedef struct {
    double compile_ms, tune_ms, upload_ms; /* exactly 0 where there was none */
} SetupTimes;

/* Refuses a graph that cannot fit, with the bytes that it needs. It needs no data, so a job can be
 * refused before any is generated. */
bool plan_check_fit(const Device *device, const Graph *graph, Error *error);

/* Takes over the graph, even on failure. A NULL device runs the C reference. */
bool plan_create(Device *device, Graph *graph, const PlanOptions *options, Plan **ret,
                 SetupTimes *ret_times, Error *error);
void plan_free(Plan *plan);
DEFINE_CLEANUP(Plan, plan_free)

const Graph *plan_graph(const Plan *plan); /* its inputs and constants keep their data */
const Program *plan_program(const Plan *plan);
uint64_t plan_bytes(const Plan *plan);   /* on the host and the device together */
json_t *plan_warnings(const Plan *plan); /* borrowed */

/* The bytes that a plan holds on its device. Activations include the inputs and outputs. */
typedef struct {
    uint64_t weights, activations, scratch;
} PlanMemory;

PlanMemory plan_memory(const Plan *plan);

/* False if a tuning record that the plan relied on has changed since the plan was made. */
bool plan_is_current(const Plan *plan);

/* How a step runs. */
typedef struct {
    char kernel[96], variant[96];
    const char *method, *arithmetic, *note; /* NULL where they do not apply */
    int work_group[3];                      /* zeros if it has no kernel */
    int launches;                           /* -1 on the reference */
    bool tuned;
    int carrier; /* the step whose launch does its work: the last of its chain, or itself */
    Summation summation;

    /* Where the operands are stored: STORAGE_IMAGE if any operand of that kind is an image, and
     * STORAGE_AUTO if the kernel has no such operand. */
    StorageKind inputs, weights, output;
} StepReport;

const StepReport *plan_step(const Plan *plan, int step);

/* The name of the layout conversion that each run applies to this input or output, or NULL if there
 * is none. Only the reference converts, for NCHW jobs. */
const char *plan_edge_kernel(const Plan *plan, int tensor);

typedef struct {
    double wall_ms;
    double device_ms; /* NAN where the event clock is missing or implausible */
} RunTime;

/* Runs the graph `repeats` times with one wait at the end, and gives the total. With `transfers`
 * each repeat also uploads the inputs and reads the outputs back. `device_ms` is NAN. */
bool plan_run(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error);

/* Like plan_run, but also measures `device_ms` if the device has an event clock. Profiling may slow
 * the run. */
bool plan_run_by_events(Plan *plan, int repeats, bool transfers, RunTime *ret, Error *error);

/* Runs one stage of the graph and waits, and gives the time by the wall clock. */
bool plan_run_stage(Plan *plan, int stage, double *ret_ms, Error *error);

/* A step's start and end, measured from the start of the run's first kernel. They are equal for a
 * step that launches nothing. */
typedef struct {
    double start_ms, end_ms;
} StepTime;

/* One run, with each step timed. Without an event clock (`device_ms` is NAN) the steps are waited
 * for one by one, and timed by the wall clock. */
bool plan_profile(Plan *plan, StepTime *ret_steps, RunTime *ret_run, Error *error);

/* Overwrites every computed tensor with `byte`; 0xff makes floats NaN. */
bool plan_poison(Plan *plan, uint8_t byte, Error *error);

/* Runs one step and waits. Tensors share buffers, so steps must go in order, and a computed tensor
 * can be read only from its own step to its last reader's. A step inside a chain runs
 * the chain's own kernel as far as that step. */
bool plan_run_step(Plan *plan, int step, Error *error);

/* Replaces an input's elements, in logical order, for plan_run_step. Restore the original data
 * before the next whole run, which may use copies that it made earlier. */
bool plan_write_input(Plan *plan, int tensor, const void *data, Error *error);

/* Copies out a stored tensor's elements, in logical order. */
bool plan_read(Plan *plan, int tensor, void *ret_data, Error *error);

/* Evaluates a step's nodes with the reference, on the inputs that the device holds now. */
bool plan_expect_step(Plan *plan, int step, RowWindow rows, Expected *ret, Error *error);
