/* Fits a launch to a device: its work-group, and the pieces that it is enqueued in. */
#pragma once

#include "kernels/recipe/recipe.h"

/* Asks for work-groups of about `size` items, at most `width` along the first dimension.
 * Zeros leave both to the device's defaults. */
typedef struct {
    int size, width;
} GroupShape;

typedef struct {
    size_t group[3], items[3];
    int split_dimension;
    size_t piece; /* items along that dimension in each enqueue */
} Geometry;

/* Fails if the kernel fixes a work-group, or needs local memory, beyond the limits. */
bool geometry_of(const Traits *device, const Launch *launch, GroupShape shape, int kernel_limit,
                 Geometry *ret, Error *error);

int geometry_piece_count(const Geometry *geometry);
