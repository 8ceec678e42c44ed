/* Decides where tensors lie, so that as few nodes as possible have to move elements. */
#pragma once

#include "kernels/program/program.h"

/* Turns tensors that have their own buffers into views or parts of other tensors, wherever that
 * saves a copy. */
void place_tensors(Program *program);

/* Sets each step's `is_view`. */
void mark_views(Program *program);

/* Whether a kernel can read the tensor through this view as fast as in its own layout. views.c
 * calls any other view "awkward". */
bool is_convenient(const Graph *graph, int tensor, const View *view);
