#include "base/json_print.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

/* Any decimal of this many digits survives a round trip through a double. */
#define SAFE_DIGITS 15

/* jansson writes 17 digits. */
static void add_number(Buffer *text, const char *number, size_t length)
{
    char given[32], shorter[32];
    if (length > SAFE_DIGITS + 1 && length < sizeof given) {
        *(char *)mempcpy(given, number, length) = '\0';
        double value = strtod(given, NULL);
        for (int digits = SAFE_DIGITS; digits <= SAFE_DIGITS + 1 && strpbrk(given, ".e");
             digits++) {
            size_t size = snprintf(shorter, sizeof shorter, "%.*g", digits, value);
            if (size < length && strpbrk(shorter, ".e") && strtod(shorter, NULL) == value) {
                buffer_add(text, shorter, size);
                return;
            }
        }
    }
    buffer_add(text, number, length);
}

typedef struct {
    Buffer text;
    bool in_string;
} Printer;

/* jansson hands over each number, each escape and each of a string's quotes as a piece. */
static int add_piece(const char *piece, size_t size, void *context)
{
    Printer *printer = context;
    printer->in_string ^= size == 1 && *piece == '"';
    bool is_number = !printer->in_string && size && strchr("-0123456789", *piece);
    if (is_number)
        add_number(&printer->text, piece, size);
    else
        buffer_add(&printer->text, piece, size);
    return 0;
}

char *json_print(const json_t *value)
{
    if (!value)
        return NULL;
    Printer printer = {0};
    if (json_dump_callback(value, add_piece, &printer, JSON_COMPACT | JSON_ENCODE_ANY) < 0)
        abort();
    return buffer_take(&printer.text);
}

void json_splice(char **object, const char *key, const char *value)
{
    size_t brace = strlen(*object) - 1;
    size_t room = strlen(key) + strlen(value) + sizeof ",\"\":}";
    *object = must_realloc(*object, brace + room, 1);
    snprintf(*object + brace, room, ",\"%s\":%s}", key, value);
}
