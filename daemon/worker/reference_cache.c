/* An entry is its bytes, then their checksum. */
#include "daemon/worker/reference_cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/version.h"

#define WORTH_KEEPING_MS 250.0
#define LARGEST_ENTRY (32 << 20)

ReferenceCache reference_cache_open(const char *state_dir, uint64_t budget)
{
    struct stat program = {0};
    stat("/proc/self/exe", &program);
    CLEANUP(free)
    char *build = must_format("%s %lld %lld", NNBENCHD_VERSION, (long long)program.st_size,
                              (long long)program.st_mtime);
    return (ReferenceCache){must_format("%s/references", state_dir), budget,
                            digest_of(build, strlen(build))};
}

void reference_cache_done(ReferenceCache *cache)
{
    free(cache->folder);
    *cache = (ReferenceCache){0};
}

static char *entry_path(const ReferenceCache *cache, const Digest *key)
{
    return must_format("%s/%s-%.16s", cache->folder, key->hex, cache->build.hex);
}

void *reference_cache_load(const ReferenceCache *cache, const Digest *key, size_t *ret_size)
{
    CLEANUP(free) char *path = entry_path(cache, key);
    CLEANUP(free) char *bytes = NULL;
    size_t size;
    Error error;
    if (!file_read(path, LARGEST_ENTRY + sizeof(Digest), &bytes, &size, &error) ||
        size < sizeof(Digest))
        return NULL;
    size -= sizeof(Digest);
    Digest checksum = digest_of(bytes, size);
    if (memcmp(checksum.hex, bytes + size, sizeof checksum.hex) != 0)
        return NULL;
    utimensat(AT_FDCWD, path, NULL, 0); /* trimming goes by age */
    *ret_size = size;
    return TAKE(bytes);
}

void reference_cache_store(const ReferenceCache *cache, const Digest *key, const void *bytes,
                           size_t size, double cost_ms)
{
    if (cost_ms < WORTH_KEEPING_MS || size > MIN(LARGEST_ENTRY, cache->budget / 4))
        return;
    Error error;
    CLEANUP(free) char *entry = checked_alloc(size + sizeof(Digest), &error);
    if (!entry)
        return;
    Digest checksum = digest_of(bytes, size);
    memcpy(entry, bytes, size);
    memcpy(entry + size, &checksum, sizeof checksum);

    CLEANUP(free) char *path = entry_path(cache, key);
    if (!folder_create(cache->folder, &error) ||
        !file_replace(path, entry, size + sizeof checksum, &error))
        log_warning("a reference result was not cached: %s", error.detail);
    folder_trim(cache->folder, cache->budget);
}
