#include "base/json_print.h"

#include <stdio.h>
#include <string.h>

/* Any decimal of this many digits survives a round trip through a double. */
#define SAFE_DIGITS 15

/* Copies one number to `out`, which is never ahead of `number`, and gives the new end. */
static char *copy_number(char *out, const char *number, size_t length)
{
    if (length > SAFE_DIGITS + 1 && strspn(number, "-0123456789") < length) {
        double value = strtod(number, NULL);
        for (int digits = SAFE_DIGITS; digits <= SAFE_DIGITS + 1; digits++) {
            char text[32];
            size_t size = snprintf(text, sizeof text, "%.*g", digits, value);
            if (size < length && strpbrk(text, ".e") && strtod(text, NULL) == value)
                return mempcpy(out, text, size);
        }
    }
    return (char *)memmove(out, number, length) + length;
}

char *json_print(const json_t *value)
{
    if (!value)
        return NULL;
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        abort();

    char *out = text;
    bool in_string = false;
    for (const char *in = text; *in;) {
        if (!in_string && strchr("-0123456789", *in)) {
            size_t length = strspn(in, "-+.eE0123456789");
            out = copy_number(out, in, length);
            in += length;
            continue;
        }
        if (*in == '"')
            in_string = !in_string;
        else if (*in == '\\')
            *out++ = *in++;
        *out++ = *in++;
    }
    *out = '\0';
    return text;
}

void json_splice(char **object, const char *key, const char *value)
{
    size_t brace = strlen(*object) - 1;
    size_t room = strlen(key) + strlen(value) + sizeof ",\"\":}";
    *object = must_realloc(*object, brace + room, 1);
    snprintf(*object + brace, room, ",\"%s\":%s}", key, value);
}
