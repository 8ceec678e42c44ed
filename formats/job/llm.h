/* A job's `llm`: what a language model is asked to read and to write. */
#pragma once

#include "base/fields.h"

/* Of depth, prompt and generate together. */
#define MAX_LLM_TOKENS (1 << 20)

/* The runs that llama-bench measures by default. */
#define LLM_RUNS 5

typedef struct {
    int32_t count;
    json_t *ids; /* borrowed: `count` integers from 0; NULL if they are to be generated */
} Prompt;

/* All zeros in a job that is not a language model's. */
typedef struct {
    Prompt prompt;
    int32_t generate;
    int32_t depth; /* tokens that are in the cache before the prompt */
} LlmOptions;

extern const FieldType field_llm;

typedef struct Job Job;

/* True once the job has `llm`, or its model's name ends in .gguf, or job_settle_llm has run. */
bool job_is_llm(const Job *job);

/* For a job whose model is a GGUF file, whatever its name: fills in the defaults if there was no
 * `llm`, and refuses the fields that mean nothing to a language model. */
bool job_settle_llm(Job *job, Error *error);

/* The part of job_parse that needs no file. */
bool job_read_llm(Job *job, Error *error);
