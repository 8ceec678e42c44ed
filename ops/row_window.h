/* Checks a large step on a few of its rows, so that the check's time does not grow with the tokens
 * of a prompt. */
#pragma once

#include "ops/verify.h"

/* Neighbouring places along the first axis of a step's output. */
typedef struct {
    int32_t first, count;
} RowWindow;

#define ALL_ROWS ((RowWindow){0, INT32_MAX})

/* About what the reference does for the whole of the nodes, in multiply-adds. */
double subgraph_cost(const Subgraph *subgraph);

/* The last rows that are cheap enough to check. It is all of them unless the graph has stages, and
 * each node is element-wise, or a product or reduction that treats its rows apart. */
RowWindow affordable_rows(const Subgraph *subgraph);

/* expect_nodes for those rows alone. */
bool expect_rows(const Subgraph *subgraph, RowWindow rows, TensorReader *read, void *context,
                 Expected *ret, Error *error);

/* The part of a tensor that a window covers, with `data` pointing into `whole`. */
Tensor tensor_rows(const Tensor *tensor, void *whole, RowWindow rows);
