/* The `graph` of a job: {"inputs", "constants", "layers", "outputs"}. */
#pragma once

#include "base/fields.h"

#define MAX_GRAPH_INPUTS 1024
#define MAX_GRAPH_OUTPUTS 1024
#define MAX_GRAPH_CONSTANTS 8192
#define MAX_TENSOR_NAME_BYTES 200

extern const Choice TENSOR_DTYPE_CHOICES[]; /* the job's types, and the integer ones */

/* Checks the form and the names, and gives a copy with every default filled in. */
bool json_graph_complete(const json_t *graph, json_t **ret, Error *error);
json_t *json_graph_schema(const Field *field);
