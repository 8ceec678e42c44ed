/* The operators that map each element by itself: the activations, quantize and dequantize. */
#pragma once

#include "ops/quant.h"

/* What a node from one 8-bit type to another turns each stored byte into. */
void unary_table(const Graph *graph, const Node *node, uint8_t ret_table[256]);

/* The bounds of relu, relu6 or clip. */
RealRange unary_bounds(const Node *node);

/* The code that quantize turns a float into. */
int32_t unary_quantize(const Graph *graph, const Node *node, float x);
