/* A classifier's labels file: one name a line. */
#pragma once

#include "base/json.h"

#define MAX_LABELS_BYTES (16 << 20)

typedef struct {
    char **names; /* by line, and once fitted by class; NULL where there is none */
    int32_t count;
} Labels;

bool labels_parse(const void *bytes, size_t size, Labels **ret, Error *error);
void labels_free(Labels *labels);
DEFINE_CLEANUP(Labels, labels_free)

/* Decides which line names which class, since only the number of classes tells a header from a
 * name, or a class's number from the "20" of "20 km/h". What it has to assume about `file` becomes
 * a warning. Call it once. */
void labels_fit(Labels *labels, int64_t class_count, const char *file, json_t *warnings);

/* The name of a class, or NULL. It is not checked to be UTF-8. */
const char *labels_name(const Labels *labels, int64_t index);
