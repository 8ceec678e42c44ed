/* An .npz file is a ZIP archive of .npy files. Sizes come from its central directory, since NumPy
 * leaves them out of the local headers when it writes to a stream. */
#define ZLIB_CONST
#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#include "base/bytes.h"
#include "formats/codecs/npy.h"

#define MAX_MEMBERS 65536
#define MAX_DEFLATE_RATIO 1032 /* of the format itself */
#define ZLIB_PIECE (1u << 30)
#define SEE_ZIP64 UINT32_MAX

enum { LOCAL_SIZE = 30, ENTRY_SIZE = 46, END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56 };
enum { METHOD_STORED = 0, METHOD_DEFLATED = 8, FLAG_ENCRYPTED = 1, EXTRA_ZIP64 = 1 };

typedef struct {
    const uint8_t *bytes;
    uint64_t size;
} Archive;

/* NULL unless `size` bytes lie at `offset`. */
static const uint8_t *span_at(Archive archive, uint64_t offset, uint64_t size)
{
    return offset <= archive.size && size <= archive.size - offset ? archive.bytes + offset : NULL;
}

static const uint8_t *record_at(Archive archive, uint64_t offset, uint64_t size,
                                const char *signature)
{
    const uint8_t *record = span_at(archive, offset, size);
    return record && memcmp(record, signature, 4) == 0 ? record : NULL;
}

static bool damaged(Error *error, const char *part)
{
    return fail(error, ERROR_INVALID, "the .npz file is damaged or truncated: %s", part);
}

static bool find_directory(Archive archive, uint64_t *ret_offset, uint64_t *ret_count, Error *error)
{
    /* A comment of up to 65535 bytes may follow the end record. */
    const uint8_t *end = NULL;
    for (uint64_t back = END_SIZE; !end && back <= MIN(archive.size, END_SIZE + 65535); back++)
        end = record_at(archive, archive.size - back, END_SIZE, "PK\5\6");
    if (!end)
        return damaged(error, "it has no ZIP directory");
    *ret_count = load_little(end + 10, 2);
    *ret_offset = load_little(end + 16, 4);

    const uint8_t *locator =
        record_at(archive, (uint64_t)(end - archive.bytes) - LOCATOR_SIZE, LOCATOR_SIZE, "PK\6\7");
    if (!locator)
        return true;
    const uint8_t *end64 = record_at(archive, load_little(locator + 8, 8), END64_SIZE, "PK\6\6");
    if (!end64)
        return damaged(error, "its ZIP64 directory is missing");
    *ret_count = load_little(end64 + 32, 8);
    *ret_offset = load_little(end64 + 48, 8);
    return true;
}

/* The ZIP64 field lists, in order, those of the three values that 32 bits did not hold. */
static void read_zip64_values(Archive extra, uint64_t values[3])
{
    const uint8_t *field;
    for (uint64_t at = 0; (field = span_at(extra, at, 4)); at += 4 + load_little(field + 2, 2)) {
        if (load_little(field, 2) != EXTRA_ZIP64)
            continue;
        uint64_t next = at + 4;
        for (int i = 0; i < 3; i++) {
            if (values[i] == SEE_ZIP64 && span_at(extra, next, 8)) {
                values[i] = load_little(extra.bytes + next, 8);
                next += 8;
            }
        }
        return;
    }
}

static char *member_name(const uint8_t *name, size_t length)
{
    if (length >= 4 && memcmp(name + length - 4, ".npy", 4) == 0)
        length -= 4;
    return must_format("%.*s", (int)length, (const char *)name);
}

/* Reads the directory entry at `*offset`, and moves that on to the next. */
static bool read_entry(Archive archive, uint64_t *offset, NpzMember *member, Error *error)
{
    const uint8_t *entry = record_at(archive, *offset, ENTRY_SIZE, "PK\1\2");
    if (!entry)
        return damaged(error, "a directory entry is missing");
    uint64_t name_size = load_little(entry + 28, 2), extra_size = load_little(entry + 30, 2);
    const uint8_t *name = span_at(archive, *offset + ENTRY_SIZE, name_size + extra_size);
    if (!name)
        return damaged(error, "a directory entry is cut off");
    *offset += ENTRY_SIZE + name_size + extra_size + load_little(entry + 32, 2);
    member->name = member_name(name, name_size);

    uint64_t method = load_little(entry + 10, 2);
    if ((load_little(entry + 8, 2) & FLAG_ENCRYPTED) ||
        (method != METHOD_STORED && method != METHOD_DEFLATED))
        return fail(error, ERROR_UNSUPPORTED,
                    "array \"%s\" of the .npz file is encrypted, or neither stored nor deflated",
                    member->name);

    uint64_t values[3] = {load_little(entry + 24, 4), load_little(entry + 20, 4),
                          load_little(entry + 42, 4)};
    read_zip64_values((Archive){name + name_size, extra_size}, values);
    member->size = values[0];
    member->packed_size = values[1];
    member->crc = (uint32_t)load_little(entry + 16, 4);
    member->deflated = method == METHOD_DEFLATED;

    const uint8_t *local = record_at(archive, values[2], LOCAL_SIZE, "PK\3\4");
    if (!local)
        return damaged(error, "an array is not where the directory says");
    uint64_t start =
        values[2] + LOCAL_SIZE + load_little(local + 26, 2) + load_little(local + 28, 2);
    member->packed = span_at(archive, start, member->packed_size);
    if (!member->packed ||
        (member->deflated ? member->size / MAX_DEFLATE_RATIO > member->packed_size
                          : member->size != member->packed_size))
        return damaged(error, "an array has an impossible size");
    return true;
}

bool npz_has_magic(const void *bytes, size_t size)
{
    Archive archive = {bytes, size};
    return record_at(archive, 0, 4, "PK\3\4") || record_at(archive, 0, 4, "PK\5\6");
}

bool npz_open(const void *bytes, size_t size, Npz **ret, Error *error)
{
    if (!npz_has_magic(bytes, size))
        return fail(error, ERROR_INVALID, "not an .npz file: it is no ZIP archive");
    Archive archive = {bytes, size};
    uint64_t offset = 0, count = 0;
    if (!find_directory(archive, &offset, &count, error))
        return false;
    if (count > MAX_MEMBERS)
        return fail(error, ERROR_TOO_LARGE, "the .npz file has %" PRIu64 " arrays; the limit is %d",
                    count, MAX_MEMBERS);

    CLEANUP(npz_free) Npz *npz = must_calloc(1, sizeof *npz);
    for (uint64_t i = 0; i < count; i++)
        if (!read_entry(archive, &offset, APPEND(npz->members, npz->count), error))
            return false;
    *ret = TAKE(npz);
    return true;
}

void npz_free(Npz *npz)
{
    if (!npz)
        return;
    for (int i = 0; i < npz->count; i++)
        free(npz->members[i].name);
    free(npz->members);
    free(npz);
}

const NpzMember *npz_find(const Npz *npz, const char *name)
{
    for (int i = 0; i < npz->count; i++)
        if (strcmp(npz->members[i].name, name) == 0)
            return &npz->members[i];
    return NULL;
}

static bool inflate_member(const NpzMember *member, uint8_t *output, Error *error)
{
    z_stream stream = {.next_in = member->packed, .next_out = output};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return fail(error, ERROR_NO_MEMORY, "zlib has no memory");
    int status = Z_OK;
    while (status == Z_OK) {
        stream.avail_in = MIN(member->packed_size - (stream.next_in - member->packed), ZLIB_PIECE);
        stream.avail_out = MIN(member->size - (stream.next_out - output), ZLIB_PIECE);
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (status != Z_STREAM_END || (uint64_t)(stream.next_out - output) != member->size)
        return damaged(error, "its data does not inflate");
    return true;
}

bool npz_read(const NpzMember *member, int64_t max_elements, NpyArray *ret, void **ret_storage,
              Error *error)
{
    if (member->size > (uint64_t)max_elements * sizeof(double) + MAX_NPY_HEADER_BYTES)
        return fail(error, ERROR_INVALID,
                    "its %" PRIu64 " bytes are too many for %" PRId64 " values", member->size,
                    max_elements);
    CLEANUP(free) uint8_t *storage = NULL;
    if (member->deflated) {
        storage = checked_alloc(member->size, error);
        if (!storage || !inflate_member(member, storage, error))
            return false;
    }
    const uint8_t *bytes = storage ? storage : member->packed;
    if (crc32_z(0, bytes, (size_t)member->size) != member->crc)
        return damaged(error, "its CRC is wrong");
    if (!npy_parse(bytes, (size_t)member->size, ret, error))
        return false;
    *ret_storage = TAKE(storage);
    return true;
}
