/* The shape of a 2D RGBA image. It holds the bytes that a buffer would, four elements to a texel
 * and row after row, so a view means the same in both. */
#pragma once

#include "kernels/traits.h"
#include "ops/operator.h"

#define TEXEL_ELEMENTS 4

typedef struct {
    DType dtype;           /* of a texel's elements */
    int32_t width, height; /* in texels; both 0 stand for a buffer */

    /* If not 0, the image is split into vertical strips this many texels wide, and the bytes fill
     * each strip from top to bottom before the next. */
    int32_t strip;
} Image2d;

static inline bool is_image(Image2d image)
{
    return image.width > 0;
}

uint64_t texel_bytes(Image2d image);
uint64_t image2d_bytes(Image2d image);

/* Both functions return a zero Image2d, meaning a buffer, if the device cannot hold the image. */
Image2d image2d_of_size(const Traits *device, DType dtype, int64_t width, int64_t height);

/* The image for a tensor. Each row holds the last axis (one pixel's channels), so that the texture
 * cache's square tiles hold neighbouring pixels. If the image would be too tall, several pixels
 * share a row. */
Image2d image2d_of_tensor(const Traits *device, const Tensor *tensor);
