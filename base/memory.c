#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *must_have(void *memory)
{
    if (memory)
        return memory;
    fprintf(stderr, "%s: error: out of memory\n", program_invocation_short_name);
    _exit(EXIT_OUT_OF_MEMORY);
}

void *must_calloc(size_t count, size_t size)
{
    return must_have(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t count, size_t size)
{
    return must_have(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *must_strdup(const char *text)
{
    return must_have(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must_have(length < 0 ? NULL : text);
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
