/* What a job says about single tensors: its `tensors`, and the constants of a JSON graph. */
#pragma once

#include "base/json.h"
#include "ops/tensor.h"

#define MAX_NAMED_TENSORS 8192
#define NO_ZERO_POINT INT32_MIN

/* JSON values are borrowed, hold plain numbers once completed, and are NULL where not given. */
typedef struct {
    json_t *values, *fill, *range;
    const char *file;
    json_t *scale;
    int32_t zero_point;
    Shape shape;
    double tolerance; /* negative where not given */
} TensorSpec;

extern const Field TENSOR_FIELDS[];

/* Checks one tensor's object, and copies it with its numbers in one spelling. */
bool tensor_spec_complete(const json_t *object, json_t **ret, Error *error);
bool tensors_complete(const json_t *tensors, json_t **ret, Error *error);

/* Reads a completed object, or NULL, and passes over members that are not its own. */
TensorSpec tensor_spec_of(const json_t *completed);

/* "values", "fill", "range" or "file"; NULL if the data is left out. */
const char *tensor_spec_source(const TensorSpec *spec);

json_t *tensors_schema(const Field *field);
