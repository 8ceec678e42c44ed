#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buffer_add(Buffer *buffer, const void *bytes, size_t size)
{
    size_t needed = buffer->size + size + 1;
    if (!buffer->bytes || needed > buffer->capacity) {
        buffer->capacity = MAX(needed, buffer->capacity + buffer->capacity / 2 + 256);
        buffer->bytes = must_realloc(buffer->bytes, buffer->capacity, 1);
    }
    if (size)
        memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
}

void buffer_add_text(Buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_format(Buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_add(buffer, must_have(size < 0 ? NULL : text), size);
    free(text);
}

void buffer_consume(Buffer *buffer, size_t size)
{
    if (size >= buffer->size) {
        buffer_done(buffer);
    } else if (size) {
        buffer->size -= size;
        memmove(buffer->bytes, buffer->bytes + size, buffer->size + 1);
    }
}

char *buffer_take(Buffer *buffer)
{
    char *bytes = buffer->bytes ? buffer->bytes : must_strdup("");
    *buffer = (Buffer){0};
    return bytes;
}

void buffer_done(Buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (Buffer){0};
}
