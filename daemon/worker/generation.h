/* A language model's run: it reads the prompt, and then decodes token by token. Like llama-bench it
 * waits for each token, as a program that shows them would. */
#pragma once

#include "daemon/measure/roofline.h"
#include "daemon/measure/sampler.h"
#include "formats/job/job.h"

typedef struct {
    double ms[MAX_STAGES];
    double watts[MAX_STAGES]; /* as each stage ends; NAN without a sensor */
} GenerationTimes;

typedef struct {
    const Job *job;
    Plan *plan;
    const Cancellation *cancellation;
    const PowerSensor *power; /* may be NULL */

    GenerationTimes *runs; /* from the cold one on */
    int run_count;

    /* The cold run is watched, between its timings. */
    int32_t *tokens;
    float *logits;                /* that chose each token; only with `keep` */
    Digest first_step, last_step; /* of the logits of those decode steps */
    bool ends_finite;
} Generation;

/* Fills the cache to the job's depth, which is not timed. */
bool generation_begin(Generation *generation, Error *error);
void generation_done(Generation *generation);

bool generation_run(Generation *generation, int repeats, RunTime *ret, Error *error);

/* Of the logits that the latest decode step left. */
bool generation_digest(const Generation *generation, Digest *ret, Error *error);

/* The result's "llm", from the runs after the cold one and the warm-up. */
json_t *generation_json(const Generation *generation, int64_t warmup_runs);

/* Adds to that how near each stage comes to its roofline. */
void generation_describe_rooflines(const Roofline *by_stage, json_t *llm);
