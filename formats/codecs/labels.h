/* A classifier's labels file: one name a line. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

#define MAX_LABELS_BYTES (16 << 20)

typedef struct {
    char **names; /* by class; NULL where numbered lines skip one. Not checked to be UTF-8. */
    int32_t count;
} Labels;

/* Takes LF, CRLF and CR line ends, UTF-8 with or without a BOM, and UTF-16 with one. If every line
 * starts with a number ("3 cat", "3: cat", "3,cat"), that number is its class. */
bool labels_parse(const void *bytes, size_t size, Labels **ret, Error *error);
void labels_free(Labels *labels);
DEFINE_CLEANUP(Labels, labels_free)

/* The name of class `index` of a network with `class_count` classes, or NULL. ImageNet's lists and
 * networks come with and without a leading background class, so a difference of one between the
 * two counts is taken to be that class. */
const char *labels_name(const Labels *labels, int64_t index, int64_t class_count);
