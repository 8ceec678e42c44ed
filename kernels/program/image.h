/* The shape of a 2D RGBA image. It holds the bytes that a buffer would, four elements to a texel
 * and row after row, so a view means the same in both. */
#pragma once

#include "kernels/traits.h"
#include "ops/operator.h"

#define TEXEL_ELEMENTS 4

typedef struct {
    DType dtype;           /* of a texel's elements */
    int32_t width, height; /* in texels; both 0 stand for a buffer */

    /* If set, the bytes fill strips of this width from top to bottom, one after the other. */
    int32_t strip;
} Image2d;

static inline bool is_image(Image2d image)
{
    return image.width > 0;
}

uint64_t texel_bytes(Image2d image);
uint64_t image2d_bytes(Image2d image);

/* These give no image where the device's limits allow none. */
Image2d image2d_of_size(const Traits *device, DType dtype, int64_t width, int64_t height);

/* A row holds the tensor's last axis, which is a pixel's channels, so that a texture cache's square
 * tiles hold neighbouring pixels. Where that makes too many rows, several share one. */
Image2d image2d_of_tensor(const Traits *device, const Tensor *tensor);
