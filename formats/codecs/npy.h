/* NumPy's .npy and .npz files, and raw tensor files. All of them are untrusted. */
#pragma once

#include "base/memory.h"
#include "ops/tensor.h"

/* A view into the bytes that it was parsed from. */
typedef struct {
    char kind;     /* NumPy's: 'f' float, 'i' signed, 'u' unsigned, 'b' boolean */
    int item_size; /* 1, 2, 4 or 8 bytes */
    bool big_endian, fortran_order;
    Shape shape; /* a scalar has the shape [1] */
    const uint8_t *data;
} NpyArray;

bool npy_has_magic(const void *bytes, size_t size);
bool npy_parse(const void *bytes, size_t size, NpyArray *ret, Error *error);

#define NPY_PREAMBLE_BYTES 12
#define MAX_NPY_HEADER_BYTES 65536

/* For a file of which only the start is at hand: the header's size, from NPY_PREAMBLE_BYTES of it,
 * and what the whole header says. The array may be empty. */
uint64_t npy_header_size(const void *preamble);
bool npy_parse_header(const void *header, uint64_t file_size, NpyArray *ret, Error *error);

/* Whether the shapes are equal but for axes of size 1, or `given` is flat and as large. */
bool npy_shape_fits(const Shape *given, const Shape *wanted);

/* Whether it is a sound array with no elements, which npy_parse refuses. */
bool npy_is_empty(const void *bytes, size_t size);

/* The element at a row-major index, whatever order the file has. */
double npy_element(const NpyArray *array, int64_t index);

char npy_kind(DType dtype); /* the kind of array that holds a type's stored values */

/* What goes before a tensor's little-endian, row-major bytes to make an .npy file of them. */
typedef struct {
    char bytes[192];
    size_t size;
} NpyHeader;

NpyHeader npy_header(DType dtype, const Shape *shape);

/* Allocates a tensor's data and fills it with the array's values, which are in `layout`'s order
 * (see tensor_layout). The shapes must be equal but for axes of size 1, unless the array is flat.
 * Values are stored ones: an integer tensor takes only whole numbers that its type holds, and a
 * float tensor only numbers that stay finite in it. */
bool tensor_fill_from_npy(Tensor *tensor, Layout layout, const NpyArray *array, Error *error);

/* The same from a whole file: an .npy, an .npz of one array, or raw little-endian bytes. */
bool tensor_fill_from_bytes(Tensor *tensor, Layout layout, const void *bytes, size_t size,
                            Error *error);

typedef struct {
    char *name; /* without ".npy" */
    const uint8_t *packed;
    uint64_t packed_size, size;
    uint32_t crc;
    bool deflated;
} NpzMember;

/* A view into the bytes that it was opened on. */
typedef struct {
    NpzMember *members;
    int count;
} Npz;

bool npz_has_magic(const void *bytes, size_t size);
bool npz_open(const void *bytes, size_t size, Npz **ret, Error *error);
void npz_free(Npz *npz);
DEFINE_CLEANUP(Npz, npz_free)

/* NULL if there is no such array. */
const NpzMember *npz_find(const Npz *npz, const char *name);

/* Checks and parses a member, refusing one too big for an array of `max_elements` before it is
 * inflated. The caller frees `*ret_storage` (NULL for a stored member) after using `*ret`. */
bool npz_read(const NpzMember *member, int64_t max_elements, NpyArray *ret, void **ret_storage,
              Error *error);
