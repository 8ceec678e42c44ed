/* Bytes that grow at the end. A zeroed Buffer is an empty one. */
#pragma once

#include "base/memory.h"

typedef struct {
    char *bytes; /* followed by a NUL that is not counted; NULL until something is added */
    size_t size, capacity;
} Buffer;

void buffer_add(Buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(Buffer *buffer, const char *text);
PRINTF_LIKE(2) void buffer_format(Buffer *buffer, const char *format, ...);

/* Drops bytes from the front, and gives the memory back once none are left. */
void buffer_consume(Buffer *buffer, size_t size);

/* Empties the buffer, and gives its bytes to the caller to free. */
RETURNS_NONNULL char *buffer_take(Buffer *buffer);

void buffer_done(Buffer *buffer);

/* Allows `CLEANUP(buffer_done) Buffer text = {0};`. */
static inline void buffer_done_at_exit(Buffer *buffer)
{
    buffer_done(buffer);
}
