/* A job: its checked request, and the graph that it describes.
 *
 * `files` is always an object {name: {"path", "sha256"}} of the uploads pinned at submission. */
#pragma once

#include "base/sha256.h"
#include "formats/job/accuracy/field.h"
#include "formats/job/llm.h"
#include "formats/job/options.h"
#include "ops/reference.h"

#define MAX_TAGS 64
#define MAX_TAG_BYTES 256
#define MAX_BATCH 65536

typedef enum { JOB_OP, JOB_MODEL, JOB_GRAPH, JOB_CK } JobKind;

typedef struct Job Job;

/* Strings and JSON values belong to the job, and are NULL where not given. */
struct Job {
    json_t *body;
    JobKind kind;
    const char *op, *model;
    DType dtype;
    Layout layout;
    const char *device;
    int64_t seed;
    TuneMode tune;
    ConvMethod conv_method;
    StorageKind storage;
    const char *variant;
    MeasureOptions measure;
    bool verify, profile, keep;
    AccuracyOptions accuracy;
    LlmOptions llm;
    const char *labels;
    json_t *tags;
    double timeout_s;
    double budget_ms; /* 0 for none */
    int32_t priority;
    const char *lease;
    json_t *kernel;   /* a user's own, for user_kernel_read */
    json_t *runtime;  /* see runtime_job.h */
    json_t *versus;   /* an A/B job: the fields in which side B differs */
    json_t *warnings; /* owned; [{"code","detail"}] from parsing and building */

    /* For the front ends. */
    Shape input;   /* as written; rank 0 if not given */
    int32_t batch; /* 0 keeps the input's own */
    const char *image, *weights;
    json_t *inputs, *params, *tensors, *graph, *ck, *preprocess;
    json_t *kept;        /* owns the completed forms of those */
    json_t *data_files;  /* an ONNX model's, as data_files_find gives them */
    bool keeps_own_axes; /* an ONNX model for which no layout was named */
    bool converted;      /* built in f32, and then converted to `dtype` */
    Layout byte_order;   /* see job_tensor_layout */
    Job *native;         /* what a `ck` job became */
};

/* Checks all that can be checked without a graph or a file. */
bool job_parse(const json_t *body, Job **ret, Error *error);
void job_free(Job *job);
DEFINE_CLEANUP(Job, job_free)

/* {name: JSON pointer} of the uploaded files that the job needs. */
json_t *job_file_names(const Job *job);

/* Adds to `files` those of `uploads` that hold the external data of the job's models. It reads the
 * models, so it is not for the supervisor. */
bool job_add_data_files(const Job *job, const json_t *uploads, json_t *files, Error *error);

/* Says that a file was not uploaded, and suggests a built-in model. Always false. */
bool job_fail_missing_file(const char *name, const char *pointer, Error *error);

typedef enum {
    BUILD_SHAPES, /* quick and small: finds the job's mistakes, but generates no data */
    BUILD_DATA,   /* ready for graph_optimize and a plan */
} BuildDepth;

/* Builds the network as defined, before any pass, and settles the defaults that depend on a file.
 * It opens `files`, so the supervisor itself calls it only for jobs that have none. */
bool job_build(Job *job, const json_t *files, BuildDepth depth, const Cancellation *cancellation,
               Graph **ret, Error *error);

/* The graph of an accuracy job as it is before its conversion, with the same names. */
bool job_build_in_f32(Job *job, const json_t *files, const Cancellation *cancellation, Graph **ret,
                      Error *error);

/* The job with every default filled in; posting it runs the same job. Call it after job_build. */
json_t *job_request(const Job *job);

/* The native job that a `ck` job became, or NULL. */
json_t *job_native_request(const Job *job);

/* Side B of an A/B job. */
bool job_side_b(const Job *job, Job **ret, Error *error);

/* Equal for jobs that compute the same values in the same layout, whatever their device, tuning
 * and measuring. Call it after job_build. */
Digest job_workload(const Job *job, const json_t *files);

/* The tensor that "input", "input2", "weights", "bias", "output" or a name of the graph's own
 * stands for, or NO_TENSOR. */
int job_find_tensor(const Graph *graph, const char *name);

/* The order of axes in which users write and read a tensor. It is tensor_layout's, except that a
 * `ck` job keeps ck-nntest's order whatever the device uses. */
Layout job_tensor_layout(const Job *job, const Graph *graph, const Tensor *tensor);

/* What the job says that its first output must be, in logical order: `*ret_data` is NULL if it
 * says nothing, and is the caller's to free. */
bool job_expected_output(const Job *job, const json_t *files, const Graph *graph, void **ret_data,
                         double *ret_tolerance, Error *error);

/* {name: shape} of the inputs whose shapes the job's model leaves open; see onnx_open_inputs. */
json_t *job_open_inputs(const Job *job, const json_t *files);

json_t *job_schema(void);               /* JSON Schema of a request */
json_t *operators_json(void);           /* the array of /v1/ops */
json_t *networks_json(void);            /* the built-in part of /v1/models */
json_t *graph_json(const Graph *graph); /* {"inputs","outputs","layers","work"} */
