#include "api/client/output/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/json_print.h"

void say(const char *format, ...)
{
    char *message;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&message, format, values);
    va_end(values);
    if (length < 0)
        return;
    CLEANUP(buffer_done) Buffer line = {0};
    add_printable(&line, message, "");
    free(message);
    fprintf(stderr, "%s\n", line.bytes);
}

void add_json(Buffer *text, const json_t *value)
{
    CLEANUP(free) char *printed = json_print(value);
    add_printable(text, printed, "");
    buffer_add_text(text, "\n");
}

const char *string_at(const json_t *value, const char *path)
{
    return json_string_value(json_at(value, path)) ?: "";
}

double number_at(const json_t *value, const char *path)
{
    const json_t *number = json_at(value, path);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static Short with_decimals(double value, int decimals)
{
    Short shown = {"-"};
    if (isfinite(value))
        snprintf(shown.text, sizeof shown.text, "%.*f", decimals, value);
    return shown;
}

Short short_integer(double value)
{
    return with_decimals(value, 0);
}

Short short_number(double value)
{
    if (!isnormal(value))
        return with_decimals(value, 0);
    int magnitude = (int)floor(log10(fabs(value)));
    return with_decimals(value, CLAMP((magnitude < 0 ? 2 : 3) - magnitude, 0, 9));
}

Short short_interval(const json_t *interval)
{
    Short shown = {"-"};
    /* Earlier releases stored an interval of no width for a single run. */
    if (number_at(interval, "0") < number_at(interval, "1"))
        snprintf(shown.text, sizeof shown.text, "%.40s to %.40s",
                 short_number(number_at(interval, "0")).text,
                 short_number(number_at(interval, "1")).text);
    return shown;
}

Short short_shape(const json_t *shape)
{
    Short shown = {"-"};
    if (json_is_number(shape))
        snprintf(shown.text, sizeof shown.text, "%.10g", json_number_value(shape));
    size_t length = 0;
    for (size_t i = 0; i < json_array_size(shape) && length < sizeof shown.text; i++)
        length += snprintf(shown.text + length, sizeof shown.text - length, "%s%.10g", i ? "x" : "",
                           json_number_value(json_array_get(shape, i)));
    return shown;
}

Short short_time(const char *timestamp)
{
    Short shown = {"-"};
    if (strlen(timestamp) >= strlen("2026-01-31T12:00:00"))
        snprintf(shown.text, sizeof shown.text, "%.10s %.8s", timestamp, timestamp + 11);
    return shown;
}
