/* From a decoded photo to a network's input. */
#include "formats/codecs/image.h"

#include <math.h>
#include <string.h>

#include "formats/codecs/decoders.h"

/* Resamples one line of pixels with a triangle filter, which widens when it shrinks so that every
 * source pixel counts. Positions are in units of 1 / (2 * to) source pixels, where all is whole. */
static void resample_line(const uint8_t *source, int64_t from, uint8_t *target, int64_t to,
                          size_t stride)
{
    int64_t reach = 2 * MAX(from, to);
    for (int64_t j = 0; j < to; j++) {
        int64_t centre = (2 * j + 1) * from;
        int64_t first = MAX((centre - reach) / (2 * to), 0);
        int64_t last = MIN((centre + reach) / (2 * to), from - 1);
        int64_t sums[3] = {0}, total = 0;
        for (int64_t i = first; i <= last; i++) {
            int64_t weight = MAX(reach - llabs((2 * i + 1) * to - centre), 0);
            total += weight;
            for (int channel = 0; channel < 3; channel++)
                sums[channel] += weight * source[i * stride + channel];
        }
        for (int channel = 0; channel < 3; channel++)
            target[j * stride + channel] = (uint8_t)((sums[channel] + total / 2) / MAX(total, 1));
    }
}

bool image_resize(const Image *image, int32_t width, int32_t height, Image *ret, Error *error)
{
    Image narrowed;
    if (!image_allocate(&narrowed, width, image->height, error))
        return false;
    for (size_t y = 0; y < (size_t)image->height; y++)
        resample_line(image->pixels + y * image->width * 3, image->width,
                      narrowed.pixels + y * width * 3, width, 3);

    bool allocated = image_allocate(ret, width, height, error);
    for (size_t x = 0; allocated && x < (size_t)width; x++)
        resample_line(narrowed.pixels + x * 3, image->height, ret->pixels + x * 3, height,
                      (size_t)width * 3);
    image_done(&narrowed);
    return allocated;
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

bool tensor_fill_from_image(Tensor *tensor, const Image *image, const Preprocess *preprocess,
                            Error *error)
{
    Geometry geometry;
    Image resized;
    if (!find_geometry(&tensor->shape, &geometry, error) || !tensor_allocate(tensor, error) ||
        !image_resize(image, geometry.width, geometry.height, &resized, error))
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
