#include "store/files/kept_tensors.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/json_print.h"
#include "store/files/survey.h"
#include "store/sql.h"

#define NEW_ENDING ".new"

DEFINE_CLEANUP(DIR, closedir)

char *store_new_tensors_folder(const Store *store, int64_t job)
{
    return must_format("%s/tensors/%" PRId64 NEW_ENDING, store->folder, job);
}

/* Where a job's recorded tensors may be. Both are NULL if it has none. */
typedef struct {
    char *usual, *unique;
} Places;

static void places_done_at_exit(Places *places)
{
    free(places->usual);
    free(places->unique);
}

static bool find_places(Store *store, int64_t job, Places *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT uuid FROM kept_tensors JOIN jobs ON id = job WHERE id = ?",
                          VALUES(SQL_INTEGER(job)));
    if (rows_next(&rows)) {
        ret->usual = must_format("%s/tensors/%" PRId64, store->folder, job);
        ret->unique = must_format("%s-%s", ret->usual, row_text(&rows, 0));
    }
    return rows_check(&rows, error);
}

bool store_kept_folder(Store *store, int64_t job, char **ret, Error *error)
{
    CLEANUP(places_done) Places places = {0};
    if (!find_places(store, job, &places, error))
        return false;
    *ret = places.unique && access(places.unique, F_OK) == 0 ? TAKE(places.unique)
                                                             : TAKE(places.usual);
    return true;
}

bool store_settle_kept_tensors(Store *store, int64_t job, Error *error)
{
    CLEANUP(free) char *path = store_new_tensors_folder(store, job);
    CLEANUP(places_done) Places places = {0};
    if (access(path, F_OK) < 0)
        return true;
    if (!find_places(store, job, &places, error))
        return false;
    if (!places.usual)
        return folder_remove(path, error);
    /* A rename never replaces a folder that holds anything. */
    return rename(path, places.usual) == 0 ||
           (folder_remove(places.unique, error) &&
            (rename(path, places.unique) == 0 || fail_errno(error, "cannot rename %s", path)));
}

static bool claim_folder(Store *store, const char *name, bool *ret_is_known, Error *error)
{
    char *ending;
    int64_t job = strtoll(name, &ending, 10);
    CLEANUP(free) char *path = must_format("%s/tensors/%s", store->folder, name);
    CLEANUP(free) char *recorded = NULL;
    if (!store_kept_folder(store, job, &recorded, error))
        return false;
    *ret_is_known = true;
    if (strcmp(ending, NEW_ENDING) == 0)
        return recorded && access(recorded, F_OK) < 0 ? store_settle_kept_tensors(store, job, error)
                                                      : folder_remove(path, error);
    /* An empty folder is what a deletion leaves if it is cut short. */
    *ret_is_known = (recorded && strcmp(recorded, path) == 0) || rmdir(path) == 0;
    return true;
}

bool store_open_kept_tensors(Store *store, Error *error)
{
    return store_survey_folder(store, "tensors", claim_folder, error);
}

static int64_t folder_bytes(const char *path)
{
    CLEANUP(closedir) DIR *folder = opendir(path);
    int64_t bytes = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            bytes += MAX(status.st_size, status.st_blksize);
    }
    return bytes;
}

bool store_record_kept_tensors(Store *store, int64_t job, const json_t *tensors, Error *error)
{
    if (!json_object_size(tensors))
        return true;
    CLEANUP(free) char *path = store_new_tensors_folder(store, job);
    CLEANUP(free) char *text = json_print(tensors);
    return sql_run(store, "INSERT OR REPLACE INTO kept_tensors VALUES (?, ?, ?)",
                   VALUES(SQL_INTEGER(job), SQL_INTEGER(folder_bytes(path)), SQL_TEXT(text)),
                   error);
}

bool store_kept_tensors(Store *store, int64_t job, json_t **ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT tensors FROM kept_tensors WHERE job = ?",
                          VALUES(SQL_INTEGER(job)));
    *ret = rows_next(&rows) ? row_parse(&rows, 0) : NULL;
    return rows_check(&rows, error);
}
