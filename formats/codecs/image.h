/* Photos as network inputs. The files are untrusted. */
#pragma once

#include "ops/data/preprocess.h"
#include "ops/tensor.h"

/* Whether a file starts as an image that can be read. Its first 4 bytes tell. */
bool image_has_magic(const void *bytes, size_t size);

/* Allocates an input's data and fills every image of its batch with the resized photo. JPEG, PNG
 * and PPM/PGM are told apart by content. Alpha is dropped, and EXIF orientation applied.
 *
 * The shape is [N,H,W,C] or [H,W,C] with C of 1 (grey) or 3; failing that [N,C,H,W] or [C,H,W],
 * as in ONNX; failing that [N,H,W] or [H,W]. Floats get the preprocessed values. An 8-bit tensor
 * gets the pixels as they are, less 128 for int8, and only `bgr` applies; if its scale is still 0
 * it gets the quantization under which those codes come nearest to the preprocessed values. */
bool tensor_fill_from_image(Tensor *tensor, const void *bytes, size_t size,
                            const Preprocess *preprocess, Error *error);
