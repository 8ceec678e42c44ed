#include "api/http/json_body.h"

#include <ctype.h>
#include <string.h>

#include "base/fields.h"
#include "base/file.h"
#include "base/json_parse.h"
#include "base/text_file.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The offset of the quote that opens the string which ends just before `end`. */
static size_t string_start(const char *text, size_t end)
{
    size_t start = end - 1;
    while (start > 0 && (text[--start] != '"' || (start > 0 && text[start - 1] == '\\')))
        continue;
    return start;
}

/* jansson stops just past the token that it cannot use. This names the habit behind that token, and
 * moves `offset` to where it starts; NULL if it is none of the usual ones. */
static const char *diagnose(const char *text, size_t *offset)
{
    size_t start = *offset - 1;
    if (text[start] == '}' || text[start] == ']') {
        while (start > 0 && isspace((unsigned char)text[--start]))
            continue;
        if (text[start] != ',')
            return NULL;
        *offset = start + 1;
        return "a trailing comma, which JSON does not allow";
    }
    if (text[start] == '/' || text[start] == '#')
        return "a comment, which JSON does not allow";
    if (text[start] == '\'')
        return "a single quote; JSON strings take double quotes";
    if (text[start] == '@' && start == 0)
        return "a file's name in place of its content";
    if (start >= 2 && starts_with(text + start - 2, "\xe2\x80"))
        return "a typographic quote or dash; JSON takes plain ones";
    if (!isalpha((unsigned char)text[start]))
        return NULL;
    while (start > 0 && isalpha((unsigned char)text[start - 1]))
        start--;
    *offset = start + 1;
    const char *word = text + start;
    if (starts_with(word, "NaN") || starts_with(word, "Infinity"))
        return "NaN or Infinity, which are not JSON numbers";
    if (starts_with(word, "True") || starts_with(word, "False") || starts_with(word, "None"))
        return "a Python constant; JSON has true, false and null";
    return start == 0 ? "a bare word; to send a file with curl, put @ before its name"
                      : "a word without double quotes; a shell may have removed them";
}

static bool fail_too_deep(Error *error)
{
    return fail(error, ERROR_TOO_LARGE, "the JSON is nested more than %d levels deep",
                MAX_JSON_DEPTH);
}

static bool fail_syntax(const char *text, size_t size, const json_error_t *problem, Error *error)
{
    enum json_error_code code = json_error_code(problem);
    if (code == json_error_stack_overflow)
        return fail_too_deep(error);
    size_t offset = CLAMP((size_t)problem->position, 1, size);
    CLEANUP(free) char *cause = NULL;
    if (code == json_error_duplicate_key) {
        size_t start = string_start(text, offset);
        cause = must_format("duplicate key %.*s", (int)MIN(offset - start, 100), text + start);
        offset = start + 1;
    } else if (code == json_error_null_character || code == json_error_null_byte_in_key) {
        cause = must_strdup("a string holds \\u0000, which is not accepted");
    } else {
        /* An error inside a string is not one of these habits. */
        bool between_tokens =
            (code == json_error_invalid_syntax || code == json_error_end_of_input_expected) &&
            !strstr(problem->text, "near '\"");
        cause = must_strdup((between_tokens ? diagnose(text, &offset) : NULL) ?: problem->text);
    }

    int line = 1, column = 0;
    for (size_t i = 0; i < offset; i++) {
        bool breaks = text[i] == '\n' && i + 1 < offset;
        line += breaks;
        column = breaks ? 0 : column + ((text[i] & 0xc0) != 0x80);
    }
    return fail(error, ERROR_SYNTAX, "invalid JSON at line %d, column %d: %s", line, column, cause);
}

static bool is_deeper(json_t *value, int levels)
{
    if (!json_is_object(value) && !json_is_array(value))
        return false;
    if (levels == 0)
        return true;
    size_t index;
    const char *key;
    json_t *child;
    json_array_foreach (value, index, child)
        if (is_deeper(child, levels - 1))
            return true;
    json_object_foreach (value, key, child)
        if (is_deeper(child, levels - 1))
            return true;
    return false;
}

static bool decode(const char *bytes, size_t size, Buffer *ret, Error *error)
{
    bool is_whole;
    if (!text_decode(bytes, size, ret, &is_whole, error))
        return false;
    if (!is_whole)
        return fail(error, ERROR_SYNTAX,
                    "the body starts like UTF-16, but holds half of a character; send the file "
                    "with curl --data-binary, since -d drops some bytes");
    return ret->size || fail(error, ERROR_SYNTAX, "the body is empty; it must be a JSON object");
}

static bool parse(const Buffer *text, json_t **ret, Error *error)
{
    json_error_t problem;
    CLEANUP(json_decref) json_t *value = NULL;
    if (!json_parse(text->bytes, text->size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &value,
                    &problem, error))
        return error->kind == ERROR_SYNTAX && fail_syntax(text->bytes, text->size, &problem, error);
    if (is_deeper(value, MAX_JSON_DEPTH))
        return fail_too_deep(error);
    if (!json_is_object(value))
        return fail(error, ERROR_INVALID, "the body must be a JSON object, got %s",
                    value_text(value).text);
    *ret = TAKE(value);
    return true;
}

bool json_body_parse(const char *bytes, size_t size, json_t **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    return decode(bytes, size, &text, error) && parse(&text, ret, error);
}

bool json_body_read(const char *path, json_t **ret, Error *error)
{
    CLEANUP(free) char *bytes = NULL;
    CLEANUP(buffer_done) Buffer text = {0};
    size_t size;
    if (!file_read(path, INT32_MAX, &bytes, &size, error) || !decode(bytes, size, &text, error))
        return false;
    free(TAKE(bytes));
    return parse(&text, ret, error);
}
