/* Picks a decoder, and turns what it gives upright. */
#include <inttypes.h>
#include <string.h>

#include "formats/codecs/bytes.h"
#include "formats/codecs/decoders.h"

#define TAG_ORIENTATION 0x112
#define TIFF_ENTRY_SIZE 12

bool image_allocate(Image *image, int64_t width, int64_t height, Error *error)
{
    if (width < 1 || height < 1)
        return fail(error, ERROR_INVALID, "the image is empty: %" PRId64 "x%" PRId64 " pixels",
                    width, height);
    if (width > MAX_IMAGE_SIDE || height > MAX_IMAGE_SIDE || width * height > MAX_IMAGE_PIXELS)
        return fail(error, ERROR_TOO_LARGE,
                    "an image of %" PRId64 "x%" PRId64 " pixels is over the limit of %d a side and "
                    "%" PRId64 " in all",
                    width, height, MAX_IMAGE_SIDE, MAX_IMAGE_PIXELS);
    *image = (Image){(int32_t)width, (int32_t)height, checked_alloc(width * height * 3, error)};
    return image->pixels;
}

void image_done(Image *image)
{
    free(image->pixels);
    *image = (Image){0};
}

int exif_orientation(const uint8_t *tiff, size_t size)
{
    if (size < 8)
        return ORIENTATION_UPRIGHT;
    bool big_endian = tiff[0] == 'M';
    uint64_t at = load_unsigned(tiff + 4, 4, big_endian);
    if (at + 2 > size)
        return ORIENTATION_UPRIGHT;
    uint64_t count = load_unsigned(tiff + at, 2, big_endian);
    for (at += 2; count > 0 && at + TIFF_ENTRY_SIZE <= size; count--, at += TIFF_ENTRY_SIZE) {
        uint64_t value = load_unsigned(tiff + at + 8, 2, big_endian);
        if (load_unsigned(tiff + at, 2, big_endian) == TAG_ORIENTATION && value >= 1 && value <= 8)
            return (int)value;
    }
    return ORIENTATION_UPRIGHT;
}

static bool turn_upright(const Image *stored, int orientation, Image *ret, Error *error)
{
    bool transposed = orientation >= 5;
    bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
    bool flips_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    if (!image_allocate(ret, transposed ? stored->height : stored->width,
                        transposed ? stored->width : stored->height, error))
        return false;

    uint8_t *pixel = ret->pixels;
    for (int32_t y = 0; y < ret->height; y++) {
        for (int32_t x = 0; x < ret->width; x++, pixel += 3) {
            size_t column = transposed ? y : x, row = transposed ? x : y;
            if (flips_columns)
                column = stored->width - 1 - column;
            if (flips_rows)
                row = stored->height - 1 - row;
            memcpy(pixel, stored->pixels + (row * stored->width + column) * 3, 3);
        }
    }
    return true;
}

static bool decode(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error)
{
    if (size >= 2 && memcmp(bytes, "\xff\xd8", 2) == 0)
        return decode_jpeg(bytes, size, decoded, error);
    if (size >= 4 && memcmp(bytes, "\x89PNG", 4) == 0)
        return decode_png(bytes, size, decoded, error);
    if (size >= 2 && bytes[0] == 'P' && bytes[1] && strchr("2356", bytes[1]))
        return decode_pnm(bytes, size, decoded, error);
    return fail(error, ERROR_UNSUPPORTED, "the file is not a JPEG, PNG, PPM or PGM image");
}

bool image_decode(const void *bytes, size_t size, Image *ret, Error *error)
{
    Decoded decoded = {.orientation = ORIENTATION_UPRIGHT};
    bool done = decode(bytes, size, &decoded, error);
    if (done && decoded.orientation == ORIENTATION_UPRIGHT) {
        *ret = decoded.image;
        return true;
    }
    done = done && turn_upright(&decoded.image, decoded.orientation, ret, error);
    image_done(&decoded.image);
    return done;
}
