#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "store/files/files.h"
#include "store/files/kept_tensors.h"
#include "store/room.h"
#include "store/schema.h"
#include "store/search/index.h"
#include "store/sql.h"

#define BUSY_TIMEOUT_MS 1000
#define LOCK_PATIENCE_MS 2000
#define LOCK_RETRY_MS 10
#define PROGRESS_INSTRUCTIONS 10000

/* Reading every page of a bigger database would hold up a board's start for minutes. Damage in one
 * shows when it is met, as an error. */
#define MAX_CHECKED_BYTES (INT64_C(64) << 20)

/* FULL, since NORMAL may lose the last commits when power fails. Debian's default of overwriting
 * what is deleted would take as much room in the log as the deletion is to free. */
static const char SETUP[] = "PRAGMA journal_mode = WAL;"
                            "PRAGMA synchronous = FULL;"
                            "PRAGMA secure_delete = OFF;"
                            "PRAGMA foreign_keys = ON;"
                            "PRAGMA temp_store = MEMORY;"
                            "PRAGMA journal_size_limit = 8388608;";

/* 16 MB, so that a large transaction need not write its index pages to the log again and again. */
static const char WRITER_SETUP[] = "PRAGMA cache_size = -16000";

Uuid uuid_random(void)
{
    unsigned char bytes[16];
    sqlite3_randomness(sizeof bytes, bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40; /* version 4 */
    bytes[8] = (bytes[8] & 0x3f) | 0x80; /* RFC 4122's variant */
    Uuid uuid = {0};
    char *out = uuid.text;
    for (int i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        out += snprintf(out, 3, "%02x", bytes[i]);
    }
    return uuid;
}

static void next_seq(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    Store *store = sqlite3_user_data(context);
    sqlite3_result_int64(context, ++store->seq);
}

/* The folder itself carries the lock, so there is no file to go stale or to need room. A child that
 * was being started when its supervisor was killed holds the lock until its exec, so this waits a
 * little. */
static bool lock_folder(Store *store, Error *error)
{
    store->lock = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int waited_ms = 0; store->lock >= 0; waited_ms += LOCK_RETRY_MS) {
        if (flock(store->lock, LOCK_EX | LOCK_NB) == 0)
            return true;
        if (errno != EWOULDBLOCK || waited_ms >= LOCK_PATIENCE_MS)
            break;
        sleep_ms(LOCK_RETRY_MS);
    }
    if (errno == EWOULDBLOCK)
        return fail(error, ERROR_CONFLICT,
                    "the state folder %s is locked: it is already in use by another nnbenchd",
                    store->folder);
    return fail_errno(error, "cannot lock the state folder %s", store->folder);
}

static bool check_pages(Store *store, Error *error)
{
    if (store_database_bytes(store) > MAX_CHECKED_BYTES)
        return true;
    CLEANUP(rows_done) Rows rows = sql_query(store, "PRAGMA quick_check(1)", NULL);
    if (rows_next(&rows) && strcmp(row_text(&rows, 0), "ok") != 0)
        return fail(error, ERROR_IO, "the database is corrupt (%s)", row_text(&rows, 0));
    return rows_check(&rows, error);
}

static bool load_identity(Store *store, Error *error)
{
    CLEANUP(json_decref) json_t *found = NULL;
    if (!sql_integer(store,
                     "SELECT max(coalesce((SELECT max(seq) FROM jobs), 0),"
                     " (SELECT max(value) FROM settings WHERE name IN ('seq', 'indexed_seq')))",
                     NULL, &store->seq, error) ||
        !sql_objects(store, "SELECT value FROM settings WHERE name = 'uuid'", NULL, &found, error))
        return false;
    store->committed_seq = store->seq;
    if (json_array_size(found)) {
        snprintf(store->uuid.text, sizeof store->uuid.text, "%s",
                 json_get_string(json_array_get(found, 0), "value"));
        return true;
    }
    store->uuid = uuid_random();
    return sql_run(store, "INSERT INTO settings VALUES ('uuid', ?)",
                   VALUES(SQL_TEXT(store->uuid.text)), error);
}

static bool open_connection(Store *store, const char *path, int flags, Error *error)
{
    flags |= SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int status = sqlite3_open_v2(path, &store->database, flags, store->vfs);
    if (status != SQLITE_OK)
        return sql_fail(store->database, status, errno, error);
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS);
    sqlite3_create_function(store->database, "next_seq", 0, SQLITE_UTF8, store, next_seq, NULL,
                            NULL);
    return true;
}

static bool open_database(Store *store, const char *path, Error *error)
{
    if (!open_connection(store, path, SQLITE_OPEN_CREATE, error))
        return false;

    /* Until the file has passed, even closing it must not write to it. */
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (!schema_check(store, MIGRATIONS, error) || !check_pages(store, error))
        return false;
    sqlite3_db_config(store->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    /* It can be chosen only before the first table, and lets retention give room back. */
    if (store_database_bytes(store) == 0 &&
        !sql_script(store, "PRAGMA auto_vacuum = INCREMENTAL", error))
        return false;
    return sql_script(store, SETUP, error) && schema_upgrade_or_put_off(store, error) &&
           load_identity(store, error) && store_open_index(store, error);
}

static void close_connection(Store *store)
{
    while (store->statement_count)
        sqlite3_finalize(store->statements[--store->statement_count]);
    sqlite3_close(TAKE(store->database));
}

/* The log's index is a file, which needs room. This way it is in memory, and other programs cannot
 * open the database until the next start. */
static bool open_without_room(Store *store, const char *path, Error *error)
{
    close_connection(store);
    store->vfs = "unix-excl";
    return open_database(store, path, error);
}

static off_t file_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

/* SQLite deletes a log whose database is gone, though it holds that database's last commits. */
static bool spare_stray_log(const char *path, Error *error)
{
    CLEANUP(free) char *log = must_format("%s-wal", path);
    if (file_bytes(path) || !file_bytes(log))
        return true;
    CLEANUP(free) char *aside = must_format("%s.%.8s", log, uuid_random().text);
    if (rename(log, aside) < 0)
        return fail_errno(error, "cannot move %s aside", log);
    log_warning("%s is missing or empty. Its log, which has its last changes, is now %s", path,
                aside);
    return true;
}

static bool empty_temporary_folder(Store *store, Error *error)
{
    CLEANUP(free) char *path = must_format("%s/tmp", store->folder);
    return folder_create(path, error) && folder_empty(path, error);
}

bool store_open(const char *folder, Store **ret, Error *error)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* or each allocation takes a lock */
    CLEANUP(store_free) Store *store = must_calloc(1, sizeof *store);
    *store = (Store){.folder = must_strdup(folder), .lock = -1, .released_files = json_object()};
    CLEANUP(free) char *path = must_format("%s/nnbenchd.db", folder);
    if (!folder_create(folder, error) || !lock_folder(store, error) ||
        !empty_temporary_folder(store, error) || !spare_stray_log(path, error))
        return false;
    if (!open_database(store, path, error) &&
        (error->kind != ERROR_NO_SPACE || !open_without_room(store, path, error)))
        return fail_within(error, "cannot use %s", path);
    if (!store_open_files(store, error) || !store_open_kept_tensors(store, error))
        return false;
    store_take_reserve(store);
    *ret = TAKE(store);
    return true;
}

void store_free(Store *store)
{
    if (!store)
        return;
    close_connection(store);
    close_at_exit(&store->lock);
    json_decref(store->released_files);
    free(store->statements);
    free(store->folder);
    free(store);
}

static bool open_twin(const Store *store, Store **ret, Error *error)
{
    CLEANUP(store_free) Store *twin = must_calloc(1, sizeof *twin);
    *twin = (Store){.folder = must_strdup(store->folder),
                    .lock = -1,
                    .vfs = store->vfs,
                    .seq = store->seq,
                    .committed_seq = store->seq,
                    .index_is_open = true,
                    .uuid = store->uuid};
    if (!open_connection(twin, sqlite3_db_filename(store->database, "main"), 0, error) ||
        !sql_script(twin, SETUP, error))
        return false;
    *ret = TAKE(twin);
    return true;
}

/* Until its transaction ends, the connection sees the database as it is now. */
static bool freeze(Store *store, Error *error)
{
    return sql_script(store, "BEGIN; SELECT 1 FROM settings LIMIT 1", error);
}

bool store_open_snapshot(const Store *store, Store **ret, Error *error)
{
    CLEANUP(store_free) Store *snapshot = NULL;
    if (!open_twin(store, &snapshot, error) || !freeze(snapshot, error))
        return false;
    *ret = TAKE(snapshot);
    return true;
}

static bool prepare_write(Store *store, Error *error)
{
    if (!store_prepare_room(store, error))
        return false;
    if (!store->awaits_upgrade || store->is_freeing)
        return true;
    return schema_upgrade_or_put_off(store, error) &&
           (!store->awaits_upgrade || fail_disk_full(error));
}

bool store_open_writer(Store *store, Store **ret, Error *error)
{
    CLEANUP(store_free) Store *writer = NULL;
    if (!prepare_write(store, error) || !open_twin(store, &writer, error) ||
        !sql_script(writer, WRITER_SETUP, error))
        return false;
    /* This keeps what `store` reads in step with its `seq`. */
    if (!freeze(store, error)) {
        store_catch_up(store, writer);
        return false;
    }
    *ret = TAKE(writer);
    return true;
}

void store_catch_up(Store *store, const Store *writer)
{
    sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    store->seq = store->committed_seq = writer->committed_seq;
}

void store_checkpoint(Store *store, bool waits)
{
    sqlite3_busy_timeout(store->database, waits ? BUSY_TIMEOUT_MS : 0);
    sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(store->database, BUSY_TIMEOUT_MS);
}

void store_watch_progress(Store *store, int (*callback)(void *context), void *context)
{
    sqlite3_progress_handler(store->database, callback ? PROGRESS_INSTRUCTIONS : 0, callback,
                             context);
}

int64_t store_seq(const Store *store)
{
    return store->committed_seq;
}

const char *store_uuid(const Store *store)
{
    return store->uuid.text;
}

int64_t store_database_bytes(Store *store)
{
    int64_t bytes;
    Error ignored;
    sql_integer(store, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
                NULL, &bytes, &ignored);
    return bytes;
}

char *store_temporary_path(Store *store)
{
    return must_format("%s/tmp/%" PRIu64, store->folder, ++store->temporary_count);
}

bool store_begin(Store *store, Error *error)
{
    bool has_begun =
        store->transaction_depth > 0 ||
        (prepare_write(store, error) && sql_run(store, "BEGIN IMMEDIATE", NULL, error));
    store->transaction_depth++;
    return has_begun;
}

bool store_end(Store *store, bool succeeded, Error *error)
{
    if (--store->transaction_depth > 0)
        return succeeded;
    /* The index may lag by any amount, and so gets none of the reserve. */
    if (succeeded && (store->lacks_reserve || store_update_index(store, error)) &&
        store_claim_growth(store, error) && sql_run(store, "COMMIT", NULL, error)) {
        store->committed_seq = store->seq;
        return true;
    }
    if (!sqlite3_get_autocommit(store->database))
        sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
    store->seq = store->committed_seq;
    /* The log keeps the room that the failed write took, unless it is emptied. */
    if (error->kind == ERROR_NO_SPACE)
        store_checkpoint(store, false);
    return false;
}
