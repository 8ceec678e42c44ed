/* Pictures in memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define MAX_IMAGE_SIDE 32768
#define MAX_IMAGE_PIXELS (INT64_C(1) << 27)

/* Rows of 8-bit R, G, B. */
typedef struct {
    int32_t width, height;
    uint8_t *pixels;
} Image;

bool image_check_size(int64_t width, int64_t height, Error *error);

/* The most that one picture may take of this machine's memory. */
uint64_t image_memory_limit(void);

/* Checks both limits first. */
bool image_allocate(Image *image, int64_t width, int64_t height, Error *error);
void image_done(Image *image);

static inline void image_done_at_exit(Image *image)
{
    image_done(image);
}

/* Pixels that lie `stride` bytes apart, such as a row, or a column from its far end. */
typedef struct {
    uint8_t *first;
    int64_t count;
    ptrdiff_t stride;
} Line;

Line image_row(const Image *image, int32_t y);
Line image_column(const Image *image, int32_t x);
Line line_reversed(Line line);

/* Antialiased bilinear resampling, in integers so that every CPU gives the same pixels. */
void line_resample(Line source, Line target);
