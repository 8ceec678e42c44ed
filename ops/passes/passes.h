/* Rewrites of a graph that keep its results: exactly for 8-bit types, to rounding for floats. */
#pragma once

#include "ops/graph.h"

/* Runs every pass. The node of a one-node graph always stays, since it is what a job measures. */
bool graph_optimize(Graph *graph, Error *error);
