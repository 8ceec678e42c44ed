/* What libFuzzer calls, and what the targets share. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "ops/graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Aborts unless a failure was described properly. */
void check_error(const Error *error);

/* Whether a graph runs in a few milliseconds. */
bool is_small(const Graph *graph);

/* Optimizes a graph and runs it on the reference. */
void run_graph(Graph *graph);

/* Imports a model and, if it is small, runs it. */
void exercise_model(const uint8_t *data, size_t size);
