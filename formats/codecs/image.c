/* From a photo to a network's input. */
#include "formats/codecs/image.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "formats/codecs/decoders.h"

static bool read_resized(const void *bytes, size_t size, int32_t width, int32_t height, Image *ret,
                         Error *error)
{
    CLEANUP(image_done) Image narrowed = {0};
    if (!image_decode(bytes, size, width, &narrowed, error) ||
        !image_allocate(ret, width, height, error))
        return false;
    for (int32_t x = 0; x < width; x++)
        line_resample(image_column(&narrowed, x), image_column(ret, x));
    return true;
}

typedef struct {
    int32_t height, width, channels;
    bool planar;
} Geometry;

static bool is_channel_count(int32_t size)
{
    return size == 1 || size == 3;
}

static bool find_geometry(const Shape *shape, Geometry *ret, Error *error)
{
    const int32_t *dims = shape->dims + (shape->rank == 4);
    bool has_channels = shape->rank == 3 || shape->rank == 4;
    if (has_channels && is_channel_count(dims[2]))
        *ret = (Geometry){dims[0], dims[1], dims[2]};
    else if (has_channels && is_channel_count(dims[0]))
        *ret = (Geometry){dims[1], dims[2], dims[0], .planar = true};
    else if (shape->rank == 3)
        *ret = (Geometry){dims[1], dims[2], 1};
    else if (shape->rank == 2 && dims[0] > 1)
        *ret = (Geometry){dims[0], dims[1], 1};
    else
        return fail(error, ERROR_INVALID,
                    "an input of shape %s cannot hold an image, which needs a height, a width and "
                    "1 or 3 channels",
                    shape_text(shape).text);
    return true;
}

/* ITU-R BT.601, in 16-bit fixed point. */
static int32_t luma(const uint8_t *pixel)
{
    return (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16;
}

static double stored_value(DType dtype, int32_t level, const Preprocess *preprocess, int colour)
{
    if (dtype_is_quantized(dtype))
        return level + dtype_min_code(dtype);
    return ((float)level - preprocess->mean[colour]) * preprocess->scale[colour];
}

static void store_first_image(Tensor *tensor, Geometry geometry, const uint8_t *pixels,
                              const Preprocess *preprocess)
{
    int64_t count = (int64_t)geometry.height * geometry.width;
    bool grey = geometry.channels == 1;
    for (int64_t i = 0; i < count; i++, pixels += 3) {
        for (int channel = 0; channel < geometry.channels; channel++) {
            int colour = preprocess->bgr && !grey ? 2 - channel : channel;
            int32_t level = grey ? luma(pixels) : pixels[colour];
            element_set(tensor->dtype, tensor->data,
                        geometry.planar ? channel * count + i : i * geometry.channels + channel,
                        stored_value(tensor->dtype, level, preprocess, colour));
        }
    }
}

static void choose_quantization(Tensor *tensor, const Preprocess *preprocess)
{
    double mean = 0, scale = 0;
    for (int colour = 0; colour < 3; colour++) {
        mean += preprocess->mean[colour];
        scale += fabsf(preprocess->scale[colour]);
    }
    tensor->quant.scale = (float)(scale / 3);
    if (!tensor->zero_point_given)
        tensor->quant.zero_point =
            dtype_min_code(tensor->dtype) + (int32_t)CLAMP(mean / 3 + 0.5, 0, 255);
}

bool tensor_fill_from_image(Tensor *tensor, const void *bytes, size_t size,
                            const Preprocess *preprocess, Error *error)
{
    Geometry geometry;
    Image resized;
    if (!find_geometry(&tensor->shape, &geometry, error) || !tensor_allocate(tensor, error) ||
        !read_resized(bytes, size, geometry.width, geometry.height, &resized, error))
        return false;
    store_first_image(tensor, geometry, resized.pixels, preprocess);
    image_done(&resized);

    size_t image_size =
        (size_t)geometry.height * geometry.width * geometry.channels * dtype_size(tensor->dtype);
    for (size_t at = image_size; at < tensor_bytes(tensor); at += image_size)
        memcpy((uint8_t *)tensor->data + at, tensor->data, image_size);
    if (dtype_is_quantized(tensor->dtype) && tensor->quant.scale == 0)
        choose_quantization(tensor, preprocess);
    return true;
}
