#include "store/sql.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/json_print.h"
#include "base/timestamp.h"

bool sql_fail(sqlite3 *database, int status, int system_error, Error *error)
{
    status &= 0xff;
    bool from_system = status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    bool no_room = system_error == ENOSPC || system_error == EDQUOT || system_error == EFBIG;
    if (status == SQLITE_FULL || (from_system && no_room))
        return fail_disk_full(error);
    if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
        return fail(error, ERROR_IO, "the database is corrupt (%s)", sqlite3_errstr(status));
    if (status == SQLITE_BUSY)
        return fail(error, ERROR_IO, "another program has locked the database");
    return fail(error, status == SQLITE_NOMEM ? ERROR_NO_MEMORY : ERROR_IO, "database: %s",
                sqlite3_errcode(database) ? sqlite3_errmsg(database) : sqlite3_errstr(status));
}

static int prepare(Store *store, const char *sql, sqlite3_stmt **ret)
{
    for (size_t i = 0; i < store->statement_count; i++) {
        *ret = store->statements[i];
        if (strcmp(sqlite3_sql(*ret), sql) == 0 && !sqlite3_stmt_busy(*ret))
            return SQLITE_OK;
    }
    int status = sqlite3_prepare_v3(store->database, sql, -1, SQLITE_PREPARE_PERSISTENT, ret, NULL);
    if (status == SQLITE_OK)
        // NOLINTNEXTLINE(bugprone-sizeof-expression): it is an array of pointers
        *APPEND(store->statements, store->statement_count) = *ret;
    return status;
}

static int bind_value(sqlite3_stmt *statement, int index, const SqlValue *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, index, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->text, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob(statement, index, value->text, (int)value->integer, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

Rows sql_query(Store *store, const char *sql, const SqlValue *values)
{
    Rows rows = {.store = store};
    errno = 0;
    rows.status = prepare(store, sql, &rows.statement);
    rows.system_error = errno;
    for (int i = 0; values && values[i].type && rows.status == SQLITE_OK; i++)
        rows.status = bind_value(rows.statement, i + 1, &values[i]);
    return rows;
}

bool rows_next(Rows *rows)
{
    if (rows->status == SQLITE_OK || rows->status == SQLITE_ROW) {
        errno = 0;
        rows->status = sqlite3_step(rows->statement);
        rows->system_error = errno;
    }
    return rows->status == SQLITE_ROW;
}

bool rows_check(const Rows *rows, Error *error)
{
    return rows->status == SQLITE_OK || rows->status == SQLITE_ROW || rows->status == SQLITE_DONE ||
           sql_fail(rows->store->database, rows->status, rows->system_error, error);
}

void rows_done_at_exit(Rows *rows)
{
    if (!rows->statement)
        return;
    sqlite3_reset(rows->statement);
    sqlite3_clear_bindings(rows->statement);
}

bool rows_require(Rows *rows, const char *noun, int64_t id, Error *error)
{
    return rows_next(rows) || (rows_check(rows, error) &&
                               fail(error, ERROR_NOT_FOUND, "there is no %s %" PRId64, noun, id));
}

int64_t row_integer(const Rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

const char *row_text(const Rows *rows, int column)
{
    /* SQLite gives NULL for want of memory too, which must not pass for a missing value. */
    bool is_null = sqlite3_column_type(rows->statement, column) == SQLITE_NULL;
    return is_null ? NULL : must_have((void *)sqlite3_column_text(rows->statement, column));
}

json_t *row_parse(const Rows *rows, int column)
{
    const char *text = row_text(rows, column);
    return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

static json_t *column_json(const Rows *rows, int column, const char *name)
{
    const char *suffix = strrchr(name, '_');
    switch (sqlite3_column_type(rows->statement, column)) {
    case SQLITE_INTEGER:
        return suffix && strcmp(suffix, "_at") == 0 ? timestamp_json(row_integer(rows, column))
                                                    : json_integer(row_integer(rows, column));
    case SQLITE_FLOAT:
        return json_number_or_null(sqlite3_column_double(rows->statement, column));
    default:
        return json_text(row_text(rows, column));
    }
}

json_t *row_object(const Rows *rows)
{
    json_t *object = json_object();
    for (int i = 0; i < sqlite3_column_count(rows->statement); i++) {
        const char *name = sqlite3_column_name(rows->statement, i);
        if (name[0] != '@')
            json_object_set_new(object, name, column_json(rows, i, name));
    }
    return object;
}

char *row_document(const Rows *rows)
{
    CLEANUP(json_decref) json_t *object = row_object(rows);
    char *document = json_print(object);
    for (int i = 0; i < sqlite3_column_count(rows->statement); i++) {
        const char *name = sqlite3_column_name(rows->statement, i);
        if (name[0] == '@')
            json_splice(&document, name + 1, row_text(rows, i) ?: "null");
    }
    return document;
}

bool sql_run(Store *store, const char *sql, const SqlValue *values, Error *error)
{
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, values);
    while (rows_next(&rows))
        continue;
    return rows_check(&rows, error);
}

bool sql_script(Store *store, const char *sql, Error *error)
{
    errno = 0;
    int status = sqlite3_exec(store->database, sql, NULL, NULL, NULL);
    return status == SQLITE_OK || sql_fail(store->database, status, errno, error);
}

bool sql_integer(Store *store, const char *sql, const SqlValue *values, int64_t *ret, Error *error)
{
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, values);
    *ret = rows_next(&rows) ? row_integer(&rows, 0) : 0;
    return rows_check(&rows, error);
}

bool sql_objects(Store *store, const char *sql, const SqlValue *values, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *objects = json_array();
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, values);
    while (rows_next(&rows))
        json_array_append_new(objects, row_object(&rows));
    if (!rows_check(&rows, error))
        return false;
    *ret = TAKE(objects);
    return true;
}

bool sql_map(Store *store, const char *sql, const SqlValue *values, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *map = json_object();
    CLEANUP(rows_done) Rows rows = sql_query(store, sql, values);
    while (rows_next(&rows))
        json_object_set_new(map, row_text(&rows, 0), row_parse(&rows, 1));
    if (!rows_check(&rows, error))
        return false;
    *ret = TAKE(map);
    return true;
}
