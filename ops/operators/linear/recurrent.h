/* What lstm and gru share with their kernels. */
#pragma once

#include "ops/operator.h"

/* The inputs after the weights and the bias. The first state is optional: [1, batch, units] or,
 * with an LSTM's cells after those, [1, batch, 2 * units]. */
enum { INPUT_RECURRENT = 3, INPUT_STATE };

/* Each unit has four sums, each with a bias. A GRU's candidate keeps the input's and the state's
 * apart, so its weights have rows for only three. */
#define SUMS_PER_UNIT 4

static inline int32_t states_of(const Operator *op)
{
    return op == &op_gru ? 1 : 2;
}

static inline int32_t gates_of(const Operator *op)
{
    return op == &op_gru ? 3 : SUMS_PER_UNIT;
}
