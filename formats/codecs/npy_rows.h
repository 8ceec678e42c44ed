/* Reads an array along its first axis, holding one row at a time, also from a deflated archive. */
#pragma once

#include "formats/codecs/npy.h"

typedef struct NpyRows NpyRows;

/* Both borrow the bytes. A one-dimensional array has rows of the shape [1]. */
bool npy_rows_of_file(const void *bytes, size_t size, NpyRows **ret, Error *error);
bool npy_rows_of_member(const NpzMember *member, NpyRows **ret, Error *error);
void npy_rows_free(NpyRows *rows);
DEFINE_CLEANUP(NpyRows, npy_rows_free)

const Shape *npy_rows_shape(const NpyRows *rows); /* of the whole array */
Shape npy_row_shape(const NpyRows *rows);

/* The row is valid until the next call. A member's CRC is checked with its last row. */
bool npy_rows_next(NpyRows *rows, NpyArray *ret, Error *error);
