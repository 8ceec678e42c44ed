/* Follows the samples through a model whose fixed batch a job has changed.
 *
 * A tensor's place is how many times its elements, in row-major order, go through all the samples:
 * 1 where the batch is outermost, and 0 where it has none. A reshape keeps it. */
#pragma once

#include "ops/import/lowering/importer.h"

void batch_note_input(Importer *importer, int tensor);

/* Warns of the first node that combines samples. */
void batch_follow(Importer *importer, const Node *node);

int64_t batch_place(const Importer *importer, const Value *value);

/* The axis that holds all of a batch of this size at a place, or -1. */
int batch_axis(const Shape *shape, int64_t place, int32_t batch);
