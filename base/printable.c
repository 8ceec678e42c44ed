#include "base/printable.h"

#include <string.h>
#include <wchar.h>

#include "base/text.h"

/* LAVA acts on what starts like this, wherever it stands on a board's console. */
#define LAVA_SIGNAL_START "<LAVA_"

/* Reads one character of valid UTF-8, and moves past it. */
static uint32_t next_character(const char **text)
{
    const unsigned char *bytes = (const unsigned char *)*text;
    int length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (int i = 1; i < length; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    *text += length;
    return code;
}

static bool is_control(uint32_t code)
{
    bool separates_or_turns =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool is_not_xml = code == 0xfffe || code == 0xffff;
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || separates_or_turns || is_not_xml;
}

void add_printable(Buffer *text, const char *untrusted, const char *kept)
{
    CLEANUP(free) char *valid = must_strdup(untrusted);
    text_make_utf8(valid);
    buffer_add_text(text, "");
    for (const char *at = valid; *at;) {
        const char *start = at;
        uint32_t code = next_character(&at);
        bool starts_signal = strncmp(start, LAVA_SIGNAL_START, strlen(LAVA_SIGNAL_START)) == 0;
        if (starts_signal || (is_control(code) && !strchr(kept, *start)))
            buffer_format(text, "\\u%04x", (unsigned)code);
        else
            buffer_add(text, start, at - start);
    }
}

int text_width(const char *text)
{
    int width = 0;
    while (*text) {
        int columns = wcwidth((wchar_t)next_character(&text));
        width += columns < 0 ? 1 : columns;
    }
    return width;
}
