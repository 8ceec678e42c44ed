#include "store/tuning.h"

#include "base/json_print.h"
#include "store/sql.h"

bool store_tuning(Store *store, const char *fingerprint, json_t **ret, Error *error)
{
    return sql_map(store, "SELECT key, record FROM tuning WHERE fingerprint = ?",
                   VALUES(SQL_TEXT(fingerprint)), ret, error);
}

bool store_all_tuning(Store *store, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *all = json_object();
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT DISTINCT fingerprint FROM tuning", NULL);
    while (rows_next(&rows)) {
        json_t *records;
        if (!store_tuning(store, row_text(&rows, 0), &records, error))
            return false;
        json_object_set_new(all, row_text(&rows, 0), records);
    }
    if (!rows_check(&rows, error))
        return false;
    *ret = TAKE(all);
    return true;
}

static bool put_record(Store *store, const char *fingerprint, const char *key, const json_t *record,
                       Error *error)
{
    if (json_is_null(record))
        return sql_run(store, "DELETE FROM tuning WHERE fingerprint = ? AND key = ?",
                       VALUES(SQL_TEXT(fingerprint), SQL_TEXT(key)), error);
    CLEANUP(free) char *text = json_print(record);
    return sql_run(store, "INSERT OR REPLACE INTO tuning VALUES (?, ?, ?)",
                   VALUES(SQL_TEXT(fingerprint), SQL_TEXT(key), SQL_TEXT(text)), error);
}

bool store_put_tuning(Store *store, const char *fingerprint, const json_t *records, Error *error)
{
    bool stored = store_begin(store, error);
    const char *key;
    json_t *record;
    json_object_foreach ((json_t *)records, key, record)
        stored = stored && put_record(store, fingerprint, key, record, error);
    return store_end(store, stored, error);
}
