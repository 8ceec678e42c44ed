/* Each filter has an index that lists its jobs by id. A search leapfrogs through those lists: each
 * in turn skips to its newest id at or below the candidate, until all agree. So the rarest filter
 * sets the cost, whichever it is. SQLite's planner would pick one index by its averages, and scan
 * a million rows when the guess is wrong. */
#include "store/jobs/search.h"

#include "store/sql.h"

#define MAX_STEPS 100000
#define MAX_TERMS 8

/* Its statement gives the newest matching id that is at most ?2. */
typedef struct {
    const char *seek;
    SqlValue value;
} Term;

#define SEEK(column)                                                                               \
    "SELECT max(id) FROM jobs INDEXED BY jobs_by_" column " WHERE " column " = ?1 AND id <= ?2"

static int list_terms(const JobFilter *filter, Term *terms)
{
    const Term all[MAX_TERMS] = {
        {SEEK("workload"), SQL_TEXT(filter->workload)},
        {SEEK("suite"), SQL_ID(filter->suite)},
        {"SELECT max(job) FROM job_tags WHERE tag = ?1 AND job <= ?2", SQL_TEXT(filter->tag)},
        {SEEK("model"), SQL_TEXT(filter->model)},
        {SEEK("op"), SQL_TEXT(filter->op)},
        {SEEK("board"), SQL_TEXT(filter->board)},
        {SEEK("device"), SQL_TEXT(filter->device)},
        {SEEK("state"), SQL_TEXT(filter->state)},
    };
    int count = 0;
    for (int i = 0; i < MAX_TERMS; i++)
        if (all[i].value.text || all[i].value.integer)
            terms[count++] = all[i];
    if (!count)
        terms[count++] = (Term){"SELECT max(id) FROM jobs WHERE id <= ?2", SQL_ID(0)};
    return count;
}

/* No job below this id is recent enough, even if the calendar has jumped about. 0 if none is. */
static bool find_lowest_id(Store *store, int64_t since_ms, int64_t *ret, Error *error)
{
    *ret = 1;
    return !since_ms || sql_integer(store,
                                    "SELECT id FROM jobs WHERE high_water_at >= ?"
                                    " ORDER BY high_water_at, id LIMIT 1",
                                    VALUES(SQL_INTEGER(since_ms)), ret, error);
}

static bool is_recent(Store *store, int64_t id, int64_t since_ms, int64_t *ret, Error *error)
{
    *ret = true;
    return !since_ms || sql_integer(store, "SELECT created_at >= ? FROM jobs WHERE id = ?",
                                    VALUES(SQL_INTEGER(since_ms), SQL_INTEGER(id)), ret, error);
}

bool store_search_jobs(Store *store, const JobFilter *filter, int64_t before, int limit,
                       JobPage *ret, Error *error)
{
    Term terms[MAX_TERMS];
    int term_count = list_terms(filter, terms);
    int64_t lowest;
    if (!find_lowest_id(store, filter->since_ms, &lowest, error))
        return false;

    int64_t candidate = before ? before - 1 : INT64_MAX;
    int agreeing = 0;
    for (int step = 0; lowest; step++) {
        const Term *term = &terms[step % term_count];
        int64_t id, recent;
        if (!sql_integer(store, term->seek, VALUES(term->value, SQL_INTEGER(candidate)), &id,
                         error))
            return false;
        if (id < lowest)
            break;
        agreeing = id == candidate ? agreeing + 1 : 1;
        candidate = id;
        if (step >= MAX_STEPS) {
            ret->next = id + 1;
            break;
        }
        if (agreeing < term_count)
            continue;
        if (!is_recent(store, id, filter->since_ms, &recent, error))
            return false;
        if (recent && ret->count == limit) {
            ret->next = id + 1;
            break;
        }
        if (recent)
            *APPEND(ret->ids, ret->count) = id;
        candidate--;
        agreeing = 0;
    }
    return true;
}

bool store_changed_jobs(Store *store, const JobFilter *filter, int64_t after_seq, int limit,
                        JobPage *ret, Error *error)
{
    CLEANUP(rows_done)
    Rows rows =
        sql_query(store,
                  "SELECT id, seq, (?1 IS NULL OR state = ?1) AND (?2 IS NULL OR op = ?2)"
                  " AND (?3 IS NULL OR model = ?3) AND (?4 IS NULL OR device = ?4)"
                  " AND (?5 IS NULL OR board = ?5) AND (?6 IS NULL OR workload = ?6)"
                  " AND (?7 IS NULL OR suite = ?7) AND (?8 IS NULL OR created_at >= ?8)"
                  " AND (?9 IS NULL OR EXISTS (SELECT 1 FROM job_tags WHERE tag = ?9 AND job = id))"
                  " FROM jobs WHERE seq > ?10 ORDER BY seq",
                  VALUES(SQL_TEXT(filter->state), SQL_TEXT(filter->op), SQL_TEXT(filter->model),
                         SQL_TEXT(filter->device), SQL_TEXT(filter->board),
                         SQL_TEXT(filter->workload), SQL_ID(filter->suite),
                         SQL_ID(filter->since_ms), SQL_TEXT(filter->tag), SQL_INTEGER(after_seq)));
    for (int step = 0; rows_next(&rows); step++) {
        bool matches = row_integer(&rows, 2);
        if (step >= MAX_STEPS || (matches && ret->count == limit)) {
            ret->next = after_seq;
            break;
        }
        if (matches)
            *APPEND(ret->ids, ret->count) = row_integer(&rows, 0);
        after_seq = row_integer(&rows, 1);
    }
    return rows_check(&rows, error);
}
