#include "store/hub/fleet.h"

#include "base/json_print.h"
#include "store/hub/schema.h"
#include "store/sql.h"

/* Only the newest jobs of a tag are looked at, as one tag may be on every job. */
#define TAGGED                                                                                     \
    " FROM jobs WHERE id IN (SELECT job FROM job_tags WHERE tag = ?2 ORDER BY job DESC LIMIT "     \
    "20000)"

/* Among many workloads, noise alone makes a few slower. */
#define IS_SLOW_BOARD "slower * 10 >= max(workloads, 1)"

#define CHOSEN_BOARDS                                                                              \
    " FROM fleet_devices AS d LEFT JOIN fleet_hardware AS h ON h.id = d.hardware"                  \
    " WHERE (?1 ISNULL OR instr(lower(board), lower(?1)) OR instr(lower(h.name), lower(?1)))"      \
    " AND (?2 ISNULL OR (board, device) IN (SELECT board, device" TAGGED "))"

#define CHOSEN_WORKLOADS                                                                           \
    " WHERE (?1 ISNULL OR instr(lower(name), lower(?1)) OR instr(workload, ?1) = 1)"               \
    " AND (?2 ISNULL OR workload IN (SELECT workload" TAGGED "))"

static const char *const MARKS[] = {"checksum_differs", "wrong_output", "failed", "slower"};

/* From as many columns as there are marks. */
static json_t *row_marks(const Rows *rows, int first_column)
{
    json_t *marks = json_array();
    for (int i = 0; i < (int)COUNT_OF(MARKS); i++)
        if (row_integer(rows, first_column + i))
            json_array_append_new(marks, json_string(MARKS[i]));
    return marks;
}

/* `places` gets each board's [hardware, device]. Columns named @* stay out of row_object. */
static bool read_boards(Store *store, const FleetQuery *query, json_t *boards, json_t *places,
                        Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(
        store,
        "SELECT d.hardware AS \"@h\", d.id AS \"@d\", differs AS \"@1\", wrong AS \"@2\","
        " failed AS \"@3\", " IS_SLOW_BOARD " AS \"@4\", slower AS \"@slower\", board, device,"
        " h.name AS hardware, driver, finished_at, workloads" CHOSEN_BOARDS
        " ORDER BY differs + wrong DESC, failed DESC, " IS_SLOW_BOARD " DESC, h.name, board, device"
        " LIMIT ?3 OFFSET ?4",
        VALUES(SQL_TEXT(query->board), SQL_TEXT(query->tag), SQL_INTEGER(query->boards),
               SQL_INTEGER(query->board_offset)));
    while (rows_next(&rows)) {
        static const int COUNT_COLUMNS[] = {2, 3, 4, 6};
        json_t *board = row_object(&rows), *counts = json_object();
        for (size_t i = 0; i < COUNT_OF(MARKS); i++)
            json_object_set_new(counts, MARKS[i],
                                json_integer(row_integer(&rows, COUNT_COLUMNS[i])));
        json_object_set_new(board, "counts", counts);
        json_object_set_new(board, "marks", row_marks(&rows, 2));
        json_array_append_new(boards, board);
        json_array_append_new(places, json_pack("[I,I]", (json_int_t)row_integer(&rows, 0),
                                                (json_int_t)row_integer(&rows, 1)));
    }
    return rows_check(&rows, error);
}

/* One for each board, in order. */
static bool read_cells(Store *store, int64_t workload, const json_t *places, json_t *cells,
                       Error *error)
{
    size_t index;
    json_t *place;
    json_array_foreach (places, index, place) {
        CLEANUP(rows_done)
        Rows rows = sql_query(
            store,
            "SELECT differs AS \"@1\", wrong AS \"@2\", failed AS \"@3\", slower AS \"@4\", job,"
            " finished_at, c.median_ms, checksum, coalesce(timed, 0) AS twins,"
            " CASE WHEN timed > 1 THEN round(c.median_ms / t.median_ms, 4) END AS ratio"
            " FROM fleet_cells AS c LEFT JOIN fleet_twins AS t USING (workload, hardware)"
            " WHERE workload = ? AND hardware = ? AND device = ?",
            VALUES(SQL_INTEGER(workload), SQL_INTEGER(json_integer_value(json_array_get(place, 0))),
                   SQL_INTEGER(json_integer_value(json_array_get(place, 1)))));
        json_t *cell = rows_next(&rows) ? row_object(&rows) : json_null();
        if (json_is_object(cell))
            json_object_set_new(cell, "marks", row_marks(&rows, 0));
        json_array_append_new(cells, cell);
        if (!rows_check(&rows, error))
            return false;
    }
    return true;
}

/* Those that are marked on the page's boards come first, and then the newest. */
static bool read_workloads(Store *store, const FleetQuery *query, const json_t *places,
                           json_t *workloads, Error *error)
{
    CLEANUP(free) char *place_list = json_print(places);
    CLEANUP(rows_done)
    Rows rows = sql_query(
        store,
        "SELECT id AS \"@id\", request AS \"@request\", workload, checksum FROM fleet_workloads"
        " LEFT JOIN (SELECT workload AS marked, max(differs OR wrong) AS bad, count(*) AS marks"
        "  FROM fleet_cells INDEXED BY marked_cells WHERE " CELL_IS_MARKED
        "  AND device IN (SELECT json_extract(value, '$[1]') FROM json_each(?5)) GROUP BY workload)"
        " ON marked = id" CHOSEN_WORKLOADS
        " ORDER BY bad DESC, marks DESC, id DESC LIMIT ?3 OFFSET ?4",
        VALUES(SQL_TEXT(query->workload), SQL_TEXT(query->tag), SQL_INTEGER(query->workloads),
               SQL_INTEGER(query->workload_offset), SQL_TEXT(place_list)));
    while (rows_next(&rows)) {
        json_t *workload = row_object(&rows), *cells = json_array();
        json_object_set_new(workload, "request", row_parse(&rows, 1));
        json_object_set_new(workload, "cells", cells);
        json_array_append_new(workloads, workload);
        if (!read_cells(store, row_integer(&rows, 0), places, cells, error))
            return false;
    }
    return rows_check(&rows, error);
}

bool store_fleet(Store *store, const FleetQuery *query, json_t **ret, Error *error)
{
    CLEANUP(json_decref) json_t *boards = json_array();
    CLEANUP(json_decref) json_t *places = json_array();
    CLEANUP(json_decref) json_t *workloads = json_array();
    CLEANUP(json_decref) json_t *totals = NULL;
    int64_t total_workloads;
    if (!read_boards(store, query, boards, places, error) ||
        !read_workloads(store, query, places, workloads, error) ||
        !sql_objects(store,
                     "SELECT count(*) AS total_boards, count(CASE WHEN differs OR wrong OR failed"
                     " OR " IS_SLOW_BOARD " THEN 1 END) AS marked_boards" CHOSEN_BOARDS,
                     VALUES(SQL_TEXT(query->board), SQL_TEXT(query->tag)), &totals, error) ||
        !sql_integer(store, "SELECT count(*) FROM fleet_workloads" CHOSEN_WORKLOADS,
                     VALUES(SQL_TEXT(query->workload), SQL_TEXT(query->tag)), &total_workloads,
                     error))
        return false;
    *ret = json_pack("{s:I,s:O,s:O}", "total_workloads", (json_int_t)total_workloads, "boards",
                     boards, "workloads", workloads);
    json_object_update(*ret, json_array_get(totals, 0));
    return true;
}
