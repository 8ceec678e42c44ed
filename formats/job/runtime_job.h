/* A job for another runtime, such as ONNX Runtime, which is given the uploaded file as it is. */
#pragma once

#include "formats/job/job.h"

#define MAX_RUNTIME_THREADS 1024
#define LLAMA_DEVICE "llama"

/* The job's `runtime`. What is not given is 0 or NULL. */
typedef struct {
    int32_t threads;
    const char *accelerator;
    json_t *options; /* {name: a string, a number or a boolean} */
} RuntimeRequest;

bool runtime_request_read(const json_t *value, RuntimeRequest *ret, Error *error);
json_t *runtime_request_schema(const Field *field);

/* An option's value as a runtime takes it; the caller frees it. */
char *runtime_option_text(const json_t *value);

bool device_is_runtime(const char *id);

/* job_build for one side of a job, refusing what the device's runtime cannot be asked to do. A
 * model that we cannot import is no failure: `*ret` is then NULL, and `error` says why. */
bool job_build_for_runtime(Job *job, const json_t *files, const char *device, BuildDepth depth,
                           const Cancellation *cancellation, Graph **ret, Error *error);

/* Checks both sides of a job in that way. */
bool job_check_for_runtime(Job *job, const json_t *files, const char *device, Error *error);

/* Gives a graph that has nothing but inputs the job's data, or else generated data. */
bool job_fill_inputs(Job *job, const json_t *files, const Cancellation *cancellation, Graph *graph,
                     Error *error);
