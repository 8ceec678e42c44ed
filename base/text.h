/* Small helpers for strings. */
#pragma once

#include <stdbool.h>

/* Replaces each byte that is not part of valid UTF-8 with '?'. */
void text_make_utf8(char *text);
bool text_is_utf8(const char *text);

/* Whether `word` is one of the space-separated words of `list`. */
bool text_has_word(const char *list, const char *word);
