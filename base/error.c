#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

PRINTF_LIKE(3) static void append_text(char *buffer, size_t size, const char *format, ...)
{
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
    text_make_utf8(buffer);
}

/* The arguments may point into the error itself, so each function writes to a copy first. */
#define FORMAT_INTO(buffer, format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(buffer, sizeof(buffer), format, arguments);                                      \
        va_end(arguments);                                                                         \
        text_make_utf8(buffer);                                                                    \
    } while (0)

void error_set(Error *error, ErrorKind kind, const char *pointer, const char *format, ...)
{
    Error next = {.kind = kind};
    FORMAT_INTO(next.detail, format);
    append_text(next.pointer, sizeof next.pointer, "%s", pointer);
    *error = next;
}

void error_prefix(Error *error, const char *format, ...)
{
    Error next = *error;
    FORMAT_INTO(next.detail, format);
    append_text(next.detail, sizeof next.detail, ": %s", error->detail);
    *error = next;
}

void error_nest(Error *error, const char *format, ...)
{
    Error next = *error;
    FORMAT_INTO(next.pointer, format);
    append_text(next.pointer, sizeof next.pointer, "%s", error->pointer);
    *error = next;
}

static ErrorKind kind_of_errno(int number)
{
    switch (number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return ERROR_NO_SPACE;
    case ENOMEM:
        return ERROR_NO_MEMORY;
    case ENOENT:
        return ERROR_NOT_FOUND;
    default:
        return ERROR_IO;
    }
}

void error_set_errno(Error *error, const char *format, ...)
{
    int number = errno;
    Error next = {.kind = kind_of_errno(number)};
    FORMAT_INTO(next.detail, format);
    append_text(next.detail, sizeof next.detail, ": %s", strerror(number));
    *error = next;
}

const char *error_title(ErrorKind kind)
{
    static const char *const TITLES[] = {
        [ERROR_NONE] = "No error",           [ERROR_SYNTAX] = "Malformed input",
        [ERROR_INVALID] = "Invalid request", [ERROR_UNSUPPORTED] = "Not supported",
        [ERROR_NOT_FOUND] = "Not found",     [ERROR_CONFLICT] = "Conflict",
        [ERROR_TOO_LARGE] = "Too large",     [ERROR_NO_MEMORY] = "Out of memory",
        [ERROR_NO_SPACE] = "Disk full",      [ERROR_IO] = "Input or output failed",
        [ERROR_DEVICE] = "Device error",     [ERROR_WRONG_OUTPUT] = "Wrong output",
        [ERROR_CANCELLED] = "Cancelled",     [ERROR_INTERNAL] = "Internal error",
    };
    return TITLES[kind];
}
