/* Turns the lists in a job's `kernel` into candidates. */
#pragma once

#include "kernels/user/candidate.h"

/* Whether it can name a function or a macro. */
bool is_identifier(const char *text);

/* Adds a candidate for each set of options with each work-group. `options` and `local` may be NULL.
 * A size may name the macros in those options and in the kernel's own. */
bool kernel_sweep_expand(json_t *options, json_t *global, json_t *local, UserKernel *kernel,
                         Error *error);
