#include "daemon/protocol.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>

#include "base/json_parse.h"

void message_frame(Buffer *stream, const char *text)
{
    size_t size = strlen(text);
    uint32_t length = htole32((uint32_t)MIN(size, UINT32_MAX));
    buffer_add(stream, &length, sizeof length);
    buffer_add(stream, text, size);
}

static bool check_size(size_t size, Error *error)
{
    return size <= MAX_MESSAGE_BYTES ||
           fail(error, ERROR_TOO_LARGE, "a message of %zu bytes is over the limit of %u", size,
                MAX_MESSAGE_BYTES);
}

static bool read_length(const void *bytes, size_t *ret, Error *error)
{
    uint32_t length;
    memcpy(&length, bytes, sizeof length);
    *ret = le32toh(length);
    return check_size(*ret, error);
}

static bool parse(const char *bytes, size_t size, json_t **ret, Error *error)
{
    return json_parse(bytes, size, 0, ret, NULL, error) ||
           fail_within(error, "cannot read a message");
}

bool message_unframe(Buffer *stream, json_t **ret, Error *error)
{
    *ret = NULL;
    size_t size;
    if (stream->size < sizeof(uint32_t))
        return true;
    if (!read_length(stream->bytes, &size, error))
        return false;
    if (stream->size - sizeof(uint32_t) < size)
        return true;
    if (!parse(stream->bytes + sizeof(uint32_t), size, ret, error))
        return false;
    buffer_consume(stream, sizeof(uint32_t) + size);
    return true;
}

bool message_send(int socket, const json_t *message, Error *error)
{
    CLEANUP(free) char *text = json_dumps(message, JSON_COMPACT);
    if (!text)
        return fail(error, ERROR_NO_MEMORY, "cannot encode a message");
    if (!check_size(strlen(text), error))
        return false;
    CLEANUP(buffer_done) Buffer frame = {0};
    message_frame(&frame, text);
    for (size_t done = 0; done < frame.size;) {
        ssize_t count = send(socket, frame.bytes + done, frame.size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return fail_errno(error, "cannot send a message");
        done += MAX(count, 0);
    }
    return true;
}

/* Gives fewer than `size` bytes only at the end of the stream. */
static bool receive_bytes(int socket, void *bytes, size_t size, size_t *ret_count, Error *error)
{
    for (*ret_count = 0; *ret_count < size;) {
        ssize_t count = read(socket, (char *)bytes + *ret_count, size - *ret_count);
        if (count == 0 || (count < 0 && errno == ECONNRESET))
            break;
        if (count < 0 && errno != EINTR)
            return fail_errno(error, "cannot receive a message");
        *ret_count += MAX(count, 0);
    }
    return true;
}

bool message_receive(int socket, json_t **ret, Error *error)
{
    *ret = NULL;
    uint32_t length = 0;
    size_t count, size;
    if (!receive_bytes(socket, &length, sizeof length, &count, error))
        return false;
    if (count == 0)
        return true;
    if (count < sizeof length)
        return fail(error, ERROR_IO, "a message was cut short");
    if (!read_length(&length, &size, error))
        return false;
    CLEANUP(free) char *bytes = must_calloc(size + 1, 1);
    if (!receive_bytes(socket, bytes, size, &count, error))
        return false;
    if (count < size)
        return fail(error, ERROR_IO, "a message was cut short");
    /* A child cannot go on without the message, and this way its parent learns why. */
    if (!parse(bytes, size, ret, error) && error->kind == ERROR_NO_MEMORY)
        must_have(NULL);
    return *ret;
}
