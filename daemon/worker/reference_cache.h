/* What the reference took long to work out, kept on disk. A damaged or missing entry only costs
 * that time again, so nothing here fails. */
#pragma once

#include <stdint.h>

#include "base/sha256.h"

typedef struct {
    char *folder;
    uint64_t budget;
    Digest build; /* another build's reference may differ, so it shares no entries */
} ReferenceCache;

ReferenceCache reference_cache_open(const char *state_dir, uint64_t budget);
void reference_cache_done(ReferenceCache *cache);

/* The entry's bytes for the caller to free, or NULL. */
void *reference_cache_load(const ReferenceCache *cache, const Digest *key, size_t *ret_size);

/* Keeps the bytes if they took long enough to be worth a write to the board's flash. */
void reference_cache_store(const ReferenceCache *cache, const Digest *key, const void *bytes,
                           size_t size, double cost_ms);
