/* What the store's own connection writes between two steps reaches the copy too, so the copy never
 * has to start again. */
#include "store/files/backup.h"

#include <errno.h>
#include <fcntl.h>

#include "store/sql.h"

#define PAGES_PER_STEP 256

struct Backup {
    char *path;
    sqlite3 *copy;
    sqlite3_backup *progress;
};

bool backup_start(Store *store, Backup **ret, Error *error)
{
    CLEANUP(backup_free) Backup *backup = must_calloc(1, sizeof *backup);
    backup->path = store_temporary_path(store);
    int status = sqlite3_open(backup->path, &backup->copy);
    if (status == SQLITE_OK)
        status = sqlite3_exec(backup->copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF",
                              NULL, NULL, NULL);
    if (status == SQLITE_OK)
        backup->progress = sqlite3_backup_init(backup->copy, "main", store->database, "main");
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
}

bool backup_step(Backup *backup, int *ret_descriptor, Error *error)
{
    *ret_descriptor = -1;
    int status = sqlite3_backup_step(backup->progress, PAGES_PER_STEP);
    if (status != SQLITE_DONE)
        return status == SQLITE_OK || sql_fail(backup->copy, status, errno, error);
    close_copy(backup);
    *ret_descriptor = open(backup->path, O_RDONLY | O_CLOEXEC);
    return *ret_descriptor >= 0 || fail_errno(error, "cannot read the backup");
}

void backup_free(Backup *backup)
{
    if (!backup)
        return;
    close_copy(backup);
    unlink(backup->path);
    free(backup->path);
    free(backup);
}
