/* How much of a plan is verified. It is all of it, except for a language model, whose reference
 * would take hours on a board. */
#pragma once

#include "kernels/plan.h"
#include "ops/row_window.h"

/* By step, the rows to check; a count of 0 leaves a step out. The caller frees the list.
 *
 * The first step of each kernel, shape and type is always there, with its last rows, so the time
 * does not grow with the number of layers or tokens. Others fill a fixed budget, each with other
 * rows. */
RowWindow *rows_to_check(const Plan *plan);
