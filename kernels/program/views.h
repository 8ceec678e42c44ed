/* Decides where tensors lie, so that as few nodes as possible have to move elements. */
#pragma once

#include "kernels/program/program.h"

/* Gives the tensors that `program->stored` has as their own homes better ones, where it can. */
void place_tensors(Program *program);

/* Sets each step's `is_view`. */
void mark_views(Program *program);

/* Whether a kernel can read the view as fast as the tensor's own. */
bool is_convenient(const Graph *graph, int tensor, const View *view);
