#include "store/search/index.h"

#include <string.h>

#include "base/log.h"
#include "store/search/schema.h"

#define MAX_LAG 64
#define BATCH_JOBS 4096

/* Of searchable_jobs and outdated_jobs. From COLUMN_FILTERS on, each is named after its filter. */
enum { COLUMN_ID, COLUMN_SEQ, COLUMN_CREATED, COLUMN_TAGS, COLUMN_FILTERS };

typedef struct {
    int64_t positions[2]; /* on each axis */
    int64_t created_ms;
} Member;

typedef struct {
    char *term;
    Member *members;
    size_t count;
} Group;

/* Jobs by term, so that each stored block is rewritten once for all of them. */
typedef struct {
    json_t *group_of_term;
    Group *groups;
    size_t group_count;
    int job_count;
    int64_t last_seq;
} Batch;

static void batch_done_at_exit(Batch *batch)
{
    for (size_t i = 0; i < batch->group_count; i++) {
        free(batch->groups[i].term);
        free(batch->groups[i].members);
    }
    free(batch->groups);
    json_decref(batch->group_of_term);
}

char *index_term(const char *filter, const char *value)
{
    char *term = must_calloc(strlen(filter) + strlen(value) + 2, 1);
    stpcpy(stpcpy(stpcpy(term, filter), "="), value);
    return term;
}

static void add_member(Batch *batch, const char *term, Member member)
{
    size_t number = (size_t)json_get_number(batch->group_of_term, term, (double)batch->group_count);
    if (number >= batch->group_count) {
        json_object_set_new_nocheck(batch->group_of_term, term, json_integer((json_int_t)number));
        *APPEND(batch->groups, batch->group_count) = (Group){must_strdup(term)};
    }
    Group *group = &batch->groups[number];
    *APPEND(group->members, group->count) = member;
}

static void add_filter(Batch *batch, const char *filter, const char *value, Member member)
{
    if (!value)
        return;
    CLEANUP(free) char *term = index_term(filter, value);
    add_member(batch, term, member);
}

static bool read_batch(Store *store, const char *sql, int64_t after, Batch *batch, Error *error)
{
    batch->group_of_term = json_object();
    CLEANUP(rows_done)
    Rows rows = sql_query(store, sql, VALUES(SQL_INTEGER(after), SQL_INTEGER(BATCH_JOBS)));
    for (; rows_next(&rows); batch->job_count++) {
        batch->last_seq = row_integer(&rows, COLUMN_SEQ);
        Member member = {{[AXIS_ID] = row_integer(&rows, COLUMN_ID), [AXIS_SEQ] = batch->last_seq},
                         row_integer(&rows, COLUMN_CREATED)};
        add_member(batch, TERM_ALL, member);
        for (int i = COLUMN_FILTERS; i < sqlite3_column_count(rows.statement); i++)
            add_filter(batch, sqlite3_column_name(rows.statement, i), row_text(&rows, i), member);
        CLEANUP(json_decref) json_t *tags = row_parse(&rows, COLUMN_TAGS);
        for (size_t i = 0; i < json_array_size(tags); i++)
            add_filter(batch, "tag", json_string_value(json_array_get(tags, i)), member);
    }
    return rows_check(&rows, error);
}

typedef struct {
    Axis axis;
    const char *term;
    int64_t block;
} Place;

#define AT_PLACE " FROM job_sets WHERE axis = ? AND term = ? AND block = ?"
#define PLACE(place) SQL_INTEGER((place).axis), SQL_TEXT((place).term), SQL_INTEGER((place).block)

static bool load_block(Store *store, Place place, Block *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows = sql_query(store, "SELECT members" AT_PLACE, VALUES(PLACE(place)));
    const void *bytes = rows_next(&rows) ? sqlite3_column_blob(rows.statement, 0) : NULL;
    size_t size = bytes ? (size_t)MIN(sqlite3_column_bytes(rows.statement, 0), BLOCK_BYTES) : 0;
    if (bytes)
        memcpy(ret, bytes, size);
    block_decode(ret, size);
    return rows_check(&rows, error);
}

static bool save_block(Store *store, Place place, const Block *block, Error *error)
{
    uint8_t bytes[BLOCK_BYTES];
    size_t size = block_encode(block, bytes);
    if (!size)
        return sql_run(store, "DELETE" AT_PLACE, VALUES(PLACE(place)), error);
    return sql_run(store,
                   "INSERT INTO job_sets VALUES (?1, ?2, ?3, ?4)"
                   " ON CONFLICT DO UPDATE SET members = ?4",
                   VALUES(PLACE(place), SQL_BLOB(bytes, size)), error);
}

/* A time is not lowered when its job goes, but only forgotten with the last of the 64. */
static bool update_times(Store *store, Place place, const Block *all, Group group, Error *error)
{
    place.term = TERM_CREATED;
    Block times;
    if (!load_block(store, place, &times, error))
        return false;
    for (size_t i = 0; i < group.count; i++) {
        int64_t word = group.members[i].positions[place.axis] % BLOCK_BITS / WORD_BITS;
        int64_t latest_ms = MAX((int64_t)times.words[word], group.members[i].created_ms);
        times.words[word] = all->words[word] ? (uint64_t)MAX(latest_ms, 1) : 0;
    }
    return save_block(store, place, &times, error);
}

static bool update_block(Store *store, Place place, Group group, bool joining, Error *error)
{
    Block block;
    if (!load_block(store, place, &block, error))
        return false;
    for (size_t i = 0; i < group.count; i++)
        block_put(&block, (int)(group.members[i].positions[place.axis] % BLOCK_BITS), joining);
    return save_block(store, place, &block, error) &&
           (strcmp(place.term, TERM_ALL) != 0 || update_times(store, place, &block, group, error));
}

/* Moves the members that share the first one's block to the front, and gives their count. */
static size_t gather_block(Group group, Axis axis)
{
    int64_t block = group.members[0].positions[axis] / BLOCK_BITS;
    size_t count = 0;
    for (size_t i = 0; i < group.count; i++) {
        Member member = group.members[i];
        if (member.positions[axis] / BLOCK_BITS != block)
            continue;
        group.members[i] = group.members[count];
        group.members[count++] = member;
    }
    return count;
}

static bool apply_batch(Store *store, const Batch *batch, bool joining, Error *error)
{
    for (size_t i = 0; i < batch->group_count; i++) {
        for (Axis axis = AXIS_ID; axis <= AXIS_SEQ; axis++) {
            for (Group rest = batch->groups[i]; rest.count;) {
                Group part = {rest.term, rest.members, gather_block(rest, axis)};
                Place place = {axis, rest.term, part.members[0].positions[axis] / BLOCK_BITS};
                if (!update_block(store, place, part, joining, error))
                    return false;
                rest = (Group){rest.term, rest.members + part.count, rest.count - part.count};
            }
        }
    }
    return true;
}

/* The table is only ever emptied whole, so its rowids count from 1. */
static bool remove_outdated(Store *store, Error *error)
{
    for (int64_t done = 0;; done += BATCH_JOBS) {
        CLEANUP(batch_done) Batch batch = {0};
        if (!read_batch(store, "SELECT * FROM outdated_jobs WHERE rowid > ? ORDER BY rowid LIMIT ?",
                        done, &batch, error) ||
            !apply_batch(store, &batch, false, error))
            return false;
        if (batch.job_count < BATCH_JOBS)
            return sql_run(store, "DELETE FROM outdated_jobs", NULL, error);
    }
}

/* Indexes a batch of the changed jobs, once their older selves are out of the sets. */
static bool advance(Store *store, Error *error)
{
    int64_t indexed_seq;
    CLEANUP(batch_done) Batch batch = {0};
    return remove_outdated(store, error) &&
           sql_integer(store, "SELECT " INDEXED_SEQ, NULL, &indexed_seq, error) &&
           read_batch(store, "SELECT * FROM searchable_jobs WHERE seq > ? ORDER BY seq LIMIT ?",
                      indexed_seq, &batch, error) &&
           apply_batch(store, &batch, true, error) &&
           sql_run(store, "UPDATE settings SET value = ? WHERE name = 'indexed_seq'",
                   VALUES(SQL_INTEGER(batch.job_count < BATCH_JOBS ? store->seq : batch.last_seq)),
                   error);
}

static bool find_lag(Store *store, int64_t *ret, Error *error)
{
    return sql_integer(store, "SELECT ? - " INDEXED_SEQ " + (SELECT count(*) FROM outdated_jobs)",
                       VALUES(SQL_INTEGER(store->seq)), ret, error);
}

bool store_update_index(Store *store, Error *error)
{
    for (int64_t lag; store->index_is_open;) {
        if (!find_lag(store, &lag, error))
            return false;
        if (lag < MAX_LAG)
            break;
        if (!advance(store, error))
            return false;
    }
    return true;
}

bool store_open_index(Store *store, Error *error)
{
    int64_t lag;
    if (!find_lag(store, &lag, error))
        return false;
    if (lag > BATCH_JOBS)
        log_info("indexing the stored jobs, which is done once");
    bool advanced = true;
    while (advanced && lag >= MAX_LAG)
        advanced = store_end(store, store_begin(store, error) && advance(store, error), error) &&
                   find_lag(store, &lag, error);
    /* On a full disk searches are slower, until a commit has room to catch up. */
    if (!advanced && error->kind != ERROR_NO_SPACE)
        return fail_within(error, "cannot index the stored jobs");
    store->index_is_open = true;
    return true;
}
