#include "store/tuning.h"

#include <string.h>

#include "base/buffer.h"
#include "base/json_parse.h"
#include "base/json_print.h"
#include "base/log.h"
#include "store/room.h"
#include "store/sql.h"

#define OF_FINGERPRINT " FROM tuning WHERE ?1 IS NULL OR fingerprint = ?1"

/* Each row has a fingerprint and one member of its object, both as JSON text. */
static Rows query_records(Store *store, const char *fingerprint)
{
    return sql_query(
        store,
        "SELECT json_quote(fingerprint), json_quote(key) || ':' || record" OF_FINGERPRINT
        " ORDER BY fingerprint, key",
        VALUES(SQL_TEXT(fingerprint)));
}

static uint64_t cost_of(const char *text)
{
    return json_parse_cost(text, strlen(text));
}

bool store_device_tuning(Store *store, const char *fingerprint, char **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    CLEANUP(rows_done) Rows rows = query_records(store, fingerprint);
    uint64_t room = (uint64_t)MAX_TUNING_MEMORY_MB << 20;
    int left_out = 0;
    buffer_add_text(&text, "{");
    while (rows_next(&rows)) {
        const char *member = row_text(&rows, 1);
        uint64_t cost = strlen(member) <= MAX_TUNING_RECORD_BYTES ? cost_of(member) : UINT64_MAX;
        if (cost > room) {
            left_out++;
            continue;
        }
        room -= cost;
        buffer_format(&text, "%s%s", text.size > 1 ? "," : "", member);
    }
    if (!rows_check(&rows, error))
        return false;
    if (left_out)
        log_warning("%d tuning records of %s are past the limits, and are not used; "
                    "DELETE /v1/tuning removes them",
                    left_out, fingerprint);
    buffer_add_text(&text, "}");
    *ret = buffer_take(&text);
    return true;
}

bool store_export_tuning(Store *store, const char *fingerprint, char **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = {0};
    CLEANUP(free) char *current = NULL;
    CLEANUP(rows_done) Rows rows = query_records(store, fingerprint);
    buffer_add_text(&text, "{");
    while (rows_next(&rows)) {
        if (current && strcmp(current, row_text(&rows, 0)) == 0) {
            buffer_add_text(&text, ",");
        } else {
            buffer_format(&text, "%s%s:{", current ? "}," : "", row_text(&rows, 0));
            free(current);
            current = must_strdup(row_text(&rows, 0));
        }
        buffer_add_text(&text, row_text(&rows, 1));
    }
    if (!rows_check(&rows, error))
        return false;
    buffer_add_text(&text, current ? "}}" : "}");
    *ret = buffer_take(&text);
    return true;
}

bool store_tuning_cost(Store *store, uint64_t *ret, Error *error)
{
    CLEANUP(rows_done) Rows rows = query_records(store, NULL);
    for (*ret = 0; rows_next(&rows);)
        *ret += cost_of(row_text(&rows, 0)) + cost_of(row_text(&rows, 1));
    return rows_check(&rows, error);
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

bool store_delete_peaks(Store *store, const char *fingerprint, Error *error)
{
    return sql_run(store, "DELETE FROM tuning WHERE fingerprint = ? AND key GLOB 'peaks *'",
                   VALUES(SQL_TEXT(fingerprint)), error);
}

static bool delete_batch(Store *store, void *fingerprint, int limit, bool *ret_more, Error *error)
{
    if (!sql_run(store,
                 "DELETE FROM tuning WHERE (fingerprint, key) IN"
                 " (SELECT fingerprint, key" OF_FINGERPRINT " LIMIT ?2)",
                 VALUES(SQL_TEXT(fingerprint), SQL_INTEGER(limit)), error))
        return false;
    *ret_more = sqlite3_changes(store->database) == limit;
    return true;
}

bool store_delete_tuning(Store *store, const char *fingerprint, bool *ret_more, Error *error)
{
    return store_free_room(store, delete_batch, (void *)fingerprint, ret_more, error);
}
