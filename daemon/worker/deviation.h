/* How far a tensor is from its f32 form, summed over any number of samples. */
#pragma once

#include "ops/params.h"
#include "ops/tensor.h"

/* JSON has no infinity, so this stands for an exact result, and its negative for a useless one. */
#define SNR_LIMIT_DB 200.0

/* Start from {0}. */
typedef struct {
    double signal, noise; /* sums of squares: of the f32 values, and of the errors */
    double energy, dot;   /* the sums of the job's values' squares, and of the products */
    double max_abs_error;
    bool not_finite; /* a NaN was met, or an infinity on one side only */
} Deviation;

typedef struct {
    const Tensor *tensor;
    const void *data;
} Values;

/* Both sides are held to the bounds of `activation` first. */
void deviation_add(Deviation *deviation, Values in_f32, Values in_type, Activation activation);

double deviation_snr_db(const Deviation *deviation);

/* {"name", "snr_db", "cosine", "max_abs_error"}, with nulls if a value was not finite. */
json_t *deviation_json(const Deviation *deviation, const char *name);
