/* Follows a job's `variant`, which names kernels in place of the tuner. It needs no driver. */
#pragma once

#include "kernels/tuner/cut.h"

/* Keeps only the step's variants that match the pattern, with the default first. If none can run
 * the step, returns false and changes nothing. With `images`, it prefers variants whose weights are
 * in an image. */
bool choice_keep_named(StepChoice *choice, const char *pattern, bool images);

/* If the pattern names a family of chains, makes the longest chains that match it. Fails if the
 * pattern matches no step and no chain. */
bool cut_as_named(Program *program, const StepChoice *choices, const PlanOptions *options, Cut *ret,
                  Error *error);
