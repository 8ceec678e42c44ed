#include "store/files/upload.h"

#include <fcntl.h>

#include "base/file.h"
#include "store/room.h"

/* Writing behind in steps keeps the final fsync short; it holds up every other client. */
#define FLUSH_STEP_BYTES (4u << 20)

bool upload_open(Store *store, uint64_t expected_bytes, Upload **ret, Error *error)
{
    CLEANUP(upload_free) Upload *upload = must_calloc(1, sizeof *upload);
    upload->path = store_temporary_path(store);
    upload->descriptor = open(upload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (upload->descriptor < 0)
        return fail_errno(error, "cannot store the upload");
    if (!store_check_room(store, "the upload", expected_bytes, error))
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
