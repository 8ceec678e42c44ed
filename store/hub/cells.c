/* Cells are judged as they come in, since judging a million of them at each look takes seconds.
 * A new cell is held against its workload's stored checksum and its twins' stored median, and those
 * are found again only when they may have moved. */
#include "store/hub/cells.h"

#include "store/sql.h"

/* The twins' median is found again once one in this many of them has changed. So it is exact for a
 * few twins, within seven percentiles for many, and costs a bounded number of rows per result. */
#define STALE_SHARE 16

typedef struct {
    int64_t workload, hardware, device;
} Place;

#define AT_PLACE " WHERE workload = ?1 AND hardware = ?2 AND device = ?3"
#define TWINS " WHERE workload = ?1 AND hardware = ?2"
#define TWINS_OF(place) SQL_INTEGER((place).workload), SQL_INTEGER((place).hardware)
#define PLACE(place) TWINS_OF(place), SQL_INTEGER((place).device)

/* A board's calendar may jump back, and its `seq` starts again with a new database, so a result is
 * older only if both say so. */
#define IS_NEWER_THAN(seq, finished) " (seq > " seq " AND finished_at >= " finished ")"

static int64_t integer_member(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Of an even number it takes the lower, so that the slower of two twins stands out. */
static bool judge_times(Store *store, Place place, Error *error)
{
    return sql_run(store,
                   "INSERT OR REPLACE INTO fleet_twins SELECT ?1, ?2, count(median_ms),"
                   " (SELECT median_ms FROM fleet_cells" TWINS " AND median_ms NOTNULL ORDER BY 1"
                   "  LIMIT 1 OFFSET (SELECT (count(median_ms) - 1) / 2 FROM fleet_cells" TWINS "))"
                   ", 0 FROM fleet_cells" TWINS,
                   VALUES(TWINS_OF(place)), error) &&
           sql_run(store,
                   "UPDATE fleet_cells SET slower = NOT slower" TWINS " AND slower !="
                   " coalesce(bar_ms > (SELECT median_ms FROM fleet_twins" TWINS "), 0)",
                   VALUES(TWINS_OF(place)), error);
}

static bool note_time(Store *store, Place place, Error *error)
{
    int64_t is_fresh;
    return sql_run(store, "UPDATE fleet_twins SET changes = changes + 1" TWINS,
                   VALUES(TWINS_OF(place)), error) &&
           sql_integer(store, "SELECT changes * ?3 < timed FROM fleet_twins" TWINS,
                       VALUES(TWINS_OF(place), SQL_INTEGER(STALE_SHARE)), &is_fresh, error) &&
           (is_fresh || judge_times(store, place, error));
}

/* The checksum that most devices verified wins, and then the most common. An output that is known
 * to be wrong has no vote. After a tie nobody can tell who is right, so every cell differs. */
static bool judge_checksums(Store *store, Place place, Error *error)
{
    return sql_run(store,
                   "WITH votes AS (SELECT checksum,"
                   "  rank() OVER (ORDER BY sum(verified) DESC, count(*) DESC) AS place"
                   "  FROM fleet_cells WHERE workload = ?1 AND checksum NOTNULL AND NOT wrong"
                   "  GROUP BY checksum)"
                   " UPDATE fleet_workloads SET checksum = (SELECT CASE count(*) WHEN 1"
                   "  THEN min(checksum) END FROM votes WHERE place = 1) WHERE id = ?1",
                   VALUES(SQL_INTEGER(place.workload)), error) &&
           sql_run(store,
                   "UPDATE fleet_cells SET differs = NOT differs WHERE workload = ?1 AND differs !="
                   " (checksum NOTNULL AND coalesce(checksum !="
                   "  (SELECT checksum FROM fleet_workloads WHERE id = ?1), NOT wrong))",
                   VALUES(SQL_INTEGER(place.workload)), error);
}

/* With `only_results`, the failures that tell nothing of the hardware stay. */
static bool remove_cells(Store *store, Place device, bool only_results, Error *error)
{
    CLEANUP(json_decref) json_t *removed = NULL;
    if (!sql_objects(store,
                     "DELETE FROM fleet_cells WHERE workload IN (SELECT id FROM fleet_workloads)"
                     " AND hardware = ?2 AND device = ?3 AND NOT (?1 AND failed)"
                     " RETURNING workload, checksum NOTNULL AS voted",
                     VALUES(SQL_INTEGER(only_results), SQL_INTEGER(device.hardware),
                            SQL_INTEGER(device.device)),
                     &removed, error))
        return false;
    size_t index;
    json_t *cell;
    json_array_foreach (removed, index, cell) {
        device.workload = integer_member(cell, "workload");
        if (!note_time(store, device, error) ||
            (integer_member(cell, "voted") && !judge_checksums(store, device, error)))
            return false;
    }
    return true;
}

/* Times from the hardware that it had before say nothing of its new twins. */
static bool change_hardware(Store *store, Place device, int64_t hardware, Error *error)
{
    return remove_cells(store, device, true, error) &&
           sql_run(store,
                   "UPDATE fleet_cells SET hardware = ?1 WHERE workload IN"
                   " (SELECT id FROM fleet_workloads) AND hardware = ?2 AND device = ?3",
                   VALUES(SQL_INTEGER(hardware), SQL_INTEGER(device.hardware),
                          SQL_INTEGER(device.device)),
                   error);
}

/* Most results need no new row, and this spares them a write. */
static bool find_or_add(Store *store, const char *select, const SqlValue *key, const char *insert,
                        const SqlValue *values, int64_t *ret_id, Error *error)
{
    if (!sql_integer(store, select, key, ret_id, error))
        return false;
    if (*ret_id)
        return true;
    if (!sql_run(store, insert, values, error))
        return false;
    *ret_id = sqlite3_last_insert_rowid(store->database);
    return true;
}

static bool find_place(Store *store, const Cell *cell, Place *ret, Error *error)
{
    const SqlValue *hardware = VALUES(SQL_TEXT(cell->hardware));
    const SqlValue *device = VALUES(SQL_TEXT(cell->board), SQL_TEXT(cell->device));
    ret->hardware = 0;
    return (!cell->hardware || find_or_add(store, "SELECT id FROM fleet_hardware WHERE name = ?",
                                           hardware, "INSERT INTO fleet_hardware (name) VALUES (?)",
                                           hardware, &ret->hardware, error)) &&
           find_or_add(store, "SELECT id FROM fleet_devices WHERE board = ? AND device = ?", device,
                       "INSERT INTO fleet_devices (board, device, hardware, seq, finished_at)"
                       " VALUES (?, ?, 0, 0, 0)",
                       device, &ret->device, error) &&
           find_or_add(store, "SELECT id FROM fleet_workloads WHERE workload = ? AND settings = ?",
                       VALUES(SQL_TEXT(cell->workload), SQL_TEXT(cell->settings)),
                       "INSERT INTO fleet_workloads (workload, settings, name, request)"
                       " VALUES (?, ?, ?, ?)",
                       VALUES(SQL_TEXT(cell->workload), SQL_TEXT(cell->settings),
                              SQL_TEXT(cell->name), SQL_TEXT(cell->request)),
                       &ret->workload, error);
}

/* Settles the place's hardware. An old result from hardware that is gone has no place. */
static bool update_device(Store *store, const Cell *cell, Place *place, bool *ret_has_place,
                          Error *error)
{
    Place before = *place;
    int64_t is_old;
    const SqlValue *times =
        VALUES(SQL_INTEGER(place->device), SQL_INTEGER(cell->seq), SQL_INTEGER(cell->finished_ms));
    if (!sql_integer(store, "SELECT hardware FROM fleet_devices WHERE id = ?",
                     VALUES(SQL_INTEGER(place->device)), &before.hardware, error) ||
        !sql_integer(store, "SELECT" IS_NEWER_THAN("?2", "?3") " FROM fleet_devices WHERE id = ?1",
                     times, &is_old, error))
        return false;
    place->hardware = place->hardware ?: before.hardware;
    bool has_changed = place->hardware != before.hardware;
    *ret_has_place = !(is_old && has_changed && before.hardware);
    if (is_old && before.hardware)
        return true;
    return (!has_changed || change_hardware(store, before, place->hardware, error)) &&
           sql_run(store,
                   "UPDATE fleet_devices SET seq = ?2, finished_at = ?3, hardware = ?4,"
                   " driver = coalesce(?5, driver) WHERE id = ?1",
                   VALUES(times[0], times[1], times[2], SQL_INTEGER(place->hardware),
                          SQL_TEXT(cell->driver)),
                   error);
}

/* The vote stands if the cell has none, or if it only adds weight to the winner. */
static bool keeps_vote(Store *store, const Cell *cell, Place place, int64_t *ret, Error *error)
{
    return sql_integer(store,
                       "SELECT CASE WHEN ?4 ISNULL"
                       " THEN NOT EXISTS (SELECT 1 FROM fleet_cells" AT_PLACE
                       " AND checksum NOTNULL)"
                       " ELSE NOT ?6 AND ?4 IS (SELECT checksum FROM fleet_workloads WHERE id = ?1)"
                       "  AND NOT EXISTS (SELECT 1 FROM fleet_cells" AT_PLACE " AND verified > ?5)"
                       " END",
                       VALUES(PLACE(place), SQL_TEXT(cell->checksum), SQL_INTEGER(cell->verified),
                              SQL_INTEGER(cell->wrong)),
                       ret, error);
}

/* Not INSERT OR REPLACE, which would skip the trigger that counts the old cell out. */
static bool replace_cell(Store *store, const Cell *cell, Place place, int64_t job, Error *error)
{
    return sql_run(store, "DELETE FROM fleet_cells" AT_PLACE, VALUES(PLACE(place)), error) &&
           sql_run(
               store,
               "INSERT INTO fleet_cells VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 0, ?11,"
               " ?12, coalesce(?8 > (SELECT median_ms FROM fleet_twins" TWINS "), 0))",
               VALUES(PLACE(place), SQL_INTEGER(job), SQL_INTEGER(cell->seq),
                      SQL_INTEGER(cell->finished_ms), SQL_REAL(cell->median_ms),
                      SQL_REAL(cell->bar_ms), SQL_TEXT(cell->checksum), SQL_INTEGER(cell->verified),
                      SQL_INTEGER(cell->wrong), SQL_INTEGER(cell->failed)),
               error);
}

bool store_put_cell(Store *store, const Cell *cell, int64_t job, Error *error)
{
    Place place;
    bool has_place;
    int64_t is_old, vote_stands;
    if (!find_place(store, cell, &place, error) ||
        !update_device(store, cell, &place, &has_place, error) ||
        !sql_integer(store, "SELECT" IS_NEWER_THAN("?4", "?5") " FROM fleet_cells" AT_PLACE,
                     VALUES(PLACE(place), SQL_INTEGER(cell->seq), SQL_INTEGER(cell->finished_ms)),
                     &is_old, error))
        return false;
    if (!has_place || is_old)
        return true;
    return keeps_vote(store, cell, place, &vote_stands, error) &&
           replace_cell(store, cell, place, job, error) && note_time(store, place, error) &&
           (vote_stands || judge_checksums(store, place, error));
}

static bool forget_devices(Store *store, const char *board, Error *error)
{
    CLEANUP(json_decref) json_t *devices = NULL;
    if (!sql_objects(store, "DELETE FROM fleet_devices WHERE board = ? RETURNING id, hardware",
                     VALUES(SQL_TEXT(board)), &devices, error))
        return false;
    size_t index;
    json_t *device;
    json_array_foreach (devices, index, device) {
        Place place = {0, integer_member(device, "hardware"), integer_member(device, "id")};
        if (!remove_cells(store, place, false, error))
            return false;
    }
    return json_array_size(devices) ||
           fail(error, ERROR_NOT_FOUND, "the fleet has no board \"%.100s\"", board);
}

bool store_forget_board(Store *store, const char *board, Error *error)
{
    return store_end(store, store_begin(store, error) && forget_devices(store, board, error),
                     error);
}
