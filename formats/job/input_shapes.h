/* A job's `inputs`: {name: shape}, for an uploaded model. A size may be 0, and [] is a scalar. */
#pragma once

#include "ops/tensor.h"

/* Checks it, and copies it with its numbers in one spelling. `*ret` is NULL if it names nothing. */
bool input_shapes_complete(const json_t *inputs, json_t **ret, Error *error);

/* A copy of a completed one, or of NULL, with its four-dimensional shapes in another order. */
json_t *input_shapes_reordered(const json_t *inputs, Layout from, Layout to);

json_t *input_shapes_schema(const Field *field);
