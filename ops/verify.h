/* Decides whether a device's output agrees with the reference's. */
#pragma once

#include "ops/operator.h"

/* As a bound, it lets even a NaN pass. */
#define ANY_VALUE (-1.0F)

/* What a tensor should hold, and how far each of its elements may lie from that. */
typedef struct {
    void *values;
    float *bounds; /* NULL where every element must be exact */
} Expected;

void expected_done(Expected *expected);

/* Copies out a computed tensor's elements, in logical order. */
typedef bool TensorReader(void *context, int tensor, void *ret_data, Error *error);

/* Some nodes that one kernel carries out, in the graph's order. */
typedef struct {
    const Graph *graph;
    const int *nodes;
    int count;
    Summation summation;
} Subgraph;

/* Evaluates the nodes with the reference, on the tensors that `read` gives from outside them, and
 * carries each node's bounds through to the last one's output. */
bool expect_nodes(const Subgraph *subgraph, TensorReader *read, void *context, Expected *ret,
                  Error *error);

typedef struct {
    bool passed;
    int64_t wrong_count, first_wrong;
    double max_abs_error;
    double tolerance; /* of the first wrong element, or else of the one with the largest error */
    double closeness; /* the largest share of its bound that any error takes */
} Comparison;

/* An element that has no bound of its own may be `tolerance` off. An infinity is right where the
 * reference has the same one. A NaN is what poison looks like, so it is never right. */
Comparison compare_tensors(const Tensor *tensor, const Expected *expected, double tolerance,
                           const void *actual);

/* For each tensor, whether every right kernel gives the same bits: no float is computed on the way
 * to it. The caller frees the list. */
bool *exact_tensors(const Graph *graph);
