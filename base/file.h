/* Whole files and folders. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The bytes are followed by a NUL that is not counted. `ret_size` may be NULL. */
bool file_read(const char *path, uint64_t max_bytes, char **ret_bytes, size_t *ret_size,
               Error *error);

/* Writes beside `path` and renames, so a reader sees the old file or the whole new one. */
bool file_replace(const char *path, const void *bytes, size_t size, Error *error);

bool write_all(int descriptor, const void *bytes, size_t size, Error *error);

/* Text that differs once a file has been written to or replaced; empty if there is no such file. */
typedef struct {
    char text[96];
} FileStamp;

FileStamp file_stamp(const char *path);

/* Like mkdir -p. */
bool folder_create(const char *path, Error *error);

/* Like rm -r; a missing path is no error. */
bool folder_remove(const char *path, Error *error);

/* The same, but the folder itself stays. */
bool folder_empty(const char *path, Error *error);

/* Deletes a cache folder's least recently modified files until the rest fit in `max_bytes`. */
void folder_trim(const char *path, uint64_t max_bytes);
