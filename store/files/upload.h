/* Bytes on their way to disk: a temporary file, hashed as it grows. */
#pragma once

#include "base/sha256.h"
#include "store/store.h"

typedef struct {
    char *path; /* deleted with the upload, unless store_put_file has moved it */
    int descriptor;
    uint64_t size, flushed;
    struct sha256_ctx hash;
} Upload;

/* Fails at once if the disk lacks room for `expected_bytes`, which may be 0. */
bool upload_open(Store *store, uint64_t expected_bytes, Upload **ret, Error *error);
bool upload_write(Upload *upload, const void *bytes, size_t size, Error *error);
void upload_free(Upload *upload);
DEFINE_CLEANUP(Upload, upload_free)
