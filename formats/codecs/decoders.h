/* One decoder for each image format. */
#pragma once

#include "formats/codecs/image.h"

/* EXIF's code, from 1 to 8, for how stored rows and columns map to the upright picture. */
#define ORIENTATION_UPRIGHT 1

typedef struct {
    Image image; /* the caller frees it, also after a failure */
    int orientation;
} Decoded;

bool decode_jpeg(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);
bool decode_png(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);
bool decode_pnm(const uint8_t *bytes, size_t size, Decoded *decoded, Error *error);

/* Checks the size limits first. */
bool image_allocate(Image *image, int64_t width, int64_t height, Error *error);

/* Reads EXIF's TIFF structure. One that is damaged counts as upright, as in photo viewers. */
int exif_orientation(const uint8_t *tiff, size_t size);
