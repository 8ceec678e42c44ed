#include "formats/codecs/pixels.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/system.h"

bool image_check_size(int64_t width, int64_t height, Error *error)
{
    if (width < 1 || height < 1)
        return fail(error, ERROR_INVALID, "the image is empty: %" PRId64 "x%" PRId64 " pixels",
                    width, height);
    if (width > MAX_IMAGE_SIDE || height > MAX_IMAGE_SIDE || width * height > MAX_IMAGE_PIXELS)
        return fail(error, ERROR_TOO_LARGE,
                    "an image of %" PRId64 "x%" PRId64 " pixels is over the limit of %d a side and "
                    "%" PRId64 " in all",
                    width, height, MAX_IMAGE_SIDE, MAX_IMAGE_PIXELS);
    return true;
}

/* Two checks and a worker may each be reading one. */
uint64_t image_memory_limit(void)
{
    return usable_memory_bytes() / 4;
}

bool image_allocate(Image *image, int64_t width, int64_t height, Error *error)
{
    if (!image_check_size(width, height, error))
        return false;
    uint64_t bytes = (uint64_t)(width * height * 3), limit = image_memory_limit();
    if (bytes > limit)
        return fail(error, ERROR_TOO_LARGE,
                    "holding %" PRId64 "x%" PRId64 " pixels takes %" PRIu64
                    " bytes, and this machine has %" PRIu64 " for an image",
                    width, height, bytes, limit);
    *image = (Image){(int32_t)width, (int32_t)height, checked_alloc(bytes, error)};
    return image->pixels;
}

void image_done(Image *image)
{
    free(image->pixels);
    *image = (Image){0};
}

Line image_row(const Image *image, int32_t y)
{
    return (Line){image->pixels + (size_t)y * image->width * 3, image->width, 3};
}

Line image_column(const Image *image, int32_t x)
{
    return (Line){image->pixels + (size_t)x * 3, image->height, (ptrdiff_t)image->width * 3};
}

Line line_reversed(Line line)
{
    return (Line){line.first + (line.count - 1) * line.stride, line.count, -line.stride};
}

/* The filter is a triangle, which widens when the line shrinks so that every source pixel counts.
 * Positions are in units of 1 / (2 * to) source pixels, where all is whole. */
void line_resample(Line source, Line target)
{
    int64_t from = source.count, to = target.count, reach = 2 * MAX(from, to);
    for (int64_t j = 0; j < to; j++) {
        int64_t centre = (2 * j + 1) * from;
        int64_t first = MAX((centre - reach) / (2 * to), 0);
        int64_t last = MIN((centre + reach) / (2 * to), from - 1);
        int64_t sums[3] = {0}, total = 0;
        for (int64_t i = first; i <= last; i++) {
            int64_t weight = MAX(reach - llabs((2 * i + 1) * to - centre), 0);
            total += weight;
            for (int channel = 0; channel < 3; channel++)
                sums[channel] += weight * source.first[i * source.stride + channel];
        }
        for (int channel = 0; channel < 3; channel++)
            target.first[j * target.stride + channel] =
                (uint8_t)((sums[channel] + total / 2) / MAX(total, 1));
    }
}
