/* What the files of store/ share: the connection, and short ways to run a statement.
 * Statements are prepared once, and kept by their text. */
#pragma once

#include <sqlite3.h>

#include "store/store.h"

struct Store {
    sqlite3 *database;
    char *folder;
    int lock;
    const char *vfs; /* NULL for SQLite's default */
    sqlite3_stmt **statements;
    size_t statement_count;
    int transaction_depth;
    int64_t seq, committed_seq; /* the SQL function next_seq() counts `seq` up */
    bool index_is_open;         /* from then on, commits keep the search index up to date */
    bool awaits_upgrade;
    Uuid uuid;
    uint64_t temporary_count;
    json_t *released_files; /* {sha256: true} of uploads that may no longer be needed */

    /* See room.h. */
    bool lacks_reserve, is_freeing, has_free_pages;
};

typedef struct {
    int type; /* SQLITE_INTEGER and so on; 0 ends a list */
    int64_t integer;
    double real;
    const char *text; /* or a blob, whose size is `integer` */
} SqlValue;

/* A NULL text, an id of 0 and a real that is NaN are all SQL's NULL. Text is not copied. */
#define SQL_INTEGER(value) ((SqlValue){.type = SQLITE_INTEGER, .integer = (value)})
#define SQL_ID(id) ((SqlValue){.type = (id) ? SQLITE_INTEGER : SQLITE_NULL, .integer = (id)})
#define SQL_REAL(value) ((SqlValue){.type = SQLITE_FLOAT, .real = (value)})
#define SQL_TEXT(value) ((SqlValue){.type = SQLITE_TEXT, .text = (value)})
#define SQL_BLOB(bytes, size)                                                                      \
    ((SqlValue){.type = SQLITE_BLOB, .text = (const char *)(bytes), .integer = (int64_t)(size)})
#define VALUES(...) ((const SqlValue[]){__VA_ARGS__, {0}})

/* A query under way:
 *   CLEANUP(rows_done) Rows rows = sql_query(...);
 *   while (rows_next(&rows)) ...
 *   return rows_check(&rows, error); */
typedef struct {
    Store *store;
    sqlite3_stmt *statement;
    int status;
    int system_error;
} Rows;

Rows sql_query(Store *store, const char *sql, const SqlValue *values);
bool rows_next(Rows *rows);
bool rows_check(const Rows *rows, Error *error);
void rows_done_at_exit(Rows *rows);

/* Moves to the first row; with none, fails with ERROR_NOT_FOUND and "there is no <noun> <id>". */
bool rows_require(Rows *rows, const char *noun, int64_t id, Error *error);

int64_t row_integer(const Rows *rows, int column);
const char *row_text(const Rows *rows, int column); /* NULL for NULL; valid until the next row */
json_t *row_parse(const Rows *rows, int column);    /* JSON text; NULL for NULL */

/* The row as an object keyed by column name. A column named *_at becomes RFC 3339 text. */
json_t *row_object(const Rows *rows);

/* The same as text, where a column named @key holds JSON that goes in unparsed. */
char *row_document(const Rows *rows);

bool sql_run(Store *store, const char *sql, const SqlValue *values, Error *error);
bool sql_script(Store *store, const char *sql, Error *error);

/* The first column of the first row, or 0. */
bool sql_integer(Store *store, const char *sql, const SqlValue *values, int64_t *ret, Error *error);

/* An array of row_object. */
bool sql_objects(Store *store, const char *sql, const SqlValue *values, json_t **ret, Error *error);

/* An object of each row's first column to its second, which is JSON text. */
bool sql_map(Store *store, const char *sql, const SqlValue *values, json_t **ret, Error *error);

/* Describes one of SQLite's failures; `system_error` is errno right after it. Returns false. */
bool sql_fail(sqlite3 *database, int status, int system_error, Error *error);

#define fail_disk_full(error)                                                                      \
    fail(error, ERROR_NO_SPACE, "the disk that holds the state folder is full")
