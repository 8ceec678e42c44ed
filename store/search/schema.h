/* The second schema version: the search index of index.h, in place of an index for each filter.
 * It starts empty, and is filled when the store is opened. */
#pragma once

#define INDEXED_SEQ "(SELECT value FROM settings WHERE name = 'indexed_seq')"

/* An index on an expression is used only by a query that repeats it. */
#define SUITE_STATE                                                                                \
    "CASE WHEN queued = total THEN 'queued' WHEN queued + running > 0 THEN 'running'"              \
    " WHEN cancel_requested THEN 'cancelled' WHEN failed > 0 THEN 'failed'"                        \
    " WHEN cancelled > 0 THEN 'cancelled' ELSE 'done' END"

/* clang-format off */
#define NOTE_OUTDATED_JOB                                                                          \
    " ON jobs WHEN old.seq <= " INDEXED_SEQ " BEGIN"                                               \
    " INSERT INTO outdated_jobs SELECT * FROM searchable_jobs WHERE id = old.id;"                  \
    "END;"

#define SEARCH_VERSION_2                                                                           \
    "CREATE INDEX suites_by_state ON suites (" SUITE_STATE ");"                                    \
                                                                                                   \
    "DROP INDEX jobs_by_board;"                                                                    \
    "DROP INDEX jobs_by_device;"                                                                   \
    "DROP INDEX jobs_by_op;"                                                                       \
    "DROP INDEX jobs_by_model;"                                                                    \
    "DROP INDEX jobs_by_workload;"                                                                 \
                                                                                                   \
    "CREATE TABLE job_sets ("                                                                      \
    " axis INTEGER NOT NULL,"                                                                      \
    " term TEXT NOT NULL,"                                                                         \
    " block INTEGER NOT NULL,"                                                                     \
    " members BLOB NOT NULL,"                                                                      \
    " UNIQUE (axis, term, block));"                                                                \
    "INSERT INTO settings VALUES ('indexed_seq', 0);"                                              \
                                                                                                   \
    "CREATE VIEW searchable_jobs AS SELECT id, seq, created_at,"                                   \
    " (SELECT json_group_array(tag) FROM job_tags WHERE job = id) AS tags,"                        \
    " state, board, device, op, model, workload, suite FROM jobs;"                                 \
                                                                                                   \
    /* Jobs as the sets still have them, which have changed or gone since. */                      \
    "CREATE TABLE outdated_jobs ("                                                                 \
    " id, seq, created_at, tags, state, board, device, op, model, workload, suite);"               \
    "CREATE TRIGGER indexed_job_changing BEFORE UPDATE OF seq" NOTE_OUTDATED_JOB                   \
    "CREATE TRIGGER indexed_job_going BEFORE DELETE" NOTE_OUTDATED_JOB
/* clang-format on */
