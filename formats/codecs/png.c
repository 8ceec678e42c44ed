#include <png.h>
#include <string.h>

#include "formats/codecs/decoders.h"

typedef struct {
    const uint8_t *at;
    size_t left;
} Source;

static void on_error(png_structp png, png_const_charp message)
{
    error_set(png_get_error_ptr(png), ERROR_INVALID, "", "cannot read the PNG image: %s", message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that do not hold pixels, such as a bad colour profile. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep target, size_t size)
{
    Source *source = png_get_io_ptr(png);
    if (size > source->left)
        png_error(png, "it is truncated");
    memcpy(target, source->at, size);
    source->at += size;
    source->left -= size;
}

static void read_pixels(png_structp png, png_infop info, Decoded *decoded)
{
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    size_t row_size = (size_t)decoded->width * 3;
    if (png_get_rowbytes(png, info) != row_size)
        png_error(png, "its pixels do not convert to RGB");
    for (int pass = 0; pass < passes; pass++) {
        for (int32_t y = 0; y < decoded->height; y++) {
            png_read_row(png, decoded_row(decoded, y), NULL);
            decoded_end_row(decoded, y);
        }
    }
}

static bool read_png(png_structp png, png_infop info, Decoded *decoded, Error *error)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_read_info(png, info);
    png_uint_32 exif_size;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &exif_size, &exif))
        decoded->orientation = exif_orientation(exif, exif_size);
    if (!decoded_begin(decoded, png_get_image_width(png, info), png_get_image_height(png, info),
                       png_get_interlace_type(png, info) != PNG_INTERLACE_NONE, error))
        return false;
    read_pixels(png, info, decoded);
    return true;
}

bool decode_png(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    Source source = {bytes, size};
    png_set_read_fn(png, &source, on_read);
    bool done = info ? read_png(png, info, decoded, error)
                     : fail(error, ERROR_NO_MEMORY, "libpng has no memory");
    png_destroy_read_struct(&png, &info, NULL);
    return done;
}
