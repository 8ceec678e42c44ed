#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

bool file_read(const char *path, uint64_t max_bytes, char **ret_bytes, size_t *ret_size,
               Error *error)
{
    CLEANUP(close) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) < 0)
        return fail_errno(error, "cannot open %s", path);

    /* Files under /proc and /sys do not know their size, so it is only a first guess. */
    uint64_t capacity = MIN((uint64_t)status.st_size, max_bytes) + 4096;
    CLEANUP(free) char *bytes = checked_alloc(capacity, error);
    if (!bytes)
        return false;
    size_t size = 0;
    for (;;) {
        ssize_t count = read(descriptor, bytes + size, capacity - size - 1);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        if (count == 0)
            break;
        size += count;
        if (size > max_bytes)
            return fail(error, ERROR_TOO_LARGE, "%s is larger than %" PRIu64 " bytes", path,
                        max_bytes);
        if (size + 1 == capacity) {
            capacity *= 2;
            bytes = must_realloc(bytes, capacity, 1);
        }
    }
    bytes[size] = '\0';
    *ret_bytes = TAKE(bytes);
    if (ret_size)
        *ret_size = size;
    return true;
}

bool write_all(int descriptor, const void *bytes, size_t size, Error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return fail_errno(error, "cannot write");
        done += MAX(count, 0);
    }
    return true;
}

bool file_replace(const char *path, const void *bytes, size_t size, Error *error)
{
    CLEANUP(free) char *temporary = must_format("%s.%ld.partial", path, (long)getpid());
    CLEANUP(close) int descriptor = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return fail_errno(error, "cannot create %s", temporary);
    bool replaced = (write_all(descriptor, bytes, size, error) || fail_within(error, "%s", path)) &&
                    (rename(temporary, path) == 0 || fail_errno(error, "cannot replace %s", path));
    if (!replaced)
        unlink(temporary);
    return replaced;
}

FileStamp file_stamp(const char *path)
{
    FileStamp stamp = {""};
    struct stat status;
    if (stat(path, &status) == 0)
        snprintf(stamp.text, sizeof stamp.text, "%llu %lld %lld.%09ld",
                 (unsigned long long)status.st_ino, (long long)status.st_size,
                 (long long)status.st_ctim.tv_sec, (long)status.st_ctim.tv_nsec);
    return stamp;
}

bool folder_create(const char *path, Error *error)
{
    CLEANUP(free) char *partial = must_format("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, 0755) < 0 && errno != EEXIST)
            return fail_errno(error, "cannot create the folder %s", partial);
        *slash = '/';
    }
    /* With its final slash, the path exists only if it is a folder. */
    return access(partial, F_OK) == 0 || fail_errno(error, "cannot use %s as a folder", path);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

bool folder_remove(const char *path, Error *error)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot remove %s", path);
    return true;
}

static int remove_inner_entry(const char *path, const struct stat *status, int type,
                              struct FTW *place)
{
    return place->level > 0 ? remove_entry(path, status, type, place) : 0;
}

bool folder_empty(const char *path, Error *error)
{
    if (nftw(path, remove_inner_entry, 16, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot empty %s", path);
    return true;
}

typedef struct {
    char *name;
    uint64_t bytes;
    double modified_ms;
} CachedFile;

static int newest_first(const void *left, const void *right)
{
    const CachedFile *a = left, *b = right;
    return (a->modified_ms < b->modified_ms) - (a->modified_ms > b->modified_ms);
}

void folder_trim(const char *path, uint64_t max_bytes)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    CLEANUP(free) CachedFile *files = NULL;
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode))
            continue;
        *APPEND(files, count) = (CachedFile){must_strdup(entry->d_name), status.st_size,
                                             (double)status.st_mtim.tv_sec * 1e3 +
                                                 (double)status.st_mtim.tv_nsec / 1e6};
    }
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += files[i].bytes;
        if (total > max_bytes)
            unlinkat(dirfd(folder), files[i].name, 0);
        free(files[i].name);
    }
    closedir(folder);
}
