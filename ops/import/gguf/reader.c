#include "ops/import/gguf/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "ops/half.h"

#define DEFAULT_ALIGNMENT 32

/* The least that an entry of either list takes: an empty name, a kind and a byte. */
#define SMALLEST_ENTRY 13

static const uint8_t KIND_BYTES[] = {
    [GGUF_U8] = 1,  [GGUF_I8] = 1,   [GGUF_U16] = 2, [GGUF_I16] = 2, [GGUF_U32] = 4, [GGUF_I32] = 4,
    [GGUF_F32] = 4, [GGUF_BOOL] = 1, [GGUF_U64] = 8, [GGUF_I64] = 8, [GGUF_F64] = 8,
};

static const char *const REFUSED_TYPES[] = {
    [7] = "Q5_1",     [9] = "Q8_1",    [10] = "Q2_K",    [11] = "Q3_K",  [15] = "Q8_K",
    [16] = "IQ2_XXS", [17] = "IQ2_XS", [18] = "IQ3_XXS", [19] = "IQ1_S", [20] = "IQ4_NL",
    [21] = "IQ3_S",   [22] = "IQ2_S",  [23] = "IQ4_XS",  [24] = "I8",    [25] = "I16",
    [26] = "I32",     [27] = "I64",    [28] = "F64",     [29] = "IQ1_M", [34] = "TQ1_0",
    [35] = "TQ2_0",   [39] = "MXFP4",  [40] = "NVFP4",   [41] = "Q1_0",
};

/* Once it has run past the end it stays there, and reads zeros. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool overran;
} Cursor;

static const uint8_t *take(Cursor *cursor, uint64_t count, size_t each)
{
    const uint8_t *start = cursor->at;
    cursor->overran |= count > cursor->left / each;
    size_t bytes = cursor->overran ? cursor->left : (size_t)count * each;
    cursor->at += bytes;
    cursor->left -= bytes;
    return start;
}

static uint64_t take_number(Cursor *cursor, size_t size)
{
    const uint8_t *bytes = take(cursor, 1, size);
    return cursor->overran ? 0 : load_little(bytes, (int)size);
}

static GgufText take_text(Cursor *cursor)
{
    uint64_t length = take_number(cursor, 8);
    const char *bytes = (const char *)take(cursor, length, 1);
    return (GgufText){bytes, cursor->overran ? 0 : (size_t)length};
}

static bool check_whole(const Cursor *cursor, Error *error)
{
    return !cursor->overran || fail(error, ERROR_SYNTAX, "the GGUF file ends inside its header");
}

GgufLabel gguf_label(GgufText text)
{
    GgufLabel label = {0};
    for (size_t i = 0; i < MIN(text.length, sizeof label.text - 1); i++)
        label.text[i] = (char)(text.bytes[i] >= ' ' && text.bytes[i] <= '~' ? text.bytes[i] : '?');
    return label;
}

/* Also compares values and tensors, which start with their names. */
static int compare_texts(const void *left, const void *right)
{
    const GgufText *a = left, *b = right;
    int order = memcmp(a->bytes, b->bytes, MIN(a->length, b->length));
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

bool gguf_text_is(GgufText text, const char *wanted)
{
    return compare_texts(&text, &(GgufText){wanted, strlen(wanted)}) == 0;
}

static bool sort_by_name(void *entries, int count, size_t size, Error *error)
{
    qsort(entries, count, size, compare_texts);
    for (int i = 1; i < count; i++) {
        const void *entry = (const char *)entries + i * size;
        if (compare_texts((const char *)entry - size, entry) == 0)
            return fail(error, ERROR_INVALID, "the GGUF file has \"%s\" twice",
                        gguf_label(*(const GgufText *)entry).text);
    }
    return true;
}

static bool read_value(Cursor *cursor, GgufValue *value, Error *error)
{
    value->key = take_text(cursor);
    uint64_t kind = take_number(cursor, 4);
    value->is_array = kind == GGUF_ARRAY;
    kind = value->is_array ? take_number(cursor, 4) : kind;
    value->count = value->is_array ? take_number(cursor, 8) : 1;
    if (kind > GGUF_F64 || kind == GGUF_ARRAY)
        return fail(error, ERROR_UNSUPPORTED, "the GGUF key \"%s\" holds %s",
                    gguf_label(value->key).text,
                    kind == GGUF_ARRAY ? "arrays in an array" : "an unknown kind of value");
    value->kind = (GgufKind)kind;
    value->bytes = cursor->at;
    if (kind != GGUF_STRING)
        take(cursor, value->count, KIND_BYTES[kind]);
    for (uint64_t i = 0; kind == GGUF_STRING && i < value->count && !cursor->overran; i++)
        take_text(cursor);
    return check_whole(cursor, error);
}

static bool find_type(uint64_t id, PackedType *ret, Error *error)
{
    for (*ret = 0; *ret < PACKED_TYPE_COUNT; ++*ret)
        if (PACKED_TYPES[*ret].gguf_id == id)
            return true;
    CLEANUP(buffer_done) Buffer known = {0};
    for (int type = 0; type < PACKED_TYPE_COUNT; type++)
        buffer_format(&known, "%s%s", type ? ", " : "", PACKED_TYPES[type].name);
    const char *name = id < COUNT_OF(REFUSED_TYPES) ? REFUSED_TYPES[id] : NULL;
    return fail(error, ERROR_UNSUPPORTED, "its type is %s (%" PRIu64 "), and only these run: %s",
                name ?: "unknown", id, known.bytes);
}

static bool read_layout(Cursor *cursor, GgufTensor *tensor, Error *error)
{
    uint64_t rank = take_number(cursor, 4);
    if (rank > GGUF_MAX_RANK)
        return fail(error, ERROR_INVALID, "it has %" PRIu64 " axes, and at most %d are allowed",
                    rank, GGUF_MAX_RANK);
    tensor->shape = (Shape){MAX((int)rank, 1), {1}};
    for (int axis = (int)rank - 1; axis >= 0; axis--) {
        uint64_t size = take_number(cursor, 8);
        tensor->shape.dims[axis] = (int32_t)MIN(size, INT32_MAX);
    }
    uint64_t id = take_number(cursor, 4);
    tensor->offset = take_number(cursor, 8);
    if (!check_whole(cursor, error) || !find_type(id, &tensor->type, error) ||
        !shape_check(&tensor->shape, error))
        return false;
    const PackedTraits *traits = &PACKED_TYPES[tensor->type];
    if (last_dimension(&tensor->shape) % traits->weights != 0)
        return fail(error, ERROR_INVALID, "its rows of %d weights are not whole %s blocks of %d",
                    last_dimension(&tensor->shape), traits->name, traits->weights);
    tensor->size = packed_bytes(tensor->type, shape_elements(&tensor->shape));
    return true;
}

/* Tensors may not add up to more than the file, or a small one could ask for any amount of work. */
static bool place_tensors(Gguf *file, Cursor *cursor, size_t header_bytes, Error *error)
{
    int64_t alignment = DEFAULT_ALIGNMENT;
    if (gguf_value(file, "general.alignment") &&
        !gguf_integer(file, "general.alignment", 1, 1 << 30, &alignment, error))
        return false;
    take(cursor, (alignment - header_bytes % alignment) % alignment, 1);
    uint64_t total = 0;
    for (GgufTensor *each = file->tensors; each < file->tensors + file->tensor_count; each++) {
        if (each->offset > cursor->left || each->size > cursor->left - each->offset)
            return fail(error, ERROR_SYNTAX,
                        "the GGUF file ends before tensor \"%s\" does: is it complete?",
                        gguf_label(each->name).text);
        each->bytes = cursor->at + each->offset;
        total += each->size;
    }
    return total <= cursor->left || fail(error, ERROR_INVALID, "the GGUF file's tensors overlap");
}

bool gguf_has_magic(const void *bytes, size_t size)
{
    return size >= 4 && memcmp(bytes, "GGUF", 4) == 0;
}

static bool read_counts(Cursor *cursor, Gguf *file, Error *error)
{
    uint64_t version = take_number(cursor, 4);
    uint64_t tensors = take_number(cursor, 8), values = take_number(cursor, 8);
    if (!check_whole(cursor, error))
        return false;
    if (version && version % 65536 == 0)
        return fail(error, ERROR_UNSUPPORTED, "the GGUF file is big-endian");
    if (version != 2 && version != 3)
        return fail(error, ERROR_UNSUPPORTED,
                    "the GGUF file is of version %" PRIu64 ", and only 2 and 3 are read", version);
    if (MAX(tensors, values) > GGUF_MAX_ENTRIES)
        return fail(error, ERROR_TOO_LARGE,
                    "the GGUF file has %" PRIu64 " tensors and %" PRIu64
                    " keys, and may have %d of each",
                    tensors, values, GGUF_MAX_ENTRIES);
    file->tensor_count = (int)tensors;
    file->value_count = (int)values;
    cursor->overran = tensors + values > cursor->left / SMALLEST_ENTRY;
    return check_whole(cursor, error);
}

bool gguf_open(const void *bytes, size_t size, Gguf **ret, Error *error)
{
    if (!gguf_has_magic(bytes, size))
        return fail(error, ERROR_SYNTAX, "it is not a GGUF file");
    Cursor cursor = {(const uint8_t *)bytes + 4, size - 4};
    CLEANUP(gguf_free) Gguf *file = must_calloc(1, sizeof *file);
    if (!read_counts(&cursor, file, error))
        return false;
    file->values = must_calloc(file->value_count + 1, sizeof *file->values);
    file->tensors = must_calloc(file->tensor_count + 1, sizeof *file->tensors);
    for (int i = 0; i < file->value_count; i++)
        if (!read_value(&cursor, &file->values[i], error))
            return false;
    for (GgufTensor *each = file->tensors; each < file->tensors + file->tensor_count; each++) {
        each->name = take_text(&cursor);
        if (!read_layout(&cursor, each, error))
            return fail_within(error, "tensor \"%s\"", gguf_label(each->name).text);
    }
    if (!sort_by_name(file->values, file->value_count, sizeof *file->values, error) ||
        !sort_by_name(file->tensors, file->tensor_count, sizeof *file->tensors, error) ||
        !place_tensors(file, &cursor, size - cursor.left, error))
        return false;
    *ret = TAKE(file);
    return true;
}

void gguf_free(Gguf *file)
{
    if (!file)
        return;
    free(file->values);
    free(file->tensors);
    free(file);
}

const GgufValue *gguf_value(const Gguf *file, const char *key)
{
    return bsearch(&(GgufText){key, strlen(key)}, file->values, file->value_count,
                   sizeof *file->values, compare_texts);
}

const GgufTensor *gguf_tensor(const Gguf *file, const char *name)
{
    return bsearch(&(GgufText){name, strlen(name)}, file->tensors, file->tensor_count,
                   sizeof *file->tensors, compare_texts);
}

static const GgufValue *single_value(const Gguf *file, const char *key, bool is_text, Error *error)
{
    const GgufValue *value = gguf_value(file, key);
    if (value && !value->is_array && (value->kind == GGUF_STRING) == is_text)
        return value;
    if (value)
        error_set(error, ERROR_INVALID, "", "the GGUF key \"%s\" must be one %s", key,
                  is_text ? "string" : "number");
    else
        error_set(error, ERROR_INVALID, "", "the GGUF file lacks the key \"%s\"", key);
    return NULL;
}

static double number_of(const GgufValue *value)
{
    uint64_t bits = load_little(value->bytes, KIND_BYTES[value->kind]);
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    switch (value->kind) {
    case GGUF_I8:
        return (int8_t)bits;
    case GGUF_I16:
        return (int16_t)bits;
    case GGUF_I32:
        return (int32_t)bits;
    case GGUF_I64:
        return (double)(int64_t)bits;
    case GGUF_F32:
        return float_of_bits((uint32_t)bits);
    case GGUF_F64:
        return wide;
    default:
        return (double)bits;
    }
}

bool gguf_number(const Gguf *file, const char *key, double *ret, Error *error)
{
    const GgufValue *value = single_value(file, key, false, error);
    if (!value)
        return false;
    if (!isfinite(number_of(value)))
        return fail(error, ERROR_INVALID, "the GGUF key \"%s\" is not finite", key);
    *ret = number_of(value);
    return true;
}

bool gguf_integer(const Gguf *file, const char *key, int64_t low, int64_t high, int64_t *ret,
                  Error *error)
{
    double number;
    if (!gguf_number(file, key, &number, error))
        return false;
    if (number != floor(number) || number < (double)low || number > (double)high ||
        fabs(number) > 0x1p53)
        return fail(error, ERROR_INVALID,
                    "the GGUF key \"%s\" is %.17g, and must be a whole number from %" PRId64
                    " to %" PRId64,
                    key, number, low, high);
    *ret = (int64_t)number;
    return true;
}

bool gguf_text(const Gguf *file, const char *key, GgufText *ret, Error *error)
{
    const GgufValue *value = single_value(file, key, true, error);
    if (value)
        *ret = (GgufText){(const char *)value->bytes + 8, (size_t)load_little(value->bytes, 8)};
    return value;
}

bool gguf_add_packed(Graph *graph, const GgufTensor *tensor, bool mapped, int *ret_index,
                     Error *error)
{
    GgufLabel name = gguf_label(tensor->name);
    if (tensor->shape.rank != 2)
        return fail(error, ERROR_INVALID, "tensor \"%s\" %s must be a matrix", name.text,
                    shape_text(&tensor->shape).text);
    if (tensor->size > MAX_ELEMENTS)
        return fail(error, ERROR_TOO_LARGE,
                    "tensor \"%s\" has %" PRIu64 " bytes, and may have %" PRId64, name.text,
                    tensor->size, MAX_ELEMENTS);
    int32_t rows = tensor->shape.dims[0];
    Tensor weights = {.name = name.text,
                      .kind = TENSOR_CONSTANT,
                      .role = ROLE_WEIGHTS,
                      .dtype = DTYPE_QASYMM8,
                      .shape = {2, {rows, (int32_t)(tensor->size / rows)}},
                      .quant = {1},
                      .data = (void *)tensor->bytes,
                      .data_borrowed = true,
                      .data_mapped = mapped};
    return graph_add_tensor(graph, &weights, ret_index, error);
}
