/* The input of lstm that follows its weights and its bias. */
#pragma once

#include "ops/operator.h"

enum { INPUT_RECURRENT = 3 };

/* Each unit has four sums, each with a bias. A GRU's candidate keeps the input's and the state's
 * apart, so its weights have rows for only three. */
#define SUMS_PER_UNIT 4

static inline int32_t gates_of(const Operator *op)
{
    return op == &op_gru ? 3 : SUMS_PER_UNIT;
}
