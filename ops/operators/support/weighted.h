/* What the convolutions and fully_connected share: weights, a bias, and the way from a sum of
 * products to an output. */
#pragma once

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

/* Operand `slot` of such an operator, given its weights' shape and its count of outputs. */
Operand weighted_operand(const Params *params, const Tensor *first, int slot, Shape weights,
                         int32_t channels);

/* The weights, if they have the input's type and this rank; else NULL. */
const Tensor *require_weights(const Graph *graph, const Node *node, int rank, const char *axes,
                              Error *error);

/* Fills in `kernel`, or checks it against the weights. */
bool settle_kernel(Sliding *window, Size2 implied, const Tensor *weights, Error *error);

bool settle_bias(const Graph *graph, Node *node, int32_t channels, Error *error);

/* Hooks for their Operator. */
bool weighted_check_quantization(const Graph *graph, const Node *node, Error *error);
int64_t weighted_macs(const Graph *graph, const Node *node);
bool weighted_bound(const Bounding *bounding, Error *error);
Multiplier convolution_multiplier(const Graph *graph, const Node *node, int32_t channel);

/* The members that their descriptors share. */
#define WEIGHTED_OPERATOR                                                                          \
    .min_inputs = 2, .max_inputs = 3, .uses = {USE_ANY, USE_WEIGHTS, USE_BIAS},                    \
    .scale_rule = SCALE_ACCUMULATED, .check_quantization = weighted_check_quantization

/* Bias, requantization and activation. */
typedef struct {
    const Evaluation *evaluation;
    RealRange bounds;
    CodeRange codes;
    Multiplier *multipliers; /* for each channel; NULL for floats */
} Epilogue;

bool epilogue_init(Epilogue *epilogue, const Evaluation *evaluation, Error *error);
void epilogue_done(Epilogue *epilogue);

/* Stores at most SPAN outputs of one pixel or row, from `channel` on. */
void epilogue_store(const Epilogue *epilogue, int32_t row, int32_t channel, int32_t count,
                    const double *sums);

/* For a node that keeps its sums, which has no bias. */
void store_sums(const Evaluation *evaluation, int32_t offset, int32_t count, const double *sums);

/* An exact sum as a 32-bit accumulator holds it: wrapped. */
static inline int32_t wrapped_accumulator(double sum)
{
    return (int32_t)(uint32_t)(int64_t)sum;
}
