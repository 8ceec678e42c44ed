/* 2D images on a device. They are released as buffers are. */
#pragma once

#include "kernels/runtime/context.h"

/* Asks the context which formats it lacks, for the device's traits. */
void images_find_formats(Device *device);

bool image2d_create(Device *device, Image2d shape, cl_mem *ret, Error *error);

/* Both copy the first `bytes` of an image, which must be whole texels. An image with strips must be
 * copied whole. */
bool image2d_write(Device *device, cl_mem image, Image2d shape, const void *data, size_t bytes,
                   Error *error);
bool image2d_read(Device *device, cl_mem image, Image2d shape, void *ret_data, size_t bytes,
                  Error *error);
