/* Photos as network inputs. The files are untrusted. */
#pragma once

#include "ops/data/preprocess.h"
#include "ops/tensor.h"

#define MAX_IMAGE_SIDE 32768
#define MAX_IMAGE_PIXELS (INT64_C(1) << 27)

/* Upright rows of 8-bit R, G, B. */
typedef struct {
    int32_t width, height;
    uint8_t *pixels;
} Image;

/* Tells JPEG, PNG and PPM/PGM apart by content. Alpha is dropped, and EXIF orientation applied. */
bool image_decode(const void *bytes, size_t size, Image *ret, Error *error);
void image_done(Image *image);

/* Antialiased bilinear resampling, in integers so that every CPU gives the same pixels. */
bool image_resize(const Image *image, int32_t width, int32_t height, Image *ret, Error *error);

/* Allocates an input's data and fills every image of its batch with the resized photo.
 *
 * The shape is [N,H,W,C] or [H,W,C] with C of 1 (grey) or 3; failing that [N,C,H,W] or [C,H,W],
 * as in ONNX; failing that [N,H,W] or [H,W]. Floats get the preprocessed values. An 8-bit tensor
 * gets the pixels as they are, less 128 for int8, and only `bgr` applies; if its scale is still 0
 * it gets the quantization under which those codes come nearest to the preprocessed values. */
bool tensor_fill_from_image(Tensor *tensor, const Image *image, const Preprocess *preprocess,
                            Error *error);
