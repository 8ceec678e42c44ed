/* How functions fail: they return false and describe the cause in the caller's Error.
 * Whoever finally handles the error reports it, once. */
#pragma once

#include <stdbool.h>

typedef enum {
    ERROR_NONE,
    ERROR_SYNTAX,      /* not well-formed */
    ERROR_INVALID,     /* well-formed, but against a rule */
    ERROR_UNSUPPORTED, /* valid, but beyond what is implemented */
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,
    ERROR_TOO_LARGE, /* over a stated limit, or more than the device holds */
    ERROR_NO_MEMORY,
    ERROR_NO_SPACE,
    ERROR_IO,
    ERROR_DEVICE,       /* the driver refused or failed */
    ERROR_WRONG_OUTPUT, /* verification failed */
    ERROR_CANCELLED,
    ERROR_INTERNAL,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char pointer[256]; /* JSON pointer of the field at fault, or empty */
    char detail[4096]; /* valid UTF-8; long enough for the start of a build log */
} Error;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

PRINTF_LIKE(4)
void error_set(Error *error, ErrorKind kind, const char *pointer, const char *format, ...);

/* Puts "<text>: " in front of the detail, to say where a callee's failure happened. */
PRINTF_LIKE(2) void error_prefix(Error *error, const char *format, ...);

/* Puts a path such as "/graph/layers/3" in front of the pointer. */
PRINTF_LIKE(2) void error_nest(Error *error, const char *format, ...);

/* For `return fail(...)`. Macros, so that static analysis sees the false. */
#define fail(error, kind, ...) (error_set(error, kind, "", __VA_ARGS__), false)
#define fail_at(error, kind, pointer, ...) (error_set(error, kind, pointer, __VA_ARGS__), false)
#define fail_within(error, ...) (error_prefix(error, __VA_ARGS__), false)
#define fail_under(error, ...) (error_nest(error, __VA_ARGS__), false)

/* Appends strerror(errno) to the text, and picks the kind from errno. */
PRINTF_LIKE(2) void error_set_errno(Error *error, const char *format, ...);
#define fail_errno(error, ...) (error_set_errno(error, __VA_ARGS__), false)

/* A short heading for people, such as "Invalid request". */
const char *error_title(ErrorKind kind);
