/* Follows a job's `variant`, which names kernels in place of the tuner. It needs no driver. */
#pragma once

#include "kernels/tuner/cut.h"

/* Leaves a step only the variants that fit the pattern, the default first. False, with the step as
 * it was, if none of them can run it. With `images`, weights are in an image if they can be. */
bool choice_keep_named(StepChoice *choice, const char *pattern, bool images);

/* Makes the longest chains that fit the pattern, if it names a family of chains. Fails if no step
 * and no chain then follows the pattern. */
bool cut_as_named(Program *program, const StepChoice *choices, const PlanOptions *options, Cut *ret,
                  Error *error);
