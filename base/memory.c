#include "base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"

static void *or_abort(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        abort();
    }
    return memory;
}

void *must_calloc(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
    return or_abort(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *must_strdup(const char *text)
{
    return or_abort(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_abort(length < 0 ? NULL : text);
}

void *checked_alloc(uint64_t bytes, Error *error)
{
    void *memory = bytes <= PTRDIFF_MAX ? calloc(MAX((size_t)bytes, 1), 1) : NULL;
    if (!memory)
        error_set(error, ERROR_NO_MEMORY, "", "cannot allocate %" PRIu64 " bytes", bytes);
    return memory;
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* Asking for a power of two makes most calls free, with no capacity to keep. */
    size_t capacity = 4;
    while (capacity <= count)
        capacity *= 2;
    char *grown = must_realloc(array, capacity, size);
    memset(grown + count * size, 0, size);
    return grown;
}
