#include "kernels/runtime/binary_cache.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define MAX_BINARY_BYTES (64u << 20)
#define CHECKSUM_BYTES (2 * (size_t)SHA256_DIGEST_SIZE)

static char *entry_path(const Device *device, const Digest *key)
{
    return must_format("%s/%s-%.32s.bin", device->program_cache,
                       json_get_string(device->description, "fingerprint"), key->hex);
}

static cl_program program_from(const Device *device, const char *path, const char *options)
{
    CLEANUP(free) char *entry = NULL;
    size_t size;
    Error ignored;
    if (!file_read(path, MAX_BINARY_BYTES, &entry, &size, &ignored) || size <= CHECKSUM_BYTES)
        return NULL;
    const unsigned char *binary = (unsigned char *)entry + CHECKSUM_BYTES;
    size -= CHECKSUM_BYTES;
    if (memcmp(digest_of(binary, size).hex, entry, CHECKSUM_BYTES) != 0)
        return NULL;

    cl_int status;
    cl_program program = device->cl.CreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                            &binary, NULL, &status);
    if (status != CL_SUCCESS)
        return NULL;
    if (device->cl.BuildProgram(program, 1, &device->id, options, NULL, NULL) == CL_SUCCESS)
        return program;
    device->cl.ReleaseProgram(program);
    return NULL;
}

static char *guard_path(const Device *device)
{
    return must_format("%s/%s.loading", device->program_cache,
                       json_get_string(device->description, "fingerprint"));
}

void binary_cache_guard(const Device *device, bool loading)
{
    if (!device->program_cache)
        return;
    CLEANUP(free) char *guard = guard_path(device);
    Error ignored;
    if (loading)
        file_replace(guard, "", 0, &ignored);
    else
        unlink(guard);
}

void binary_cache_recover(const Device *device)
{
    if (!device->program_cache)
        return;
    CLEANUP(free) char *guard = guard_path(device);
    if (access(guard, F_OK) != 0)
        return;
    CLEANUP(free)
    char *pattern = must_format("%s/%s-*.bin", device->program_cache,
                                json_get_string(device->description, "fingerprint"));
    glob_t entries;
    if (glob(pattern, 0, NULL, &entries) == 0)
        for (size_t i = 0; i < entries.gl_pathc; i++)
            unlink(entries.gl_pathv[i]);
    globfree(&entries);
    unlink(guard);
}

cl_program binary_cache_load(const Device *device, const Digest *key, const char *options)
{
    if (!device->program_cache)
        return NULL;
    CLEANUP(free) char *path = entry_path(device, key);
    cl_program program = program_from(device, path, options);
    if (program)
        /* Mark it as used: the oldest files are trimmed first. */
        utimensat(AT_FDCWD, path, NULL, 0);
    return program;
}

void binary_cache_save(const Device *device, const Digest *key, cl_program program)
{
    size_t size = 0;
    device->cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    if (!device->program_cache || size == 0 || size > MAX_BINARY_BYTES - CHECKSUM_BYTES)
        return;
    CLEANUP(free) unsigned char *entry = must_calloc(CHECKSUM_BYTES + size, 1);
    unsigned char *binary = entry + CHECKSUM_BYTES;
    if (device->cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) !=
        CL_SUCCESS)
        return;
    memcpy(entry, digest_of(binary, size).hex, CHECKSUM_BYTES);
    CLEANUP(free) char *path = entry_path(device, key);
    Error ignored;
    if (folder_create(device->program_cache, &ignored))
        file_replace(path, entry, CHECKSUM_BYTES + size, &ignored);
}
