/* Edits a graph in the middle. New nodes go to its end until rewrite_finish() puts them in order.
 * Till then a tensor's producer is right, its readers are counted too high, and pointers to nodes
 * and tensors go stale with each addition. */
#pragma once

#include "ops/operator.h"

/* A tensor that could not be made. What is made from it is NOT_MADE too, and replaces nothing. */
#define NOT_MADE (-2)

/* `old` is the node that is being replaced, whose name the new parts carry. */
typedef struct {
    Graph *graph;
    int old;
} Rewrite;

/* NULL `params` are the operator's defaults. */
int rewrite_add(const Rewrite *rewrite, const Operator *op, const Params *params, const int *inputs,
                int count);
int rewrite_pair(const Rewrite *rewrite, const Operator *op, int x, int y);
/* reshape or broadcast. */
int rewrite_to_shape(const Rewrite *rewrite, const Operator *op, int x, Shape shape);
/* cast, quantize or dequantize. */
int rewrite_convert(const Rewrite *rewrite, const Operator *op, int x, DType dtype);

/* A constant of zeros, to be filled. */
int rewrite_constant(const Rewrite *rewrite, const char *suffix, TensorRole role, DType dtype,
                     Shape shape);
int rewrite_scalar(const Rewrite *rewrite, DType dtype, double number);

/* The old node now gives the elements of `made`, in its own shape; codes are dequantized. */
bool rewrite_replace(const Rewrite *rewrite, int made);

void rewrite_finish(Graph *graph);

/* Whether a tensor is a constant with one element. */
bool is_scalar_constant(const Graph *graph, int tensor, double *ret);

/* The parts of recognize_layers(). Each leaves the graph to rewrite_finish(). */
void recognize_formulas(Graph *graph);
void recognize_attention(Graph *graph);
void merge_projections(Graph *graph);
