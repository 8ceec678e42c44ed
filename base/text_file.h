/* Text as people's editors and shells save it. Every file that a user writes is read here. */
#pragma once

#include "base/buffer.h"

/* Gives UTF-8 without a byte order mark, from UTF-8 or UTF-16. Bytes that are neither stay invalid,
 * for the reader to judge. `ret_is_whole`, which may be NULL, is false for damaged UTF-16. */
bool text_decode(const void *bytes, size_t size, Buffer *ret, bool *ret_is_whole, Error *error);

/* The same as a string, for the caller to free. A NUL character, which would cut it short, is an
 * error. */
bool text_to_string(const void *bytes, size_t size, char **ret, Error *error);
bool text_file_read(const char *path, uint64_t max_bytes, char **ret, Error *error);

/* Cuts the next line off `*rest`, at LF, CRLF or CR, and trims it. NULL after the last. */
char *text_next_line(char **rest);

/* Likewise for a word, up to a blank. */
char *text_next_word(char **rest);

/* Blanks include those that pasting and joining files bring: no-break and zero-width spaces, and
 * byte order marks. */
char *text_trim(char *text);
