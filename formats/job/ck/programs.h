/* ck-nntest's programs, and the variables that they read. */
#pragma once

#include "formats/job/job.h"

#define MAX_CK_VARIABLES 1024

typedef enum { TUNER_NONE, TUNER_DEFAULT, TUNER_BIFROST, TUNER_CUSTOM } CkTuner;

typedef struct {
    int32_t seed, batch;
    Layout layout;
    DType dtype;
    ConvMethod conv_method;
    CkTuner tuner;

    int32_t channels, height, width;
    int32_t out_channels, out_height, out_width;
    int32_t kernel, stride, pad;
    bool exclude_padding;
    double weight, bias; /* one constant fills each */
    double alpha, beta;
    int32_t m, n, k;
    double border_value;
    int32_t layers, input_width, hidden_width, steps;
    int network; /* an index into CK_NETWORKS */
    double lower_bound, upper_bound;
    double threshold;
} CkVariables;

typedef struct CkProgram CkProgram;

struct CkProgram {
    const char *name;

    /* Adds the members that say what to compute to the native job. */
    bool (*translate)(const CkProgram *program, const CkVariables *variables, json_t *native,
                      Error *error);

    /* What it reads beyond the common variables, without CK_: "NAME" or "NAME=default". */
    const char *variables;
    const char *batch_variable;

    bool is_uint8;
    ConvMethod conv_method;
    const char *drawn; /* the tensors that it draws from rand(); NULL: it uses our generator */
    int32_t max_code;  /* of an 8-bit input */
    bool dumps_nhwc;
};

extern const CkProgram CK_PROGRAMS[]; /* ends with a NULL name */
extern const Choice CK_NETWORKS[];

/* Reads `env` for a program. `ret_env` has the values read in one spelling, with the defaults of
 * those that no field of a job can set. Pointers are relative to `env`. */
bool ck_variables_read(const CkProgram *program, const json_t *env, CkVariables *ret,
                       json_t **ret_env, json_t *warnings, Error *error);
