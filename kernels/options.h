/* A job's options for choosing its kernels. */
#pragma once

#include "ops/reference.h"

typedef enum { TUNE_QUICK, TUNE_OFF, TUNE_FULL, TUNE_PLAIN } TuneMode;
typedef enum { CONV_AUTO, CONV_GEMM, CONV_DIRECT, CONV_WINOGRAD, CONV_LAYERWISE } ConvMethod;
typedef enum { STORAGE_AUTO, STORAGE_BUFFER, STORAGE_IMAGE } StorageKind;

extern const Choice TUNE_CHOICES[];
extern const Choice CONV_METHOD_CHOICES[];
extern const Choice STORAGE_CHOICES[];

typedef struct {
    TuneMode tune;
    ConvMethod conv_method;
    bool method_required; /* fail, rather than fall back, if conv_method cannot run a convolution */
    StorageKind storage;
    const char *variant; /* a pattern, or NULL; see variant_pattern_fits */
    Cancellation cancellation;
    void (*on_progress)(void *context, const char *phase, int done, int total); /* may be NULL */
    void *context;
} PlanOptions;

/* Reports progress, and fails if the job was cancelled. */
bool keep_going(const PlanOptions *options, const char *phase, int done, int total, Error *error);

/* A pattern is a kernel family's name, optionally followed by a slash and knob settings:
 * "conv_direct/m4f1". It matches that family's variants that have those settings. A knob that a
 * variant's name omits counts as 0. */
bool variant_pattern_check(const char *pattern, Error *error);
bool variant_pattern_fits(const char *pattern, const char *name);
