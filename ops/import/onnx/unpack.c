/* protobuf-c recurses as deep as a file nests, and allocates hundreds of bytes for a message that
 * takes two, so a file is measured before it is unpacked. */
#include <limits.h>

#include "ops/import/onnx/reader.h"

#define MAX_DEPTH 64
#define MAX_MESSAGES (1 << 20)
#define MAX_FIELDS (1 << 24)

typedef struct {
    const uint8_t *next, *end;
} Cursor;

typedef struct {
    int64_t messages, fields;
    Error *error;
} Census;

static bool read_varint(Cursor *cursor, uint64_t *ret)
{
    *ret = 0;
    for (int shift = 0; shift < 64 && cursor->next < cursor->end; shift += 7) {
        uint8_t byte = *cursor->next++;
        *ret |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Steps over a field's contents. */
static bool read_contents(Cursor *cursor, unsigned wire_type, Cursor *ret)
{
    uint64_t size = wire_type == PROTOBUF_C_WIRE_TYPE_64BIT ? 8 : 4;
    *ret = (Cursor){cursor->next, cursor->next};
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return read_varint(cursor, &size);
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        if (!read_varint(cursor, &size))
            return false;
    } else if (wire_type != PROTOBUF_C_WIRE_TYPE_64BIT && wire_type != PROTOBUF_C_WIRE_TYPE_32BIT) {
        return false;
    }
    if (size > (uint64_t)(cursor->end - cursor->next))
        return false;
    *ret = (Cursor){cursor->next, cursor->next + size};
    cursor->next = ret->end;
    return true;
}

static bool fail_malformed(Error *error)
{
    return fail(error, ERROR_SYNTAX,
                "the file is not a TFLite or ONNX model, or it is truncated or damaged");
}

static bool measure(Census *census, const ProtobufCMessageDescriptor *type, Cursor cursor,
                    int depth)
{
    if (depth > MAX_DEPTH)
        return fail(census->error, ERROR_TOO_LARGE, "the ONNX model nests more than %d deep",
                    MAX_DEPTH);
    uint64_t seen = 0;
    census->messages++;
    while (cursor.next < cursor.end) {
        uint64_t key;
        Cursor contents;
        if (!read_varint(&cursor, &key) || key > UINT32_MAX || key >> 3 == 0 ||
            !read_contents(&cursor, key & 7, &contents))
            return fail_malformed(census->error);
        if (++census->fields > MAX_FIELDS || census->messages > MAX_MESSAGES)
            return fail(census->error, ERROR_TOO_LARGE,
                        "the ONNX model has more than %d messages or %d fields", MAX_MESSAGES,
                        MAX_FIELDS);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(key >> 3));
        if (!field || field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        /* Merging a message that comes in pieces takes quadratic time, and no writer splits one. */
        uint64_t bit = UINT64_C(1) << (field - type->fields) % 64;
        if (field->label != PROTOBUF_C_LABEL_REPEATED && seen & bit)
            return fail_malformed(census->error);
        seen |= bit;
        if (!measure(census, field->descriptor, contents, depth + 1))
            return false;
    }
    return true;
}

bool onnx_unpack(const void *bytes, size_t size, Onnx__ModelProto **ret, Error *error)
{
    if (size > INT_MAX)
        return fail(error, ERROR_TOO_LARGE, "an ONNX file has at most 2 GiB, not %zu bytes", size);
    Census census = {.error = error};
    Cursor file = {bytes, (const uint8_t *)bytes + size};
    if (!measure(&census, &onnx__model_proto__descriptor, file, 0))
        return false;
    Onnx__ModelProto *model = onnx__model_proto__unpack(NULL, size, bytes);
    if (model && model->graph) {
        *ret = model;
        return true;
    }
    if (model)
        onnx__model_proto__free_unpacked(model, NULL);
    return fail_malformed(error);
}
