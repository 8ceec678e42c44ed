/* Turns the float constants of a QDQ model back into what its 8-bit layers take. Each gives
 * NOT_MADE where that would change their values. */
#pragma once

#include "ops/passes/recognize/rewrite.h"

/* Whether the importer made these floats from codes. */
bool was_quantized(const Tensor *constant);

/* For an input of the node that is being replaced. */
int codes_of_constant(const Rewrite *rewrite, int slot, DType dtype);

/* Its bias in steps of the sums of two tensors of codes. */
int bias_in_steps(const Rewrite *rewrite, int x, int weights);

/* The same steps as floats, one for each output channel. */
int steps_of_sums(const Rewrite *rewrite, int x, int weights);
