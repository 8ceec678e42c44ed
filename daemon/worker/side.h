/* One computation on its way to a result. An A/B job has two sides, and any other job one. */
#pragma once

#include "daemon/counters/counters.h"
#include "daemon/measure/profile.h"
#include "daemon/worker/generation.h"
#include "daemon/worker/worker.h"
#include "formats/codecs/labels.h"
#include "formats/job/job.h"

/* Every output of a graph in logical order, end to end in one block. */
typedef struct {
    char *bytes;
    size_t size;
} Outputs;

typedef struct {
    Job *job;
    const json_t *files, *upload_order;
    json_t *warnings;
    Labels *labels;

    Digest workload;
    Prepared *prepared; /* the cache's */
    bool warm;          /* it was there already */
    SetupTimes setup;
    double setup_ms;

    Outputs cold_outputs, outputs; /* of the first and the last timed run */
    Profile profile;               /* no steps unless the job is profiled */
    Counters counters;
    Generation generation; /* of a language model */
    Digest last_step;      /* its last timed run's twin of `generation.last_step` */
    json_t *kernel;        /* the result's member, if the plan runs a user's kernel */
} Side;

void side_done(Side *side);

static inline const Graph *side_graph(const Side *side)
{
    return plan_graph(side->prepared->plan);
}

/* Finds the side's plan, or builds its graph and makes one. */
bool side_prepare(Worker *worker, Side *side, Error *error);

/* Puts a new plan into the cache. The job's warnings after the earlier ones came from its build. */
void side_take_plan(Worker *worker, Side *side, const Digest *key, Plan *plan, Work work,
                    size_t earlier_warnings);

bool side_computes_floats(const Side *side);
bool side_is_one_operator(const Side *side); /* whose output is the only one */

/* As a float it is NaN, but as an 8-bit code it would pass for saturation. */
#define FLOAT_POISON 0xff
#define INTEGER_POISON 0xa5

/* Overwrites every computed tensor, so that a kernel which writes nothing is caught. */
bool side_poison(const Side *side, Error *error);

/* The timed runs: what comes before them, how the sampler makes one, and the reading of the last
 * one's outputs. `meter` may be NULL. */
bool side_begin_runs(const Worker *worker, Side *side, const PowerSensor *meter, Error *error);
Subject side_subject(const Worker *worker, Side *side);
bool side_end_runs(Side *side, Error *error);

/* Checks the timed runs' outputs. A wrong one gives ERROR_WRONG_OUTPUT, and still has a report. */
bool side_verify(Worker *worker, Side *side, json_t **ret_report, Error *error);

/* Adds "outputs" and, with labels, "top". */
bool side_describe_outputs(const Side *side, json_t *result, Error *error);

/* For each pair of outputs, by position, how far B's real values are from A's. */
json_t *sides_differences(const Side *a, const Side *b);

/* Runs the job's samples, if it has any, and adds "accuracy". */
bool side_describe_accuracy(Worker *worker, const Side *side, json_t *result, Error *error);

/* What a result says of how a step runs: its "kernel", "variant" and so on. */
json_t *step_json(const StepReport *report);

/* Adds "layers", "profile" and "roofline"; `peaks` may be NULL. Gives the trace, or NULL. */
json_t *side_describe_layers(const Worker *worker, const Side *side, const Peaks *peaks,
                             json_t *result);

/* The same, but if the job beats the peaks by far, it measures them again or warns. */
json_t *side_describe_against_peaks(const Worker *worker, const Side *side, Peaks *peaks,
                                    json_t *result);

/* Writes the tensors that the API serves into `folder`, and lists them as the protocol says. */
bool side_keep_tensors(const Side *side, const char *folder, json_t **ret_kept, Error *error);

bool outputs_allocate(const Graph *graph, Outputs *ret, Error *error);
bool outputs_read(Plan *plan, Outputs *ret, Error *error);
void *outputs_at(const Outputs *outputs, const Graph *graph, int index);
void outputs_done(Outputs *outputs);

/* A tensor's bytes in the order that the job's user sees. `*ret_copy` is theirs to free, and is
 * NULL where `logical` is in that order already. */
bool side_reorder(const Side *side, const Tensor *tensor, const void *logical, void **ret_copy,
                  Error *error);
Shape side_shape(const Side *side, const Tensor *tensor);
