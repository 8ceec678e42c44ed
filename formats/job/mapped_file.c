#include "formats/job/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

bool mapped_file_open(const json_t *files, const char *name, MappedFile *ret, Error *error)
{
    const json_t *pinned = json_object_get(files, name);
    if (!pinned)
        return fail(error, ERROR_INVALID, "no such file has been uploaded");
    CLEANUP(close) int descriptor = open(json_get_string(pinned, "path"), O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return fail_errno(error, "cannot open it");
    if (status.st_size == 0)
        return fail(error, ERROR_INVALID, "the file is empty");
    if ((uint64_t)status.st_size > SIZE_MAX / 2)
        return fail(error, ERROR_TOO_LARGE, "its %lld bytes are more than this machine can address",
                    (long long)status.st_size);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return fail_errno(error, "cannot map it");
    *ret = (MappedFile){bytes, (size_t)status.st_size};
    return true;
}

void mapped_file_done(MappedFile *upload)
{
    if (upload->bytes)
        munmap((void *)upload->bytes, upload->size);
}

void mapped_file_release_pages(const MappedFile *upload)
{
    if (upload->bytes)
        madvise((void *)upload->bytes, upload->size, MADV_DONTNEED);
}

bool fail_in_file(const char *name, const char *pointer, Error *error)
{
    return fail_at(error, error->kind, pointer, "\"%.200s\": %s", name, error->detail);
}
