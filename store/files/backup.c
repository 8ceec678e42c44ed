/* The copy is of a snapshot, so no write makes it start again. */
#include "store/files/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/log.h"
#include "store/room.h"
#include "store/sql.h"

#define PAGES_PER_STEP 256

struct Backup {
    char *path;
    int file;
    Store *snapshot;
    sqlite3 *copy;
    sqlite3_backup *progress;
};

bool backup_start(Store *store, Backup **ret, Error *error)
{
    CLEANUP(backup_free) Backup *backup = must_calloc(1, sizeof *backup);
    backup->path = store_temporary_path(store);
    backup->file = open(backup->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (backup->file < 0)
        return fail_errno(error, "cannot create the backup");
    if (!store_check_room(store, "the database", (uint64_t)store_database_bytes(store), error) ||
        !store_open_snapshot(store, &backup->snapshot, error))
        return false;
    int status = sqlite3_open(backup->path, &backup->copy);
    if (status == SQLITE_OK)
        status = sqlite3_exec(backup->copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                              NULL, NULL, NULL);
    if (status == SQLITE_OK)
        backup->progress =
            sqlite3_backup_init(backup->copy, "main", backup->snapshot->database, "main");
    if (!backup->progress)
        return sql_fail(backup->copy, sqlite3_errcode(backup->copy), errno, error);
    *ret = TAKE(backup);
    return true;
}

static void close_copy(Backup *backup)
{
    if (backup->progress)
        sqlite3_backup_finish(TAKE(backup->progress));
    sqlite3_close(TAKE(backup->copy));
    store_free(TAKE(backup->snapshot));
}

bool backup_step(Backup *backup, int *ret_descriptor, Error *error)
{
    *ret_descriptor = -1;
    int status = sqlite3_backup_step(backup->progress, PAGES_PER_STEP);
    if (status != SQLITE_DONE)
        return status == SQLITE_OK || sql_fail(backup->copy, status, errno, error);
    close_copy(backup);
    unlink(backup->path);
    *ret_descriptor = fcntl(backup->file, F_DUPFD_CLOEXEC, 0);
    return *ret_descriptor >= 0 || fail_errno(error, "cannot read the backup");
}

static void *empty_and_close(void *file)
{
    CLEANUP(free) int *descriptor = file;
    if (ftruncate(*descriptor, 0) < 0)
        log_warning("cannot empty a backup: %m");
    close(*descriptor);
    return NULL;
}

/* Giving back the blocks of a large file takes too long for the event loop. */
static void discard(int file)
{
    int *descriptor = must_calloc(1, sizeof *descriptor);
    *descriptor = file;
    pthread_t thread;
    if (pthread_create(&thread, NULL, empty_and_close, descriptor) == 0)
        pthread_detach(thread);
    else
        empty_and_close(descriptor);
}

void backup_free(Backup *backup)
{
    if (!backup)
        return;
    close_copy(backup);
    unlink(backup->path);
    if (backup->file >= 0)
        discard(backup->file);
    free(backup->path);
    free(backup);
}
