#include "base/text.h"

#include <stdint.h>
#include <string.h>

/* The length of the character that starts here, or 0 if there is none. */
static int sequence_length(const unsigned char *bytes)
{
    static const uint32_t SMALLEST[] = {0, 0, 0x80, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    int length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < SMALLEST[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void text_make_utf8(char *text)
{
    while (*text) {
        int length = sequence_length((const unsigned char *)text);
        if (length == 0)
            *text++ = '?';
        text += length;
    }
}

bool text_is_utf8(const char *text)
{
    for (int length; *text; text += length)
        if (!(length = sequence_length((const unsigned char *)text)))
            return false;
    return true;
}

bool text_has_word(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = strstr(list, word); at && length; at = strstr(at + length, word))
        if ((at == list || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}
