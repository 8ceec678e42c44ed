/* What gemm adds to its product. */
#pragma once

#include "ops/quant.h"

enum { INPUT_A, INPUT_B, INPUT_C };

/* An 8-bit gemm adds rescale(c', this) to its rescaled sum, whose own multiplier has alpha. */
Multiplier gemm_addend_multiplier(const Graph *graph, const Node *node);

/* For tensors of the shape [batches..., rows, columns]. */
bool expect_matrices(const Tensor *tensor, Error *error);
Shape batch_shape(const Shape *matrices);
int32_t row_count(const Shape *matrices);
Shape matrices_shape(Shape batches, int32_t rows, int32_t columns);
