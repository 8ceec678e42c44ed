#include "store/room.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/statvfs.h>

#include "store/sql.h"

/* An eighth of the disk, within these. */
#define MIN_RESERVE_BYTES (256 << 10)
#define MAX_RESERVE_BYTES (4 << 20)
#define RESERVE_STEP_BYTES (32 << 10)

/* Less than a write may need, and less than a request's body may. */
#define LITTLE_ROOM_BYTES (1 << 20)
#define SCARCE_ROOM_BYTES (256 << 20)

static uint64_t free_bytes(const Store *store)
{
    struct statvfs disk;
    if (statvfs(store->folder, &disk) < 0 || disk.f_blocks == 0)
        return UINT64_MAX;
    return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

bool store_check_room(const Store *store, const char *what, uint64_t bytes, Error *error)
{
    uint64_t room = free_bytes(store);
    return bytes <= room ||
           fail(error, ERROR_NO_SPACE,
                "the disk is too full: %s has %" PRIu64 " bytes, and %" PRIu64 " are free", what,
                bytes, room);
}

static char *reserve_path(const Store *store)
{
    return must_format("%s/reserve", store->folder);
}

/* In steps, so that it keeps as much as there is. Gives an errno. */
static int fill_reserve(const Store *store)
{
    CLEANUP(free) char *path = reserve_path(store);
    CLEANUP(close) int reserve = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    struct statvfs disk;
    if (reserve < 0 || fstatvfs(reserve, &disk) < 0)
        return errno;
    uint64_t share = (uint64_t)disk.f_blocks * disk.f_frsize / 8;
    off_t size = (off_t)CLAMP(share, MIN_RESERVE_BYTES, MAX_RESERVE_BYTES);
    int problem = 0;
    for (off_t filled = 0; filled < size && !problem; filled += RESERVE_STEP_BYTES)
        problem = posix_fallocate(reserve, filled, RESERVE_STEP_BYTES);
    return problem;
}

static bool means_full(int problem)
{
    return problem == ENOSPC || problem == EDQUOT;
}

static void release_reserve(Store *store)
{
    CLEANUP(free) char *path = reserve_path(store);
    unlink(path);
    store->lacks_reserve = true;
    store_checkpoint(store, false);
}

bool store_take_reserve(Store *store)
{
    /* The log may have the room, and a log that an earlier release left may need some first. */
    if (means_full(fill_reserve(store)))
        release_reserve(store);
    store->lacks_reserve = means_full(fill_reserve(store));
    return !store->lacks_reserve;
}

bool store_prepare_room(Store *store, Error *error)
{
    /* Or a write would be refused while the log holds the room that it needs. */
    if (free_bytes(store) < LITTLE_ROOM_BYTES)
        store_checkpoint(store, false);
    return !store->lacks_reserve || store->is_freeing || store_take_reserve(store) ||
           fail_disk_full(error);
}

bool store_claim_growth(Store *store, Error *error)
{
    sqlite3_int64 bytes = store_database_bytes(store);
    /* SQLite heeds the hint only for a file that has a chunk size. */
    int chunk_bytes = 512;
    sqlite3_file_control(store->database, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk_bytes);
    int status = sqlite3_file_control(store->database, "main", SQLITE_FCNTL_SIZE_HINT, &bytes);
    return status == SQLITE_OK || fail_disk_full(error);
}

static bool give_pages_back(Store *store, int limit, Error *error)
{
    CLEANUP(free) char *vacuum = must_format("PRAGMA incremental_vacuum(%d)", limit);
    int64_t before, after;
    if (!sql_integer(store, "PRAGMA freelist_count", NULL, &before, error) ||
        !sql_script(store, vacuum, error) ||
        !sql_integer(store, "PRAGMA freelist_count", NULL, &after, error))
        return false;
    store->has_free_pages = after > 0 && after < before;
    return true;
}

bool store_free_room(Store *store, Deletion *deletion, void *context, bool *ret_more, Error *error)
{
    bool freed = false;
    store->is_freeing = true;
    for (int limit = MAX_DELETION_BATCH; limit > 0; limit /= 4) {
        if (store->lacks_reserve)
            release_reserve(store);
        freed = store_end(store,
                          store_begin(store, error) &&
                              deletion(store, context, limit, ret_more, error) &&
                              give_pages_back(store, limit, error),
                          error);
        if (freed || error->kind != ERROR_NO_SPACE)
            break;
        store->lacks_reserve = true;
    }
    store->is_freeing = false;
    if (store->lacks_reserve)
        store_take_reserve(store);
    *ret_more = freed && (*ret_more || store->has_free_pages);
    /* The disk gets the pages only once the log is emptied. */
    if (freed && !*ret_more && free_bytes(store) < SCARCE_ROOM_BYTES)
        store_checkpoint(store, false);
    return freed;
}
