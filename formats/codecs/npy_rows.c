#define ZLIB_CONST
#include "formats/codecs/npy_rows.h"

#include <string.h>
#include <zlib.h>

#define ZLIB_PIECE (1u << 30)

struct NpyRows {
    NpzMember source;
    bool has_crc;
    z_stream stream;
    uint64_t position;
    uint32_t crc;    /* of the bytes before `position` */
    NpyArray array;  /* without its data */
    int32_t row;     /* the next one */
    uint8_t *buffer; /* for a row */
};

static bool inflate_next(NpyRows *rows, uint8_t *into, uint64_t size)
{
    z_stream *stream = &rows->stream;
    const uint8_t *packed_end = rows->source.packed + rows->source.packed_size;
    stream->next_out = into;
    for (int status = Z_OK; status == Z_OK && stream->next_out < into + size;) {
        stream->avail_in = MIN((uint64_t)(packed_end - stream->next_in), ZLIB_PIECE);
        stream->avail_out = MIN(size - (stream->next_out - into), ZLIB_PIECE);
        status = inflate(stream, Z_NO_FLUSH);
    }
    return stream->next_out == into + size;
}

static bool read_next(NpyRows *rows, uint8_t *into, uint64_t size, Error *error)
{
    if (size > rows->source.size - rows->position)
        return fail(error, ERROR_INVALID, "the array is truncated");
    if (!rows->source.deflated)
        memcpy(into, rows->source.packed + rows->position, (size_t)size);
    else if (!inflate_next(rows, into, size))
        return fail(error, ERROR_INVALID, "the .npz file is damaged: its data does not inflate");
    rows->position += size;
    if (!rows->has_crc)
        return true;
    rows->crc = (uint32_t)crc32_z(rows->crc, into, (size_t)size);
    return rows->position < rows->source.size || rows->crc == rows->source.crc ||
           fail(error, ERROR_INVALID, "the .npz file is damaged: its CRC is wrong");
}

static bool read_header(NpyRows *rows, Error *error)
{
    CLEANUP(free) uint8_t *header = must_calloc(MAX_NPY_HEADER_BYTES, 1);
    if (!read_next(rows, header, NPY_PREAMBLE_BYTES, error))
        return false;
    uint64_t size = npy_header_size(header);
    if (size < NPY_PREAMBLE_BYTES || size > MAX_NPY_HEADER_BYTES)
        return fail(error, ERROR_INVALID, "the array has no sound .npy header");
    if (!read_next(rows, header + NPY_PREAMBLE_BYTES, size - NPY_PREAMBLE_BYTES, error) ||
        !npy_parse_header(header, rows->source.size, &rows->array, error))
        return false;
    rows->array.data = NULL;
    if (shape_elements(&rows->array.shape) == 0)
        return fail(error, ERROR_INVALID, "the array is empty: its shape is %s",
                    shape_text(&rows->array.shape).text);
    return !rows->array.fortran_order || !rows->source.deflated ||
           fail(error, ERROR_UNSUPPORTED,
                "a compressed array in Fortran order cannot be read row by row; save "
                "numpy.ascontiguousarray of it");
}

static bool open_rows(const NpzMember *source, bool has_crc, NpyRows **ret, Error *error)
{
    CLEANUP(npy_rows_free) NpyRows *rows = must_calloc(1, sizeof *rows);
    *rows = (NpyRows){*source, has_crc, {.next_in = source->packed}};
    if (source->deflated && inflateInit2(&rows->stream, -MAX_WBITS) != Z_OK)
        return fail(error, ERROR_NO_MEMORY, "zlib has no memory");
    if (!read_header(rows, error))
        return false;
    *ret = TAKE(rows);
    return true;
}

bool npy_rows_of_file(const void *bytes, size_t size, NpyRows **ret, Error *error)
{
    return open_rows(&(NpzMember){.packed = bytes, .packed_size = size, .size = size}, false, ret,
                     error);
}

bool npy_rows_of_member(const NpzMember *member, NpyRows **ret, Error *error)
{
    return open_rows(member, true, ret, error);
}

void npy_rows_free(NpyRows *rows)
{
    if (!rows)
        return;
    if (rows->source.deflated)
        inflateEnd(&rows->stream);
    free(rows->buffer);
    free(rows);
}

const Shape *npy_rows_shape(const NpyRows *rows)
{
    return &rows->array.shape;
}

Shape npy_row_shape(const NpyRows *rows)
{
    const Shape *whole = &rows->array.shape;
    Shape row = {MAX(whole->rank - 1, 1), {1}};
    for (int axis = 1; axis < whole->rank; axis++)
        row.dims[axis - 1] = whole->dims[axis];
    return row;
}

/* In Fortran order the rows are interleaved, element by element. */
static void gather_row(NpyRows *rows, uint64_t count)
{
    size_t item_size = (size_t)rows->array.item_size;
    const uint8_t *first = rows->source.packed + rows->position + rows->row * item_size;
    for (uint64_t i = 0; i < count; i++)
        memcpy(rows->buffer + i * item_size, first + i * rows->array.shape.dims[0] * item_size,
               item_size);
}

bool npy_rows_next(NpyRows *rows, NpyArray *ret, Error *error)
{
    if (rows->row == rows->array.shape.dims[0])
        return fail(error, ERROR_INTERNAL, "the array has no more rows");
    NpyArray row = rows->array;
    row.shape = npy_row_shape(rows);
    uint64_t count = (uint64_t)shape_elements(&row.shape);
    rows->buffer = rows->buffer ?: checked_alloc(count * row.item_size, error);
    if (!rows->buffer)
        return false;
    if (row.fortran_order)
        gather_row(rows, count);
    else if (!read_next(rows, rows->buffer, count * row.item_size, error))
        return false;
    rows->row++;
    row.data = rows->buffer;
    *ret = row;
    return true;
}
