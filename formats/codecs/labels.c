#include "formats/codecs/labels.h"

#include <string.h>

#include "formats/codecs/bytes.h"

#define MAX_CLASSES (1 << 20)
#define BLANKS " \t"

static char *append_utf8(char *at, uint32_t code_point)
{
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    *at++ = (char)(LEADS[more] | code_point >> (6 * more));
    while (more-- > 0)
        *at++ = (char)(0x80 | (code_point >> (6 * more) & 0x3f));
    return at;
}

static size_t utf16_to_utf8(const uint8_t *bytes, size_t size, char *text)
{
    bool big_endian = bytes[0] == 0xfe;
    char *at = text;
    for (size_t i = 2; i + 2 <= size; i += 2) {
        uint32_t unit = (uint32_t)load_unsigned(bytes + i, 2, big_endian);
        if ((unit & 0xfc00) == 0xd800 && i + 4 <= size) {
            i += 2;
            unit = 0x10000 +
                   ((unit & 0x3ff) << 10 | (load_unsigned(bytes + i, 2, big_endian) & 0x3ff));
        }
        at = append_utf8(at, unit);
    }
    return at - text;
}

/* NULL if the bytes are not text. */
static char *to_text(const uint8_t *bytes, size_t size)
{
    CLEANUP(free) char *text = must_calloc(size + size / 2 + 1, 1);
    size_t length = 0;
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        length = utf16_to_utf8(bytes, size, text);
    } else if (size > 0) {
        size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        length = size - mark;
        memcpy(text, bytes + mark, length);
    }
    return strlen(text) == length ? TAKE(text) : NULL;
}

/* NULL for a blank line. */
static char *trimmed_copy(const char *line, size_t length)
{
    while (length > 0 && strchr(BLANKS, line[length - 1]))
        length--;
    size_t indent = strspn(line, BLANKS);
    return length > 0 ? must_format("%.*s", (int)(length - indent), line + indent) : NULL;
}

static bool split_lines(const char *text, Labels *labels, Error *error)
{
    while (*text) {
        if (labels->count == MAX_CLASSES)
            return fail(error, ERROR_TOO_LARGE, "the labels file has more than %d lines",
                        MAX_CLASSES);
        size_t length = strcspn(text, "\r\n");
        *APPEND(labels->names, labels->count) = trimmed_copy(text, length);
        text += length;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
    }
    while (labels->count > 0 && !labels->names[labels->count - 1])
        labels->count--;
    return labels->count > 0 || fail(error, ERROR_INVALID, "the labels file has no labels");
}

/* Gives the name that follows a line's number, or NULL if the line has no such form. A Python
 * dictionary with an entry on each line has it too. */
static const char *split_number(const char *line, int32_t *ret_number)
{
    line += *line == '{';
    size_t digits = strspn(line, "0123456789");
    const char *name = line + digits;
    name += strspn(name, BLANKS);
    bool is_spaced_mark = *name && strchr(".-)", *name) && name[1] && strchr(BLANKS, name[1]);
    if (is_spaced_mark || (*name && strchr(":,;=", *name)))
        name += 1 + strspn(name + 1, BLANKS);
    if (digits == 0 || digits > 7 || name == line + digits || !*name)
        return NULL;
    *ret_number = (int32_t)strtol(line, NULL, 10);
    return *ret_number < MAX_CLASSES ? name : NULL;
}

static char *unquoted_copy(const char *name)
{
    const char *close = *name == '\'' || *name == '"' ? strrchr(name + 1, *name) : NULL;
    if (close && close[1 + strspn(close + 1, ",}")] == '\0')
        return must_format("%.*s", (int)(close - name - 1), name + 1);
    return must_strdup(name);
}

/* NULL unless every line has a number of its own. */
static Labels *by_number(const Labels *lines)
{
    CLEANUP(labels_free) Labels *labels = must_calloc(1, sizeof *labels);
    for (int32_t i = 0; i < lines->count; i++) {
        if (!lines->names[i])
            continue;
        int32_t number;
        const char *name = split_number(lines->names[i], &number);
        if (!name)
            return NULL;
        while (labels->count <= number)
            *APPEND(labels->names, labels->count) = NULL;
        if (labels->names[number])
            return NULL;
        labels->names[number] = unquoted_copy(name);
    }
    return TAKE(labels);
}

bool labels_parse(const void *bytes, size_t size, Labels **ret, Error *error)
{
    if (size > MAX_LABELS_BYTES)
        return fail(error, ERROR_TOO_LARGE, "the labels file has %zu bytes; the limit is %d", size,
                    MAX_LABELS_BYTES);
    CLEANUP(free) char *text = to_text(bytes, size);
    if (!text)
        return fail(error, ERROR_INVALID, "the labels file is not text: it holds a NUL character");

    CLEANUP(labels_free) Labels *lines = must_calloc(1, sizeof *lines);
    if (!split_lines(text, lines, error))
        return false;
    Labels *numbered = by_number(lines);
    *ret = numbered ? numbered : TAKE(lines);
    return true;
}

void labels_free(Labels *labels)
{
    if (!labels)
        return;
    for (int32_t i = 0; i < labels->count; i++)
        free(labels->names[i]);
    free(labels->names);
    free(labels);
}

const char *labels_name(const Labels *labels, int64_t index, int64_t class_count)
{
    int64_t surplus = labels->count - class_count;
    if (surplus == -1 && index == 0)
        return "background";
    if (surplus == -1 || surplus == 1)
        index += surplus;
    return index >= 0 && index < labels->count ? labels->names[index] : NULL;
}
