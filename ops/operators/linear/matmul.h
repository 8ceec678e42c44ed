/* What gemm adds to its product. */
#pragma once

#include "ops/quant.h"

enum { INPUT_A, INPUT_B, INPUT_C };

/* An 8-bit gemm adds rescale(c', this) to its rescaled sum, whose own multiplier has alpha. */
Multiplier gemm_addend_multiplier(const Graph *graph, const Node *node);
