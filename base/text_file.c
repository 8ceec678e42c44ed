#include "base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "base/file.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NOT_UTF8 "\xff"

/* NULL for UTF-8. Without a mark, the zero half of the first character gives UTF-16 away. */
static const char *utf16_form(const uint8_t *bytes, size_t size)
{
    if (size < 2)
        return NULL;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
        return "UTF-16BE";
    return NULL;
}

/* False if it met half of a character. */
static bool convert(iconv_t converter, char *in, size_t left, Buffer *text)
{
    bool is_whole = true;
    while (left) {
        char block[4096], *out = block;
        size_t room = sizeof block;
        int problem = iconv(converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        buffer_add(text, block, sizeof block - room);
        if (problem == EINVAL)
            return false;
        if (problem == EILSEQ) {
            buffer_add_text(text, NOT_UTF8);
            in += 2;
            left -= 2;
            is_whole = false;
        }
    }
    return is_whole;
}

bool text_decode(const void *bytes, size_t size, Buffer *ret, bool *ret_is_whole, Error *error)
{
    const char *form = utf16_form(bytes, size);
    bool is_whole = true;
    if (form) {
        iconv_t converter = iconv_open("UTF-8", form);
        if ((intptr_t)converter == -1)
            return fail_errno(error, "cannot read %s", form);
        is_whole = convert(converter, (char *)bytes, size, ret);
        iconv_close(converter);
    } else {
        buffer_add(ret, bytes, size);
    }
    if (strncmp(ret->bytes, UTF8_BOM, strlen(UTF8_BOM)) == 0)
        buffer_consume(ret, strlen(UTF8_BOM));
    if (ret_is_whole)
        *ret_is_whole = is_whole;
    return true;
}

bool text_to_string(const void *bytes, size_t size, char **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    if (!text_decode(bytes, size, &text, NULL, error))
        return false;
    if (text.size && strlen(text.bytes) != text.size)
        return fail(error, ERROR_INVALID,
                    "it is not text in UTF-8 or UTF-16: it holds a NUL character");
    *ret = buffer_take(&text);
    return true;
}

bool text_file_read(const char *path, uint64_t max_bytes, char **ret, Error *error)
{
    CLEANUP(free) char *bytes = NULL;
    size_t size;
    return file_read(path, max_bytes, &bytes, &size, error) &&
           (text_to_string(bytes, size, ret, error) || fail_within(error, "%s", path));
}

/* The bytes of the blank that starts here, or 0. */
static size_t blank_length(const char *text)
{
    static const char *const WIDE_BLANKS[] = {"\u00a0", "\u200b", "\u202f", "\u3000", UTF8_BOM};
    for (size_t i = 0; (*text & 0x80) && i < COUNT_OF(WIDE_BLANKS); i++)
        if (strncmp(text, WIDE_BLANKS[i], strlen(WIDE_BLANKS[i])) == 0)
            return strlen(WIDE_BLANKS[i]);
    return *text && strchr(" \t\v\f", *text);
}

static char *skip_blanks(char *text)
{
    for (size_t length; (length = blank_length(text));)
        text += length;
    return text;
}

char *text_trim(char *text)
{
    char *start = skip_blanks(text), *end = start;
    for (char *at = start; *at; at = skip_blanks(end))
        end = at + 1;
    *end = '\0';
    return start;
}

/* Ends the text after `length` bytes, and moves `*rest` past the separator that stood there. */
static char *cut_off(char **rest, size_t length, size_t separator_length)
{
    char *part = *rest;
    *rest += length + separator_length;
    part[length] = '\0';
    return part;
}

char *text_next_line(char **rest)
{
    if (!**rest)
        return NULL;
    size_t length = strcspn(*rest, "\r\n");
    const char *end = *rest + length;
    return text_trim(cut_off(rest, length, strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0'));
}

char *text_next_word(char **rest)
{
    *rest = skip_blanks(*rest);
    size_t length = 0;
    while ((*rest)[length] && !blank_length(*rest + length))
        length++;
    return length ? cut_off(rest, length, blank_length(*rest + length)) : NULL;
}
