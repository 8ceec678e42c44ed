/* Reads single JSON values the way people type them. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/fields.h"

ValueText value_text(const json_t *value)
{
    ValueText shown = {"nothing"};
    if (json_is_array(value))
        snprintf(shown.text, sizeof shown.text, "a list of %zu", json_array_size(value));
    else if (json_is_object(value))
        return (ValueText){"an object"};
    else if (json_is_string(value))
        snprintf(shown.text, sizeof shown.text, "\"%.64s\"", json_string_value(value));
    else if (json_is_integer(value))
        snprintf(shown.text, sizeof shown.text, "%lld", json_integer_value(value));
    else if (json_is_real(value))
        snprintf(shown.text, sizeof shown.text, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        return json_is_true(value) ? (ValueText){"true"} : (ValueText){"false"};
    else if (value)
        return (ValueText){"null"};
    return shown;
}

static bool is_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool as_number(const json_t *value, double *ret)
{
    const char *text = json_string_value(value);
    if (!text) {
        *ret = json_number_value(value);
        return json_is_number(value);
    }
    char *end;
    *ret = strtod(text, &end);
    return end != text && is_blank(end) && isfinite(*ret) && !strpbrk(text, "xX");
}

bool read_number(const json_t *value, double *ret, Error *error)
{
    double number;
    if (!as_number(value, &number))
        return fail(error, ERROR_INVALID, "expected a number, got %s", value_text(value).text);
    *ret = number;
    return true;
}

/* Whole numbers above 2^53 would not survive the way through a double. */
static bool as_exact_integer(const json_t *value, int64_t *ret)
{
    const char *text = json_string_value(value);
    if (!text) {
        *ret = json_integer_value(value);
        return json_is_integer(value);
    }
    char *end;
    errno = 0;
    *ret = strtoll(text, &end, 10);
    return end != text && is_blank(end) && errno == 0;
}

bool read_integer(const json_t *value, int64_t min, int64_t max, int64_t *ret, Error *error)
{
    int64_t integer;
    bool fits = true;
    if (!as_exact_integer(value, &integer)) {
        double number;
        if (!as_number(value, &number) || number != floor(number))
            return fail(error, ERROR_INVALID, "expected a whole number, got %s",
                        value_text(value).text);
        fits = fabs(number) < 0x1p63;
        integer = fits ? (int64_t)number : 0;
    }
    if (!fits || integer < min || integer > max)
        return fail(error, ERROR_INVALID, "must be from %" PRId64 " to %" PRId64 ", got %s", min,
                    max, value_text(value).text);
    *ret = integer;
    return true;
}

static bool is_word(const json_t *value, const char *word)
{
    const char *text = json_string_value(value);
    if (!text)
        return false;
    text += strspn(text, " \t");
    return strncasecmp(text, word, strlen(word)) == 0 && is_blank(text + strlen(word));
}

bool read_bool(const json_t *value, bool *ret, Error *error)
{
    double number = -1;
    bool numeric = as_number(value, &number);
    if (json_is_true(value) || is_word(value, "true") || (numeric && number == 1))
        *ret = true;
    else if (json_is_false(value) || is_word(value, "false") || (numeric && number == 0))
        *ret = false;
    else
        return fail(error, ERROR_INVALID, "expected true or false, got %s", value_text(value).text);
    return true;
}

const char *choice_name(const Choice *choices, int value)
{
    while (choices->name && choices->value != value)
        choices++;
    return choices->name;
}

bool read_choice(const json_t *value, const Choice *choices, int *ret, Error *error)
{
    char listed[512] = "";
    for (const Choice *choice = choices; choice->name; choice++) {
        if (is_word(value, choice->name)) {
            *ret = choice->value;
            return true;
        }
        size_t used = strlen(listed);
        if (choice_name(choices, choice->value) == choice->name)
            snprintf(listed + used, sizeof listed - used, "%s%s", used ? ", " : "", choice->name);
    }
    return fail(error, ERROR_INVALID, "expected one of %s; got %s", listed, value_text(value).text);
}

#define MAX_COMPARED 63

/* Edits from one name to the other, where swapping two neighbours counts as one. */
static int edit_distance(const char *a, const char *b)
{
    int rows = (int)strnlen(a, MAX_COMPARED), columns = (int)strnlen(b, MAX_COMPARED);
    int table[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                table[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = MIN(MIN(table[i - 1][j], table[i][j - 1]) + 1, table[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, table[i - 2][j - 2] + 1);
            table[i][j] = best;
        }
    }
    return table[rows][columns];
}

const char *nearest_name(const char *name, const char *const *names, size_t count)
{
    const char *nearest = NULL;
    int best = 0;
    for (size_t i = 0; i < count; i++) {
        int distance = 2 * edit_distance(name, names[i]);
        /* "padding" is nearer to "pad" than its length suggests. */
        size_t shorter = MIN(strlen(name), strlen(names[i]));
        if (shorter >= 3 && (strcasestr(name, names[i]) || strcasestr(names[i], name)))
            distance = MIN(distance, 3);
        if (!nearest || distance < best) {
            nearest = names[i];
            best = distance;
        }
    }
    return nearest;
}
