/* The hub's part of the first schema version. Results themselves are rows of `jobs`.
 *
 * The fleet_* tables hold each device's latest result for each workload, already judged, so that
 * the fleet view reads no more than it shows. */
#pragma once

/* A partial index is used only by a query that repeats its condition. */
#define CELL_IS_MARKED "(differs OR wrong OR failed OR slower)"

#define COUNT_CELL(sign, cell)                                                                     \
    " UPDATE fleet_devices SET workloads = workloads " sign " 1,"                                  \
    "  differs = differs " sign cell ".differs, wrong = wrong " sign cell ".wrong,"                \
    "  failed = failed " sign cell ".failed, slower = slower " sign cell ".slower"                 \
    "  WHERE id = " cell ".device;"

/* clang-format off */
#define HUB_VERSION_1                                                                              \
    /* Boards that were flashed from one image share a database's name. */                         \
    "CREATE TABLE hub_sources ("                                                                   \
    " board TEXT NOT NULL,"                                                                        \
    " database TEXT NOT NULL,"                                                                     \
    " seq INTEGER NOT NULL,"                                                                       \
    " synced_at INTEGER NOT NULL,"                                                                 \
    " PRIMARY KEY (board, database)) WITHOUT ROWID;"                                               \
                                                                                                   \
    "CREATE TABLE fleet_hardware (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);"             \
                                                                                                   \
    "CREATE TABLE fleet_devices ("                                                                 \
    " id INTEGER PRIMARY KEY,"                                                                     \
    " board TEXT NOT NULL,"                                                                        \
    " device TEXT NOT NULL,"                                                                       \
    " hardware INTEGER NOT NULL," /* 0 until a result has named it */                              \
    " driver TEXT,"                                                                                \
    " seq INTEGER NOT NULL," /* the board's own, of its latest result */                           \
    " finished_at INTEGER NOT NULL,"                                                               \
    " workloads INTEGER NOT NULL DEFAULT 0,"                                                       \
    " differs INTEGER NOT NULL DEFAULT 0,"                                                         \
    " wrong INTEGER NOT NULL DEFAULT 0,"                                                           \
    " failed INTEGER NOT NULL DEFAULT 0,"                                                          \
    " slower INTEGER NOT NULL DEFAULT 0,"                                                          \
    " UNIQUE (board, device));"                                                                    \
                                                                                                   \
    "CREATE TABLE fleet_workloads ("                                                               \
    " id INTEGER PRIMARY KEY,"                                                                     \
    " workload TEXT NOT NULL,"                                                                     \
    " settings TEXT NOT NULL," /* what changes its time but not its values */                      \
    " name TEXT NOT NULL,"                                                                         \
    " checksum TEXT," /* the one that the fleet agrees on */                                       \
    " request TEXT NOT NULL,"                                                                      \
    " UNIQUE (workload, settings));"                                                               \
                                                                                                   \
    "CREATE TABLE fleet_twins ("                                                                   \
    " workload INTEGER NOT NULL,"                                                                  \
    " hardware INTEGER NOT NULL,"                                                                  \
    " timed INTEGER NOT NULL,"                                                                     \
    " median_ms REAL,"                                                                             \
    " changes INTEGER NOT NULL," /* of its cells, since the two above were found */                \
    " PRIMARY KEY (workload, hardware)) WITHOUT ROWID;"                                            \
                                                                                                   \
    "CREATE TABLE fleet_cells ("                                                                   \
    " workload INTEGER NOT NULL,"                                                                  \
    " hardware INTEGER NOT NULL,"                                                                  \
    " device INTEGER NOT NULL,"                                                                    \
    " job INTEGER NOT NULL," /* retention may delete it first */                                   \
    " seq INTEGER NOT NULL,"                                                                       \
    " finished_at INTEGER NOT NULL,"                                                               \
    " median_ms REAL,"                                                                             \
    " bar_ms REAL,"                                                                                \
    " checksum TEXT,"                                                                              \
    " verified INTEGER NOT NULL,"                                                                  \
    " differs INTEGER NOT NULL,"                                                                   \
    " wrong INTEGER NOT NULL,"                                                                     \
    " failed INTEGER NOT NULL,"                                                                    \
    " slower INTEGER NOT NULL,"                                                                    \
    " PRIMARY KEY (workload, hardware, device)) WITHOUT ROWID;"                                    \
    "CREATE INDEX marked_cells ON fleet_cells (device, workload, differs, wrong, failed, slower)"  \
    " WHERE " CELL_IS_MARKED ";"                                                                   \
                                                                                                   \
    "CREATE TRIGGER cell_added AFTER INSERT ON fleet_cells BEGIN" COUNT_CELL("+", "new") "END;"    \
    "CREATE TRIGGER cell_removed AFTER DELETE ON fleet_cells BEGIN" COUNT_CELL("-", "old") "END;"  \
    "CREATE TRIGGER cell_changed AFTER UPDATE ON fleet_cells BEGIN"                                \
    COUNT_CELL("-", "old") COUNT_CELL("+", "new") "END;"
/* clang-format on */
