/* Tags, names and errors come from other users, and a control character in one could rewrite the
 * screen or forge a line of a log, so all of them pass through here. */
#pragma once

#include "base/buffer.h"

/* Spells out control characters, those that change the text's direction, and the "<" of a LAVA
 * signal, as \u001b: JSON reads that back. Control characters in `kept` stay as they are, and what
 * is not UTF-8 becomes '?'. */
void add_printable(Buffer *text, const char *untrusted, const char *kept);

/* The columns that printable text takes on a terminal. */
int text_width(const char *text);
