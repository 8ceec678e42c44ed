/* Files built into the binary by tools/embed. */
#pragma once

#include <stddef.h>

/* A table of these ends with a NULL name. The bytes are followed by a NUL that is not counted. */
typedef struct {
    const char *name;
    const char *bytes;
    size_t size;
} EmbeddedFile;

/* NULL if there is no such file. */
const EmbeddedFile *embedded_find(const EmbeddedFile *table, const char *name);
