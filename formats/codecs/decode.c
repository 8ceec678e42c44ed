/* Picks a decoder, and turns what it gives upright. */
#include <string.h>

#include "base/bytes.h"
#include "formats/codecs/decoders.h"
#include "formats/codecs/image.h"

#define TAG_ORIENTATION 0x112
#define TIFF_ENTRY_SIZE 12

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

static bool is_transposed(const Decoded *decoded)
{
    return decoded->orientation >= 5;
}

bool decoded_begin(Decoded *decoded, int64_t width, int64_t height, bool interlaced, Error *error)
{
    if (!image_check_size(width, height, error))
        return false;
    decoded->width = (int32_t)width;
    decoded->height = (int32_t)height;
    decoded->is_held_whole = interlaced || is_transposed(decoded);
    return image_allocate(&decoded->stored, width, decoded->is_held_whole ? height : 1, error) &&
           image_allocate(&decoded->narrowed, decoded->wanted_width,
                          is_transposed(decoded) ? width : height, error);
}

uint8_t *decoded_row(const Decoded *decoded, int32_t y)
{
    return image_row(&decoded->stored, decoded->is_held_whole ? y : 0).first;
}

/* `line` is the stored row or column with this index, which is a row of the upright picture. */
static void narrow(Decoded *decoded, Line line, int32_t index)
{
    int code = decoded->orientation;
    bool flips_columns = code == 2 || code == 3 || code >= 7;
    bool flips_rows = code == 3 || code == 4 || code == 6 || code == 7;
    bool runs_backwards = is_transposed(decoded) ? flips_rows : flips_columns;
    bool counts_from_end = is_transposed(decoded) ? flips_columns : flips_rows;
    const Image *narrowed = &decoded->narrowed;
    line_resample(runs_backwards ? line_reversed(line) : line,
                  image_row(narrowed, counts_from_end ? narrowed->height - 1 - index : index));
}

void decoded_end_row(Decoded *decoded, int32_t y)
{
    if (!decoded->is_held_whole)
        narrow(decoded, image_row(&decoded->stored, 0), y);
}

typedef bool Decoder(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);

static Decoder *decoder_for(const uint8_t *bytes, size_t size)
{
    if (size >= 2 && memcmp(bytes, "\xff\xd8", 2) == 0)
        return decode_jpeg;
    if (size >= 4 && memcmp(bytes, "\x89PNG", 4) == 0)
        return decode_png;
    if (size >= 2 && bytes[0] == 'P' && bytes[1] && strchr("2356", bytes[1]))
        return decode_pnm;
    return NULL;
}

bool image_has_magic(const void *bytes, size_t size)
{
    return decoder_for(bytes, size);
}

static bool decode(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error)
{
    Decoder *decoder = decoder_for(bytes, size);
    return decoder
               ? decoder(bytes, size, decoded, error)
               : fail(error, ERROR_UNSUPPORTED, "the file is not a JPEG, PNG, PPM or PGM image");
}

bool image_decode(const void *bytes, size_t size, int32_t width, Image *ret, Error *error)
{
    Decoded decoded = {.orientation = ORIENTATION_UPRIGHT, .wanted_width = width};
    bool done = decode(bytes, size, &decoded, error);
    for (int32_t i = 0; done && decoded.is_held_whole && i < decoded.narrowed.height; i++)
        narrow(&decoded, (is_transposed(&decoded) ? image_column : image_row)(&decoded.stored, i),
               i);
    image_done(&decoded.stored);
    if (done)
        *ret = decoded.narrowed;
    else
        image_done(&decoded.narrowed);
    return done;
}
