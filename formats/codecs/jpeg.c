#include <setjmp.h>
#include <stdio.h> /* before jpeglib.h, which needs it */
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "formats/codecs/decoders.h"

/* Encoders write about ten. Each costs a pass over the image, and may take only a few bytes. */
#define MAX_SCANS 256
#define EXIF_PREFIX "Exif\0"

typedef struct {
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    Error *error;
} Reader;

static void on_error(j_common_ptr info)
{
    Reader *reader = info->client_data;
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    error_set(reader->error,
              info->err->msg_code == JERR_OUT_OF_MEMORY ? ERROR_NO_MEMORY : ERROR_INVALID, "",
              "cannot read the JPEG image: %s", message);
    if (info->err->msg_code == JERR_NO_BACKING_STORE)
        error_set(reader->error, ERROR_TOO_LARGE, "",
                  "holding the progressive JPEG image takes more than the %ld bytes that this "
                  "machine has for an image",
                  info->mem->max_memory_to_use);
    longjmp(reader->escape, 1);
}

/* libjpeg only warns about missing data, and paints the rest grey. */
static void on_message(j_common_ptr info, int level)
{
    int code = info->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        on_error(info);
}

static void on_progress(j_common_ptr info)
{
    Reader *reader = info->client_data;
    if (reader->info.input_scan_number <= MAX_SCANS)
        return;
    error_set(reader->error, ERROR_TOO_LARGE, "", "the JPEG image has more than %d scans",
              MAX_SCANS);
    longjmp(reader->escape, 1);
}

static int find_orientation(const struct jpeg_decompress_struct *info)
{
    for (jpeg_saved_marker_ptr marker = info->marker_list; marker; marker = marker->next)
        if (marker->data_length >= sizeof EXIF_PREFIX &&
            memcmp(marker->data, EXIF_PREFIX, sizeof EXIF_PREFIX) == 0)
            return exif_orientation(marker->data + sizeof EXIF_PREFIX,
                                    marker->data_length - sizeof EXIF_PREFIX);
    return ORIENTATION_UPRIGHT;
}

/* Adobe's files store 255 for no ink. */
static void inks_to_rgb(const uint8_t *inks, bool adobe, int32_t width, uint8_t *pixels)
{
    int flip = adobe ? 0 : 255;
    for (int32_t x = 0; x < width; x++, inks += 4)
        for (int channel = 0; channel < 3; channel++)
            *pixels++ = (uint8_t)(((inks[channel] ^ flip) * (inks[3] ^ flip) + 127) / 255);
}

static bool read_pixels(struct jpeg_decompress_struct *info, Decoded *decoded, Error *error)
{
    if (!decoded_begin(decoded, info->image_width, info->image_height, false, error))
        return false;
    bool inks = info->out_color_space == JCS_CMYK;
    if (!inks)
        info->out_color_space = JCS_RGB;
    jpeg_start_decompress(info);

    JSAMPARRAY ink_row =
        info->mem->alloc_sarray((j_common_ptr)info, JPOOL_IMAGE, decoded->width * 4, 1);
    for (int32_t y = 0; y < decoded->height; y++) {
        JSAMPROW row = decoded_row(decoded, y);
        jpeg_read_scanlines(info, inks ? ink_row : &row, 1);
        if (inks)
            inks_to_rgb(ink_row[0], info->saw_Adobe_marker, decoded->width, row);
        decoded_end_row(decoded, y);
    }
    return true;
}

static bool read_jpeg(Reader *reader, const uint8_t *bytes, size_t size, Decoded *decoded)
{
    struct jpeg_decompress_struct *info = &reader->info;
    if (setjmp(reader->escape))
        return false;
    jpeg_create_decompress(info);
    info->progress = &reader->progress;
    /* A progressive image is held whole. */
    info->mem->max_memory_to_use = (long)image_memory_limit();
    jpeg_mem_src(info, bytes, size);
    jpeg_save_markers(info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(info, TRUE);
    decoded->orientation = find_orientation(info);
    return read_pixels(info, decoded, reader->error);
}

bool decode_jpeg(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error)
{
    Reader reader = {.progress = {on_progress}, .error = error};
    reader.info.err = jpeg_std_error(&reader.errors);
    reader.info.client_data = &reader;
    reader.errors.error_exit = on_error;
    reader.errors.emit_message = on_message;
    bool done = read_jpeg(&reader, bytes, size, decoded);
    jpeg_destroy_decompress(&reader.info);
    return done;
}
