#include "store/files/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "store/files/survey.h"
#include "store/room.h"
#include "store/sql.h"

#define SELECT_FILES "SELECT name, sha256, size, created_at FROM files"

/* A worker may read them all. A model whose weights are elsewhere is small. */
#define MAX_LATER_MODELS 32
#define MAX_LATER_MODEL_BYTES (16 << 20)

char *store_file_path(const Store *store, const char *sha256)
{
    return must_format("%s/files/%s", store->folder, sha256);
}

static void release(Store *store, const char *sha256)
{
    json_object_set_new(store->released_files, sha256, json_true());
}

typedef struct {
    int64_t names, pinned;
    int64_t shared; /* the content was here before this database knew of it */
} References;

static bool count_references(Store *store, const char *sha256, References *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store,
                          "SELECT (SELECT count(*) FROM files WHERE sha256 = ?1),"
                          " EXISTS (SELECT 1 FROM pins WHERE sha256 = ?1),"
                          " EXISTS (SELECT 1 FROM settings WHERE name = 'shared ' || ?1)",
                          VALUES(SQL_TEXT(sha256)));
    *ret = (References){0};
    if (rows_next(&rows))
        *ret = (References){row_integer(&rows, 0), row_integer(&rows, 1), row_integer(&rows, 2)};
    return rows_check(&rows, error);
}

static bool claim_content(Store *store, const char *name, bool *ret_is_known, Error *error)
{
    References references;
    if (!count_references(store, name, &references, error))
        return false;
    if (references.pinned)
        release(store, name);
    *ret_is_known = references.names || references.pinned;
    return true;
}

bool store_open_files(Store *store, Error *error)
{
    return store_survey_folder(store, "files", claim_content, error);
}

/* The content is safely on disk before a row names it. */
static bool move_into_place(Store *store, Upload *upload, const char *sha256, Error *error)
{
    CLEANUP(free) char *folder_path = store_file_path(store, "");
    CLEANUP(close) int folder = open(folder_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fsync(upload->descriptor) < 0 ||
        renameat(AT_FDCWD, upload->path, folder, sha256) < 0 || fsync(folder) < 0)
        return fail_errno(error, "cannot store the upload");
    return true;
}

/* Content that is here already, though nothing of ours ever referred to it, is another database's.
 * That must be remembered, or deleting the new name would take it away. */
static bool find_sharing(Store *store, const char *sha256, bool *ret, Error *error)
{
    CLEANUP(free) char *path = store_file_path(store, sha256);
    References references;
    if (!count_references(store, sha256, &references, error))
        return false;
    bool is_ours =
        references.names || references.pinned || json_object_get(store->released_files, sha256);
    *ret = access(path, F_OK) == 0 && (references.shared || !is_ours);
    return true;
}

bool store_put_file(Store *store, const char *name, Upload *upload, Error *error)
{
    Digest digest = digest_finish(&upload->hash);
    bool is_shared;
    if (!find_sharing(store, digest.hex, &is_shared, error))
        return false;
    if (!is_shared)
        release(store, digest.hex);
    CLEANUP(json_decref) json_t *replaced = NULL;
    if (store_file(store, name, &replaced, error))
        release(store, json_get_string(replaced, "sha256"));
    if (!move_into_place(store, upload, digest.hex, error))
        return false;
    bool named = store_begin(store, error) &&
                 sql_run(store,
                         is_shared ? "INSERT OR IGNORE INTO settings VALUES ('shared ' || ?, 1)"
                                   : "DELETE FROM settings WHERE name = 'shared ' || ?",
                         VALUES(SQL_TEXT(digest.hex)), error) &&
                 sql_run(store, "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)",
                         VALUES(SQL_TEXT(name), SQL_TEXT(digest.hex),
                                SQL_INTEGER((int64_t)upload->size), SQL_INTEGER(calendar_ms())),
                         error);
    return store_end(store, named, error);
}

bool store_file_looks_untouched(Store *store, const char *sha256)
{
    CLEANUP(free) char *path = store_file_path(store, sha256);
    struct stat status;
    int64_t is_untouched;
    Error ignored;
    return stat(path, &status) == 0 &&
           sql_integer(store,
                       "SELECT 1 FROM files WHERE sha256 = ? AND size = ? AND created_at >= ?",
                       VALUES(SQL_TEXT(sha256), SQL_INTEGER(status.st_size),
                              SQL_INTEGER(status.st_ctim.tv_sec * INT64_C(1000) +
                                          status.st_ctim.tv_nsec / 1000000)),
                       &is_untouched, &ignored) &&
           is_untouched;
}

bool store_file(Store *store, const char *name, json_t **ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, SELECT_FILES " WHERE name = ?", VALUES(SQL_TEXT(name)));
    if (!rows_next(&rows))
        return rows_check(&rows, error) &&
               fail(error, ERROR_NOT_FOUND, "no file named \"%.300s\" has been uploaded", name);
    *ret = row_object(&rows);
    return true;
}

bool store_list_files(Store *store, json_t **ret, Error *error)
{
    return sql_objects(store, SELECT_FILES " ORDER BY name", NULL, ret, error);
}

bool store_file_hashes(Store *store, json_t **ret, Error *error)
{
    return sql_map(store, "SELECT name, '\"' || sha256 || '\"' FROM files", NULL, ret, error);
}

static void remove_content(Store *store, const char *sha256)
{
    CLEANUP(free) char *path = store_file_path(store, sha256);
    unlink(path);
}

static bool delete_row(Store *store, void *name, int limit, bool *ret_more, Error *error)
{
    (void)limit;
    *ret_more = false;
    return sql_run(store, "DELETE FROM files WHERE name = ?", VALUES(SQL_TEXT(name)), error);
}

static bool remove_name(Store *store, const char *name, Error *error)
{
    bool has_free_pages;
    return store_free_room(store, delete_row, (void *)name, &has_free_pages, error);
}

bool store_delete_file(Store *store, const char *name, Error *error)
{
    CLEANUP(json_decref) json_t *file = NULL;
    if (!store_file(store, name, &file, error))
        return false;
    const char *sha256 = json_get_string(file, "sha256");
    release(store, sha256);
    if (remove_name(store, name, error))
        return true;

    /* Deleting is how people make room, so where there is no reserve the content goes first. */
    References references;
    if (error->kind != ERROR_NO_SPACE || !count_references(store, sha256, &references, error) ||
        references.names > 1 || references.pinned || references.shared)
        return false;
    remove_content(store, sha256);
    return remove_name(store, name, error);
}

json_t *store_locate_files(const Store *store, const json_t *hashes)
{
    json_t *files = json_object();
    const char *name;
    json_t *sha256;
    json_object_foreach ((json_t *)hashes, name, sha256) {
        CLEANUP(free) char *path = store_file_path(store, json_string_value(sha256));
        json_object_set_new(files, name, json_pack("{s:s,s:O}", "path", path, "sha256", sha256));
    }
    return files;
}

bool store_upload_order(Store *store, const char *hashes, json_t **ret, Error *error)
{
    return sql_map(
        store,
        "WITH own AS (SELECT files.* FROM json_each(?1) JOIN files"
        "  ON name = key AND sha256 = value),"
        " later AS (SELECT * FROM files WHERE name LIKE '%.onnx' AND size <= ?3"
        "  AND created_at >= (SELECT min(created_at) FROM own)"
        "  ORDER BY created_at DESC LIMIT ?4)"
        " SELECT name, json_object('path', ?2 || '/files/' || sha256, 'sha256', sha256,"
        "  'uploaded_ms', created_at) FROM (SELECT * FROM own UNION SELECT * FROM later)",
        VALUES(SQL_TEXT(hashes), SQL_TEXT(store->folder), SQL_INTEGER(MAX_LATER_MODEL_BYTES),
               SQL_INTEGER(MAX_LATER_MODELS)),
        ret, error);
}

bool store_sweep_files(Store *store, Error *error)
{
    const char *sha256;
    json_t *ignored;
    void *next;
    json_object_foreach_safe (store->released_files, next, sha256, ignored) {
        References references;
        if (!count_references(store, sha256, &references, error))
            return false;
        if (!references.names && !references.pinned && !references.shared)
            remove_content(store, sha256);
        if (references.names || !references.pinned)
            json_object_del(store->released_files, sha256);
    }
    return true;
}
