/* One decoder for each image format. A small file can hold a huge picture, so rows are narrowed to
 * the width that is wanted as they come. */
#pragma once

#include "formats/codecs/pixels.h"

/* Gives the picture upright, with its own height and this width. */
bool image_decode(const void *bytes, size_t size, int32_t width, Image *ret, Error *error);

/* EXIF's code, from 1 to 8, for how stored rows and columns map to the upright picture. */
#define ORIENTATION_UPRIGHT 1

typedef struct {
    int orientation;
    Image stored; /* the latest row, or all if they cannot be narrowed one by one */
    Image narrowed;
    int32_t width, height; /* as stored */
    int32_t wanted_width;
    bool is_held_whole;
} Decoded;

/* A decoder sets the orientation and calls this. Then it fills each row, in several passes if it is
 * `interlaced`, and says when it has. */
bool decoded_begin(Decoded *decoded, int64_t width, int64_t height, bool interlaced, Error *error);
uint8_t *decoded_row(const Decoded *decoded, int32_t y);
void decoded_end_row(Decoded *decoded, int32_t y);

bool decode_jpeg(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);
bool decode_png(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);
bool decode_pnm(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);

/* Reads EXIF's TIFF structure. One that is damaged counts as upright, as in photo viewers. */
int exif_orientation(const uint8_t *tiff, size_t size);
