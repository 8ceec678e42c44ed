/* Makes the inputs of a node that its definition leaves out. */
#pragma once

#include "ops/operator.h"

/* What the node's operator wants in `slot`; its name is NULL if that is nothing. */
bool node_describe_operand(const Graph *graph, const Node *node, int slot, Operand *ret,
                           Error *error);

/* Adds a tensor without data, and makes it the node's input `slot`. */
bool node_add_operand(Graph *graph, Node *node, int slot, const Operand *operand, Error *error);

/* Adds the weights and biases that the node lacks, as "<node>/weights" and so on. */
bool node_add_missing_weights(Graph *graph, Node *node, Error *error);

/* Gives the graph its first output, under the name "output". */
void graph_finish_with_output(Graph *graph, int tensor);
