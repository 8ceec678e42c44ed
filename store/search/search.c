/* A search intersects its filters' sets (see index.h) a block at a time, and reads the few jobs
 * that have changed since those were written. */
#include "store/search/search.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/search/index.h"
#include "store/search/schema.h"

#define MAX_FILTERS 8

typedef struct {
    int64_t position, id;
} Match;

typedef struct {
    Store *store;
    const JobFilter *filter;
    Axis axis;
    int step;      /* ids are walked downwards, and `seq` upwards */
    int64_t start; /* the first position that may match */
    int wanted;    /* one more than a page, to know whether another follows */
    int64_t indexed_seq;

    /* Each yields the blocks of one term, in the order of the walk. */
    char *terms[MAX_FILTERS + 1];
    Rows cursors[MAX_FILTERS + 1];
    int set_count, cursor_count; /* a cursor beyond the sets is TERM_CREATED's */
    sqlite3_blob *reader;

    Match *matches;
    int match_count;
} Search;

static void search_done_at_exit(Search *search)
{
    for (int i = 0; i < search->cursor_count; i++) {
        rows_done_at_exit(&search->cursors[i]);
        free(search->terms[i]);
    }
    sqlite3_blob_close(search->reader);
    free(search->matches);
}

/* Takes over `term`. False if the term has no block, so that nothing can match. */
static bool add_cursor(Search *search, char *term)
{
#define SELECT_BLOCKS "SELECT block, rowid FROM job_sets WHERE axis = ? AND term = ? AND block "
    static const char *const QUERIES[] = {[AXIS_ID] = SELECT_BLOCKS "<= ? ORDER BY block DESC",
                                          [AXIS_SEQ] = SELECT_BLOCKS ">= ? ORDER BY block"};
    search->terms[search->cursor_count] = term;
    Rows *cursor = &search->cursors[search->cursor_count++];
    *cursor = sql_query(
        search->store, QUERIES[search->axis],
        VALUES(SQL_INTEGER(search->axis), SQL_TEXT(term), SQL_INTEGER(search->start / BLOCK_BITS)));
    return rows_next(cursor);
}

/* Those that tend to rule out most come first, since an empty block spares reading the rest. */
static bool open_cursors(Search *search)
{
    const JobFilter *filter = search->filter;
    char suite[24];
    snprintf(suite, sizeof suite, "%" PRId64, filter->suite);
    const char *const filters[MAX_FILTERS][2] = {
        {"suite", filter->suite ? suite : NULL},
        {"workload", filter->workload},
        {"tag", filter->tag},
        {"model", filter->model},
        {"op", filter->op},
        {"board", filter->board},
        {"device", filter->device},
        {"state", filter->state},
    };
    for (int i = 0; i < MAX_FILTERS; i++)
        if (filters[i][1] && !add_cursor(search, index_term(filters[i][0], filters[i][1])))
            return false;
    if (!search->cursor_count && !add_cursor(search, must_strdup(TERM_ALL)))
        return false;
    search->set_count = search->cursor_count;
    return filter->since_ms <= 0 || add_cursor(search, must_strdup(TERM_CREATED));
}

/* Moves every cursor to the nearest block from `*block` on that all of them have. */
static bool align_cursors(Search *search, int64_t *block)
{
    for (int i = 0, agreeing = 0; agreeing < search->cursor_count;
         i = (i + 1) % search->cursor_count) {
        Rows *cursor = &search->cursors[i];
        while (cursor->status == SQLITE_ROW && (row_integer(cursor, 0) - *block) * search->step < 0)
            rows_next(cursor);
        if (cursor->status != SQLITE_ROW)
            return false;
        agreeing = row_integer(cursor, 0) == *block ? agreeing + 1 : 1;
        *block = row_integer(cursor, 0);
    }
    return true;
}

/* Not through the cursor, which would then read every block that it passes, and copy each twice. */
static bool read_block(Search *search, int cursor, Block *ret, Error *error)
{
    sqlite3 *database = search->store->database;
    int64_t row = row_integer(&search->cursors[cursor], 1);
    int status = search->reader ? sqlite3_blob_reopen(search->reader, row)
                                : sqlite3_blob_open(database, "main", "job_sets", "members", row, 0,
                                                    &search->reader);
    int size = MIN(sqlite3_blob_bytes(search->reader), BLOCK_BYTES);
    if (status == SQLITE_OK)
        status = sqlite3_blob_read(search->reader, ret, size, 0);
    if (status != SQLITE_OK)
        return sql_fail(database, status, 0, error);
    block_decode(ret, (size_t)size);
    return true;
}

/* Finds the members that the cursors' blocks have in common. */
static bool intersect_blocks(Search *search, Block *ret, bool *ret_has_any, Error *error)
{
    *ret_has_any = true;
    if (!read_block(search, 0, ret, error))
        return false;
    for (int i = 1; i < search->cursor_count && *ret_has_any; i++) {
        Block other;
        if (!read_block(search, i, &other, error))
            return false;
        for (int word = 0; i == search->set_count && word < BLOCK_WORDS; word++)
            other.words[word] = other.words[word] >= (uint64_t)search->filter->since_ms ? ~0ull : 0;
        *ret_has_any = block_intersect(ret, &other);
    }
    return true;
}

/* The job may have changed or gone, and the index knows its time only roughly. */
static bool add_if_current(Search *search, int64_t position, Error *error)
{
#define IS_CURRENT " = ?1 AND seq <= ?2 AND (?3 IS NULL OR created_at >= ?3)"
    static const char *const QUERIES[] = {[AXIS_ID] = "SELECT id FROM jobs WHERE id" IS_CURRENT,
                                          [AXIS_SEQ] = "SELECT id FROM jobs WHERE seq" IS_CURRENT};
    int64_t id;
    if (!sql_integer(search->store, QUERIES[search->axis],
                     VALUES(SQL_INTEGER(position), SQL_INTEGER(search->indexed_seq),
                            SQL_ID(search->filter->since_ms)),
                     &id, error))
        return false;
    if (id)
        *APPEND(search->matches, search->match_count) = (Match){position, id};
    return true;
}

static bool add_block(Search *search, int64_t block, Error *error)
{
    Block members;
    bool has_any;
    if (!intersect_blocks(search, &members, &has_any, error))
        return false;
    int64_t base = block * BLOCK_BITS;
    int offset = (int)CLAMP(search->start - base, 0, BLOCK_BITS - 1);
    for (; has_any && search->match_count < search->wanted; offset += search->step) {
        offset = block_find(&members, offset, search->step);
        if (offset < 0)
            break;
        if (!add_if_current(search, base + offset, error))
            return false;
    }
    return true;
}

static bool add_indexed_jobs(Search *search, Error *error)
{
    if (search->axis == AXIS_SEQ && search->start > search->indexed_seq)
        return true;
    bool may_match = open_cursors(search);
    for (int64_t block = search->start / BLOCK_BITS;
         may_match && search->match_count < search->wanted && align_cursors(search, &block);
         block += search->step)
        if (!add_block(search, block, error))
            return false;
    for (int i = 0; i < search->cursor_count; i++)
        if (!rows_check(&search->cursors[i], error))
            return false;
    return true;
}

static bool add_recent_jobs(Search *search, Error *error)
{
    const JobFilter *filter = search->filter;
    bool by_id = search->axis == AXIS_ID;
    CLEANUP(rows_done)
    Rows rows = sql_query(
        search->store,
        "SELECT id, seq FROM jobs INDEXED BY jobs_by_seq WHERE seq > ?1 AND id <= ?2"
        " AND (?3 IS NULL OR state = ?3) AND (?4 IS NULL OR op = ?4)"
        " AND (?5 IS NULL OR model = ?5) AND (?6 IS NULL OR device = ?6)"
        " AND (?7 IS NULL OR board = ?7) AND (?8 IS NULL OR workload = ?8)"
        " AND (?9 IS NULL OR suite = ?9) AND (?10 IS NULL OR created_at >= ?10)"
        " AND (?11 IS NULL OR EXISTS (SELECT 1 FROM job_tags WHERE tag = ?11 AND job = id))",
        VALUES(SQL_INTEGER(MAX(search->indexed_seq, by_id ? 0 : search->start - 1)),
               SQL_INTEGER(by_id ? search->start : INT64_MAX), SQL_TEXT(filter->state),
               SQL_TEXT(filter->op), SQL_TEXT(filter->model), SQL_TEXT(filter->device),
               SQL_TEXT(filter->board), SQL_TEXT(filter->workload), SQL_ID(filter->suite),
               SQL_ID(filter->since_ms), SQL_TEXT(filter->tag)));
    while (rows_next(&rows))
        *APPEND(search->matches, search->match_count) =
            (Match){row_integer(&rows, by_id ? 0 : 1), row_integer(&rows, 0)};
    return rows_check(&rows, error);
}

static int compare_matches(const void *a, const void *b, void *step)
{
    int64_t first = ((const Match *)a)->position, second = ((const Match *)b)->position;
    return ((first > second) - (first < second)) * *(const int *)step;
}

static bool find_page(Store *store, const JobFilter *filter, Axis axis, int64_t start, int limit,
                      JobPage *ret, Error *error)
{
    /* While this query is open, all the others see the same state of the database. */
    CLEANUP(rows_done) Rows snapshot = sql_query(store, "SELECT " INDEXED_SEQ, NULL);
    if (!rows_next(&snapshot))
        return rows_check(&snapshot, error);
    CLEANUP(search_done)
    Search search = {.store = store,
                     .filter = filter,
                     .axis = axis,
                     .step = axis == AXIS_ID ? -1 : 1,
                     .start = start,
                     .wanted = limit + 1,
                     .indexed_seq = row_integer(&snapshot, 0)};
    if (!add_indexed_jobs(&search, error) || !add_recent_jobs(&search, error))
        return false;
    if (!search.matches)
        return true;
    qsort_r(search.matches, search.match_count, sizeof(Match), compare_matches, &search.step);
    for (int i = 0; i < MIN(search.match_count, limit); i++)
        *APPEND(ret->ids, ret->count) = search.matches[i].id;
    if (search.match_count > limit)
        ret->next = axis == AXIS_ID ? search.matches[limit].position + 1
                                    : search.matches[limit - 1].position;
    return true;
}

bool store_search_jobs(Store *store, const JobFilter *filter, int64_t before, int limit,
                       JobPage *ret, Error *error)
{
    return find_page(store, filter, AXIS_ID, before ? before - 1 : INT64_MAX, limit, ret, error);
}

bool store_changed_jobs(Store *store, const JobFilter *filter, int64_t after_seq, int limit,
                        JobPage *ret, Error *error)
{
    return find_page(store, filter, AXIS_SEQ, MAX(after_seq, 0) + 1, limit, ret, error);
}
