/* An upload, mapped into memory. `files` is {name: {"path"}}. */
#pragma once

#include "base/json.h"

typedef struct {
    const void *bytes;
    size_t size;
} MappedFile;

bool mapped_file_open(const json_t *files, const char *name, MappedFile *ret, Error *error);
void mapped_file_done(MappedFile *upload);
#define CLEANUP_MAPPED __attribute__((cleanup(mapped_file_done)))

/* Stops the pages that were read from counting as this process's memory. The bytes stay valid. */
void mapped_file_release_pages(const MappedFile *upload);

/* Puts the file's name before a reader's error, and points at the field that names it. */
bool fail_in_file(const char *name, const char *pointer, Error *error);
