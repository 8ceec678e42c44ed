/* The questions and edits that passes are made of. */
#pragma once

#include "ops/operator.h"

/* The node that alone uses a tensor; NULL if there are several or none, or if it is an output. */
Node *sole_reader(const Graph *graph, int tensor);

/* The node that computes a tensor, if that is an `op`; else NULL. */
Node *producer_of_kind(const Graph *graph, int tensor, const Operator *op);

/* What a relu, a relu6 or a clip with an activation's bounds does; ACTIVATION_NONE for the rest. */
Activation node_as_activation(const Node *node);

/* Whether INPUT_WEIGHTS and INPUT_BIAS make an accumulator: convolutions and fully_connected. */
bool node_has_weights(const Node *node);

/* Whether equal stored values mean the same in both. */
bool same_encoding(const Tensor *a, const Tensor *b);

/* Runs shape inference on a copy of a node, as its inputs now are. */
bool infer_again(const Graph *graph, const Node *node, Tensor *ret_output, Error *error);

void replace_reads(Graph *graph, int from, int to);

/* Later nodes move down by one. The node's output stays, for remove_dead. */
void remove_node(Graph *graph, int index);
