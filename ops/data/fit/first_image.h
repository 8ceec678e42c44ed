/* Fitting looks at the first image of a batch alone, so that it costs the same and chooses the
 * same scales for every batch size. */
#pragma once

#include "ops/graph.h"

typedef struct {
    Graph *graph;
    int32_t *first_dims; /* by tensor, as they were */
} FirstImage;

/* Shrinks the graph's shapes to a batch of 1, unless a node mixes the images of a batch. The data
 * stays, as the first image comes first in it. */
void first_image_enter(FirstImage *view, Graph *graph);
void first_image_leave(FirstImage *view);
