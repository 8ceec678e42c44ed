/* Rewrites of a graph that keep its results: exactly for 8-bit types, to rounding for floats.
 * Inputs and outputs keep their names and order, but indexes of nodes and tensors change.
 * No pass fuses: that is for the lowering in kernels/program/. */
#pragma once

#include "ops/operator.h"

/* Runs every pass. The node of a one-node graph always stays, since it is what a job measures. */
bool graph_optimize(Graph *graph, Error *error);

/* The passes, in the order in which they run. They leave what they disconnect to remove_dead. */
bool fold_constants(Graph *graph, Error *error);
bool simplify_permutes(Graph *graph); /* these two say whether they changed anything */
bool simplify_reshapes(Graph *graph);
void fold_pads(Graph *graph);
bool permute_depthwise_weights(Graph *graph, Error *error);
void remove_dead(Graph *graph);

/* The node that computes a tensor, if that is an `op`; else NULL. */
Node *producer_of_kind(const Graph *graph, int tensor, const Operator *op);
