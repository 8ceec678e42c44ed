/* The geometry of a window that slides over an image, for convolutions and pooling. */
#pragma once

#include "ops/operators/support/checks.h"

/* The window's parameters along one axis. */
typedef struct {
    int32_t kernel, stride, dilation, before, after;
} WindowAxis;

WindowAxis window_axis(const Sliding *sliding, int axis);
int64_t window_extent(const WindowAxis *window); /* from its first tap to its last */

bool window_check_ranges(const Sliding *sliding, Error *error);

/* Splits a total padding as "same" does: the odd one goes after. */
void window_split_padding(Sliding *sliding, int axis, int64_t total);

/* Makes the padding explicit, and sets the output's height and width. */
bool window_infer(Sliding *sliding, const Shape *input, Tensor *output, Error *error);

/* Taps `first` up to `end` of a window lie inside the image, tap k at origin + k * dilation. */
typedef struct {
    int32_t origin, first, end;
} Taps;

Taps window_taps(const Sliding *sliding, int axis, int32_t input_size, int32_t output_index);

typedef struct {
    int32_t n, y, x;
} Pixel;

/* The pixel at a row-major position in an image batch. */
static inline Pixel pixel_at(const Shape *shape, int32_t position)
{
    int32_t row = position / shape->dims[AXIS_W];
    return (Pixel){row / shape->dims[AXIS_H], row % shape->dims[AXIS_H],
                   position % shape->dims[AXIS_W]};
}

/* The index of its first channel. */
static inline int32_t pixel_offset(const Shape *shape, int32_t n, int32_t y, int32_t x)
{
    return ((n * shape->dims[AXIS_H] + y) * shape->dims[AXIS_W] + x) * shape->dims[AXIS_C];
}
