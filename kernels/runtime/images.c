#include "kernels/runtime/images.h"

#include <string.h>

static const cl_channel_type CHANNEL_TYPES[] = {
    [DTYPE_F32] = CL_FLOAT,
    [DTYPE_F16] = CL_HALF_FLOAT,
    [DTYPE_QASYMM8] = CL_UNSIGNED_INT8,
    [DTYPE_QASYMM8_SIGNED] = CL_SIGNED_INT8,
    [DTYPE_I32] = CL_SIGNED_INT32,
};

#define MAX_FORMATS 512

/* This flag lets one kernel write an image and another read it. No single kernel does both. */
#define IMAGE_FLAGS CL_MEM_READ_WRITE

void images_find_formats(Device *device)
{
    cl_image_format formats[MAX_FORMATS];
    cl_uint count = 0;
    if (!has_images(&device->traits) ||
        device->cl.GetSupportedImageFormats(device->context, IMAGE_FLAGS, CL_MEM_OBJECT_IMAGE2D,
                                            MAX_FORMATS, formats, &count) != CL_SUCCESS)
        count = 0;
    unsigned found = 0;
    for (cl_uint i = 0; i < MIN(count, MAX_FORMATS); i++)
        for (size_t dtype = 0; dtype < COUNT_OF(CHANNEL_TYPES); dtype++)
            if (formats[i].image_channel_order == CL_RGBA &&
                formats[i].image_channel_data_type == CHANNEL_TYPES[dtype])
                found |= 1U << dtype;
    device->traits.images.missing_types = ~found;
}

bool image2d_create(Device *device, Image2d shape, cl_mem *ret, Error *error)
{
    cl_image_format format = {CL_RGBA, CHANNEL_TYPES[shape.dtype]};
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, shape.width, shape.height};
    cl_int status;
    cl_mem image =
        device->cl.CreateImage(device->context, IMAGE_FLAGS, &format, &description, NULL, &status);
    if (!device_check(device, status, "clCreateImage", error))
        return fail_within(error, "cannot allocate an image of %dx%d texels on the device",
                           shape.width, shape.height);
    *ret = image;
    return true;
}

/* Copies to or from an image in two parts: the whole rows, then the partial last row. One of `from`
 * and `to` is NULL. */
static bool copy_rows(Device *device, cl_mem image, Image2d shape, const uint8_t *from, uint8_t *to,
                      size_t bytes, Error *error)
{
    size_t width = shape.width, texels = bytes / texel_bytes(shape);
    const size_t regions[2][3] = {{width, texels / width, 1}, {texels % width, 1, 1}};
    for (size_t i = 0; i < 2; i++) {
        const size_t origin[3] = {0, i * (texels / width), 0}, *region = regions[i];
        size_t start = origin[1] * width * texel_bytes(shape);
        if (region[0] * region[1] == 0)
            continue;
        cl_int status =
            from ? device->cl.EnqueueWriteImage(device->queue, image, CL_TRUE, origin, region, 0, 0,
                                                from + start, 0, NULL, NULL)
                 : device->cl.EnqueueReadImage(device->queue, image, CL_TRUE, origin, region, 0, 0,
                                               to + start, 0, NULL, NULL);
        if (!device_check(device, status, from ? "clEnqueueWriteImage" : "clEnqueueReadImage",
                          error))
            return false;
    }
    return true;
}

bool image2d_write(Device *device, cl_mem image, Image2d shape, const void *data, size_t bytes,
                   Error *error)
{
    if (!shape.strip)
        return copy_rows(device, image, shape, data, NULL, bytes, error);
    CLEANUP(free) uint8_t *rows = checked_alloc(bytes, error);
    if (!rows)
        return false;
    size_t strips = shape.width / shape.strip, height = shape.height;
    size_t piece = shape.strip * texel_bytes(shape);
    for (size_t strip = 0; strip < strips; strip++)
        for (size_t y = 0; y < height; y++)
            memcpy(rows + (y * strips + strip) * piece,
                   (const uint8_t *)data + (strip * height + y) * piece, piece);
    return copy_rows(device, image, shape, rows, NULL, bytes, error);
}

bool image2d_read(Device *device, cl_mem image, Image2d shape, void *ret_data, size_t bytes,
                  Error *error)
{
    return copy_rows(device, image, shape, NULL, ret_data, bytes, error);
}
