#pragma once

#include "ops/operator.h"

enum { INPUT_QUERIES, INPUT_KEYS, INPUT_VALUES, INPUT_MASK };

/* The shape to which an input is broadcast: the output's leading axes, and two of its own. */
Shape attention_operand_shape(const Graph *graph, const Node *node, int slot);
