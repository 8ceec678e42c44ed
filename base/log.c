#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/printable.h"

__attribute__((format(printf, 2, 0))) static void log_line(const char *level, const char *format,
                                                           va_list arguments)
{
    char text[sizeof(Error)];
    vsnprintf(text, sizeof text, format, arguments);
    CLEANUP(buffer_done) Buffer printable = {0};
    add_printable(&printable, text, "");
    /* One call, so that lines of several processes do not interleave. */
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, level, printable.bytes);
}

#define DEFINE_LOGGER(name, level)                                                                 \
    void name(const char *format, ...)                                                             \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        log_line(level, format, arguments);                                                        \
        va_end(arguments);                                                                         \
    }

DEFINE_LOGGER(log_info, "")
DEFINE_LOGGER(log_warning, "warning: ")
DEFINE_LOGGER(log_error, "error: ")
