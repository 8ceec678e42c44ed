/* The sets of 8-bit tensors that share one quantization. */
#pragma once

#include "ops/data/fit/interval.h"
#include "ops/graph.h"

typedef struct {
    bool settled;          /* its quantization is final */
    bool zero_point_given; /* fitting may choose the scale only */
    Quant quant;
    Interval seen; /* the values that it must cover, while it is not settled */
} QuantGroup;

typedef struct {
    Graph *graph;
    int *leaders;       /* by tensor */
    QuantGroup *groups; /* by leader */
} QuantGroups;

/* Finds the groups, and spreads the quantization that a member already has to the others. */
void quant_groups_find(QuantGroups *groups, Graph *graph);
void quant_groups_done(QuantGroups *groups);

QuantGroup *quant_group_of(const QuantGroups *groups, int tensor);

/* Makes a quantization final for a tensor and for all that share it. */
void quant_group_settle(const QuantGroups *groups, int tensor, Quant quant);

/* Whether a node's weights are given data that nothing else reads, so that they may have a scale
 * of their own for each channel. */
bool node_owns_weights(const Graph *graph, const Node *node);

/* The activation that a node's result goes through, be it fused or the next node. */
Activation activation_of_result(const Graph *graph, const Node *node);
