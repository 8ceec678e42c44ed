#include "store/files/upload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file.h"

/* Writing behind in steps keeps the final fsync short; it holds up every other client. */
#define FLUSH_STEP_BYTES (4u << 20)

static bool check_room(int descriptor, uint64_t bytes, Error *error)
{
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) < 0 || disk.f_blocks == 0)
        return true;
    uint64_t free_bytes = (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
    return bytes <= free_bytes ||
           fail(error, ERROR_NO_SPACE,
                "the disk is too full: the upload has %" PRIu64 " bytes, and %" PRIu64 " are free",
                bytes, free_bytes);
}

bool upload_open(Store *store, uint64_t expected_bytes, Upload **ret, Error *error)
{
    CLEANUP(upload_free) Upload *upload = must_calloc(1, sizeof *upload);
    upload->path = store_temporary_path(store);
    upload->descriptor = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (upload->descriptor < 0)
        return fail_errno(error, "cannot store the upload");
    if (!check_room(upload->descriptor, expected_bytes, error))
        return false;
    sha256_init(&upload->hash);
    *ret = TAKE(upload);
    return true;
}

bool upload_write(Upload *upload, const void *bytes, size_t size, Error *error)
{
    if (!write_all(upload->descriptor, bytes, size, error))
        return fail_within(error, "cannot store the upload");
    sha256_update(&upload->hash, size, bytes);
    upload->size += size;
    if (upload->size - upload->flushed >= FLUSH_STEP_BYTES) {
        sync_file_range(upload->descriptor, 0, 0,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
        upload->flushed = upload->size;
    }
    return true;
}

void upload_free(Upload *upload)
{
    if (!upload)
        return;
    close_at_exit(&upload->descriptor);
    unlink(upload->path);
    free(upload->path);
    free(upload);
}
