/* An .npy file is a magic string, a version, a Python dictionary as text, and the elements. */
#include "formats/codecs/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE 6
#define HEADER_ALIGNMENT 64
#define WORD_SIZE 32

typedef struct {
    const uint8_t *at, *end;
} Cursor;

static void skip_space(Cursor *cursor)
{
    while (cursor->at < cursor->end && *cursor->at <= ' ')
        cursor->at++;
}

static bool take(Cursor *cursor, const char *token)
{
    skip_space(cursor);
    size_t length = strlen(token);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, token, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool take_string(Cursor *cursor, char ret[WORD_SIZE])
{
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    const uint8_t *close = memchr(cursor->at, cursor->at[-1], cursor->end - cursor->at);
    if (!close || close - cursor->at >= WORD_SIZE)
        return false;
    memset(ret, 0, WORD_SIZE);
    memcpy(ret, cursor->at, close - cursor->at);
    cursor->at = close + 1;
    return true;
}

static bool malformed(Error *error, const char *part)
{
    return fail(error, ERROR_INVALID, "the .npy header has a malformed %s", part);
}

static bool parse_type(Cursor *cursor, NpyArray *array, Error *error)
{
    char text[WORD_SIZE];
    if (!take_string(cursor, text))
        return fail(error, ERROR_UNSUPPORTED, "the .npy file holds records, not plain numbers");

    const char *code = text + (text[0] && strchr("<>|=", text[0]));
    static const char *const KNOWN[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (strcmp(code, KNOWN[i]) == 0) {
            array->kind = code[0];
            array->item_size = code[1] - '0';
            array->big_endian = text[0] == '>';
            return true;
        }
    }
    return fail(error, ERROR_UNSUPPORTED,
                "the .npy type '%s' is not a float, an integer or a boolean of up to 64 bits",
                text);
}

static bool parse_shape(Cursor *cursor, Shape *shape, Error *error)
{
    *shape = (Shape){0, {1}};
    if (!take(cursor, "("))
        return malformed(error, "shape");
    while (!take(cursor, ")")) {
        const uint8_t *start = cursor->at;
        int64_t size = 0;
        while (cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9') {
            size = size * 10 + (*cursor->at++ - '0');
            if (size > MAX_ELEMENTS)
                return fail(error, ERROR_TOO_LARGE,
                            "the .npy array has more than %" PRId64 " elements", MAX_ELEMENTS);
        }
        if (cursor->at == start)
            return malformed(error, "shape");
        if (shape->rank == MAX_RANK)
            return fail(error, ERROR_UNSUPPORTED, "the .npy array has more than %d axes", MAX_RANK);
        shape->dims[shape->rank++] = (int32_t)size;
        take(cursor, "L"); /* Python 2 */
        take(cursor, ",");
    }
    shape->rank = MAX(shape->rank, 1);
    return shape_elements(shape) == 0 || shape_check(shape, error) ||
           fail_within(error, "the .npy array");
}

static bool parse_member(Cursor *cursor, NpyArray *array, Error *error)
{
    char key[WORD_SIZE];
    if (!take_string(cursor, key) || !take(cursor, ":"))
        return malformed(error, "dictionary");
    if (strcmp(key, "descr") == 0)
        return parse_type(cursor, array, error);
    if (strcmp(key, "shape") == 0)
        return parse_shape(cursor, &array->shape, error);
    if (strcmp(key, "fortran_order") != 0)
        return fail(error, ERROR_INVALID, "the .npy header has the unknown key '%s'", key);
    array->fortran_order = take(cursor, "True");
    return array->fortran_order || take(cursor, "False") || malformed(error, "fortran_order");
}

static bool parse_dictionary(Cursor cursor, NpyArray *array, Error *error)
{
    if (!take(&cursor, "{"))
        return malformed(error, "dictionary");
    while (!take(&cursor, "}")) {
        if (!parse_member(&cursor, array, error))
            return false;
        take(&cursor, ",");
    }
    if (!array->item_size || !array->shape.rank)
        return fail(error, ERROR_INVALID, "the .npy header lacks 'descr' or 'shape'");
    return true;
}

bool npy_has_magic(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

static int length_field_size(const uint8_t *file)
{
    return file[MAGIC_SIZE] == 1 ? 2 : 4;
}

uint64_t npy_header_size(const void *preamble)
{
    const uint8_t *file = preamble;
    return MAGIC_SIZE + 2 + length_field_size(file) +
           load_little(file + MAGIC_SIZE + 2, length_field_size(file));
}

bool npy_parse_header(const void *header, uint64_t file_size, NpyArray *ret, Error *error)
{
    const uint8_t *file = header;
    if (!npy_has_magic(header, (size_t)MIN(file_size, MAGIC_SIZE)))
        return fail(error, ERROR_INVALID, "not an .npy file: it does not start with \\x93NUMPY");
    if (file_size < NPY_PREAMBLE_BYTES)
        return fail(error, ERROR_INVALID, "the .npy file is truncated in its header");
    int version = file[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(error, ERROR_UNSUPPORTED, ".npy version %d is not 1, 2 or 3", version);

    size_t start = MAGIC_SIZE + 2 + length_field_size(file);
    uint64_t end = npy_header_size(file);
    if (end > file_size)
        return fail(error, ERROR_INVALID, "the .npy file is truncated in its header");

    NpyArray array = {.data = file + end};
    if (!parse_dictionary((Cursor){file + start, array.data}, &array, error))
        return false;
    uint64_t needed = (uint64_t)shape_elements(&array.shape) * array.item_size;
    if (needed > file_size - end)
        return fail(error, ERROR_INVALID,
                    "the .npy file is truncated: shape %s needs %" PRIu64
                    " bytes, and it has %" PRIu64,
                    shape_text(&array.shape).text, needed, file_size - end);
    *ret = array;
    return true;
}

bool npy_parse(const void *bytes, size_t size, NpyArray *ret, Error *error)
{
    return npy_parse_header(bytes, size, ret, error) &&
           (shape_check(&ret->shape, error) || fail_within(error, "the .npy array"));
}

bool npy_is_empty(const void *bytes, size_t size)
{
    NpyArray array;
    Error ignored;
    return npy_parse_header(bytes, size, &array, &ignored) && shape_elements(&array.shape) == 0;
}

static int64_t column_major_index(const Shape *shape, int64_t index)
{
    int64_t result = 0;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        result = result * shape->dims[axis] + index % shape->dims[axis];
        index /= shape->dims[axis];
    }
    return result;
}

static double float_from_bits(uint64_t bits, int size)
{
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};
    return size == 2 ? half_to_float((uint16_t)bits) : size == 4 ? narrow.value : wide.value;
}

double npy_element(const NpyArray *array, int64_t index)
{
    if (array->fortran_order)
        index = column_major_index(&array->shape, index);
    int size = array->item_size, spare_bits = 64 - 8 * size;
    uint64_t bits = load_unsigned(array->data + index * size, size, array->big_endian);
    switch (array->kind) {
    case 'f':
        return float_from_bits(bits, size);
    case 'i':
        return (double)((int64_t)(bits << spare_bits) >> spare_bits);
    case 'b':
        return bits != 0;
    default:
        return (double)bits;
    }
}

char npy_kind(DType dtype)
{
    return dtype_is_float(dtype)    ? 'f'
           : dtype == DTYPE_BOOL    ? 'b'
           : dtype == DTYPE_QASYMM8 ? 'u'
                                    : 'i';
}

NpyHeader npy_header(DType dtype, const Shape *shape)
{
    NpyHeader header = {MAGIC "\x01"};
    char *start = header.bytes + MAGIC_SIZE + 4, *at = start;
    size_t size = dtype_size(dtype);
    /* The list "[1,8]" becomes the tuple "(1,8,)". */
    ShapeText dims = shape_text(shape);
    at += snprintf(at, sizeof header.bytes - MAGIC_SIZE - 4,
                   "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%.*s%s), }",
                   size == 1 ? '|' : '<', npy_kind(dtype), size, (int)strlen(dims.text) - 2,
                   dims.text + 1, shape->rank > 0 ? "," : "");

    header.size = ROUND_UP((size_t)(at - header.bytes) + 1, HEADER_ALIGNMENT);
    char *end = header.bytes + header.size;
    memset(at, ' ', end - at);
    end[-1] = '\n';
    start[-2] = (char)(end - start);
    return header;
}
