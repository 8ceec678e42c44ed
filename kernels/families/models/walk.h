/* Launches that give each work-item the next few elements of the output, in its stored order. */
#pragma once

#include "kernels/cl/models/walk_arguments.h"
#include "kernels/families/support/copy.h"
#include "kernels/families/support/window.h"

/* The axes of a dense view from the innermost out, without those of size 1; gives their number. */
int stored_axes(const Shape *shape, const View *view, int *ret_axes);

/* Walks `shape` as `order` stores it. Axes that are one run in both views are joined. */
Walk walk_of(const Shape *shape, const View *order, const View *first, const View *second);
Walk walk_output(const Site *site, const View *first, const View *second);

/* Input `slot`, as if it had the output's rank and were repeated along its axes of size 1. */
View broadcast_view(const Site *site, int slot);

/* Adds the vector widths that divide a run of `length`. */
void propose_vectors(const Site *site, int32_t length, Variants *variants);

/* Defines RANK and V, and lays out one work-item for each vector. */
void launch_over_walk(Launch *launch, const Walk *walk, const Knobs *knobs);
