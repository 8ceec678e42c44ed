/* Migrations, and the search against a plain scan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "base/file.h"
#include "store/jobs/queue.h"
#include "store/jobs/retention.h"
#include "store/jobs/suites.h"
#include "store/schema.h"
#include "store/search/search.h"
#include "store/sql.h"

static Error error;
static char folder[64];

static int open_store(void **state)
{
    strncpy(folder, "/tmp/nnbenchd-store-XXXXXX", sizeof folder);
    return !mkdtemp(folder) || !store_open(folder, (Store **)state, &error);
}

static int remove_store(void **state)
{
    store_free(*state);
    return !folder_remove(folder, &error);
}

static int64_t integer(Store *store, const char *sql)
{
    int64_t value;
    assert_true(sql_integer(store, sql, NULL, &value, &error));
    return value;
}

/* Today's steps, and then up to two more. */
static const char **with_steps(const char *first, const char *second)
{
    const char **steps = NULL;
    size_t count = 0;
    for (const char *const *step = MIGRATIONS; *step; step++)
        *APPEND(steps, count) = *step;
    *APPEND(steps, count) = first;
    *APPEND(steps, count) = second;
    *APPEND(steps, count) = NULL;
    return steps;
}

static void add_job(Store *store, const NewJob *fields)
{
    NewJob job = *fields;
    job.board = "board";
    job.short_request = "{}";
    int64_t id;
    assert_true(store_add_job(store, &job, &id, &error));
}

static void an_upgrade_keeps_the_jobs_and_bars_older_versions(void **state)
{
    Store *store = *state;
    add_job(store, &(NewJob){.device = "cpu"});
    int64_t version = integer(store, "PRAGMA user_version");
    CLEANUP(free) const char **steps = with_steps("ALTER TABLE jobs ADD extra DEFAULT 7", NULL);
    for (int pass = 0; pass < 2; pass++) {
        assert_true(schema_check(store, steps, &error));
        assert_true(schema_upgrade(store, steps, &error));
    }
    assert_int_equal(integer(store, "PRAGMA user_version"), version + 1);
    assert_int_equal(integer(store, "SELECT extra FROM jobs"), 7);
    assert_false(schema_check(store, MIGRATIONS, &error));
    assert_non_null(strstr(error.detail, "newer"));
}

static void a_failed_upgrade_changes_nothing(void **state)
{
    Store *store = *state;
    add_job(store, &(NewJob){.device = "cpu"});
    int64_t version = integer(store, "PRAGMA user_version");
    CLEANUP(free) const char **steps = with_steps("DELETE FROM jobs", "DROP TABLE absent");
    assert_false(schema_upgrade(store, steps, &error));
    assert_int_equal(integer(store, "PRAGMA user_version"), version);
    assert_int_equal(integer(store, "SELECT count(*) FROM jobs"), 1);
}

static unsigned draws = 1;

static int draw(int count)
{
    return rand_r(&draws) % count;
}

static const char *const STATES[] = {"queued", "running", "done", "failed", "cancelled"};
static const char *const NAMES[] = {"a", "b", "c", "none"};

/* "a" is common enough for a bitmap, and "c" rare enough for a list. */
static const char *draw_name(void)
{
    int number = draw(100);
    return NAMES[(number >= 70) + (number >= 97)];
}

/* Ids and `seq` skip ahead, so that they cross blocks and leave some out. Times go back and forth.
 */
static void add_random_jobs(Store *store, int count)
{
    int64_t suite = 0, id = 0;
    assert_true(store_begin(store, &error) && store_add_suite(store, NULL, &suite, &error));
    assert_true(sql_run(store, "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'jobs'",
                        VALUES(SQL_INTEGER(draw(2) * draw(150000))), &error));
    store->seq += count > 10 ? draw(150000) : 0;
    for (int i = 0; i < count; i++) {
        CLEANUP(json_decref) json_t *tags = json_pack("[s,s]", draw_name(), draw_name());
        NewJob job = {.board = draw_name(),
                      .device = draw_name(),
                      .workload = draw_name(),
                      .short_request = "{}",
                      .tags = tags,
                      .suite = draw(2) ? suite : 0};
        *(draw(4) ? &job.op : &job.model) = draw_name();
        assert_true(store_add_job(store, &job, &id, &error));
        assert_true(sql_run(store, "UPDATE jobs SET created_at = ? WHERE id = ?",
                            VALUES(SQL_INTEGER(suite % 5 * 1000 + i), SQL_INTEGER(id)), &error));
    }
    assert_true(store_end(store, true, &error));
}

static void change_random_jobs(Store *store, int count)
{
    CLEANUP(json_decref) json_t *open = NULL;
    assert_true(sql_objects(store, "SELECT id FROM jobs WHERE state IN ('queued', 'running')", NULL,
                            &open, &error));
    for (int i = 0; i < count && json_array_size(open); i++) {
        const json_t *job = json_array_get(open, draw((int)json_array_size(open)));
        int64_t id = json_integer_value(json_object_get(job, "id"));
        CLEANUP(json_decref)
        json_t *outcome = json_pack("{s:s,s:{s:s}}", "state", STATES[1 + draw(4)], "result",
                                    "workload", draw_name());
        assert_true(store_finish_job(store, id, outcome, &error));
    }
}

static const char *draw_filter(void)
{
    return draw(4) ? NULL : (draw(10) ? draw_name() : "none");
}

static json_t *scan(Store *store, const JobFilter *filter, bool by_seq, int64_t start)
{
    json_t *jobs;
    assert_true(sql_objects(
        store,
        "SELECT id FROM jobs WHERE state = coalesce(?1, state) AND op IS coalesce(?2, op)"
        " AND model IS coalesce(?3, model) AND device = coalesce(?4, device)"
        " AND board = coalesce(?5, board) AND workload = coalesce(?6, workload)"
        " AND suite IS coalesce(?7, suite) AND created_at >= ?8"
        " AND (?9 ISNULL OR id IN (SELECT job FROM job_tags WHERE tag = ?9))"
        " AND iif(?10, seq > ?11, id < ?11 OR NOT ?11) ORDER BY iif(?10, seq, -id)",
        VALUES(SQL_TEXT(filter->state), SQL_TEXT(filter->op), SQL_TEXT(filter->model),
               SQL_TEXT(filter->device), SQL_TEXT(filter->board), SQL_TEXT(filter->workload),
               SQL_ID(filter->suite), SQL_INTEGER(filter->since_ms), SQL_TEXT(filter->tag),
               SQL_INTEGER(by_seq), SQL_INTEGER(start)),
        &jobs, &error));
    return jobs;
}

/* Gives the number of matches. */
static size_t check_random_search(Store *store)
{
    JobFilter filter = {draw(3) ? NULL : STATES[draw(5)],
                        draw_filter(),
                        draw_filter(),
                        draw_filter(),
                        draw_filter(),
                        draw_filter(),
                        draw_filter(),
                        .suite = draw(6) ? 0 : draw(12),
                        .since_ms = draw(3) ? 0 : draw(5000)};
    bool by_seq = draw(2);
    int64_t position = draw(2) ? 0 : draw((int)store_seq(store));
    int limit = 1 + draw(150);
    CLEANUP(json_decref) json_t *expected = scan(store, &filter, by_seq, position);
    size_t found = 0;
    do {
        CLEANUP(job_page_done) JobPage page = {0};
        assert_true((by_seq ? store_changed_jobs : store_search_jobs)(store, &filter, position,
                                                                      limit, &page, &error));
        for (int i = 0; i < page.count; i++)
            assert_int_equal(page.ids[i], json_integer_value(json_object_get(
                                              json_array_get(expected, found++), "id")));
        position = page.next;
        assert_int_equal(position != 0, found < json_array_size(expected));
        assert_true(page.count == limit || !position);
    } while (position);
    return found;
}

static void delete_all_but(Store *store, Retention retention)
{
    for (bool more = true; more;)
        assert_true(store_apply_retention(store, &retention, &more, &error));
}

static void any_search_finds_what_a_scan_finds(void **state)
{
    Store *store = *state;
    assert_true(sql_script(store, "PRAGMA synchronous = OFF", &error));
    size_t found = 0;
    for (int round = 1; round <= 12; round++) {
        add_random_jobs(store, round == 3 ? 1800 : 1 + draw(round % 2 ? 200 : 10));
        change_random_jobs(store, draw(100));
        if (round % 4 == 0) {
            assert_true(store_cancel_suite(store, round - 1, &error));
            delete_all_but(store, (Retention){.max_jobs = 600});
        }
        for (int i = 0; i < 30; i++)
            found += check_random_search(store);
    }
    assert_true(found > 10000);
    assert_true(integer(store, "SELECT count(*) FROM job_sets WHERE length(members) = 8192"));
}

static void deleted_jobs_leave_nothing_in_the_index(void **state)
{
    Store *store = *state;
    add_random_jobs(store, 200);
    add_random_jobs(store, 200);
    assert_true(
        store_end(store,
                  store_begin(store, &error) &&
                      sql_script(store, "UPDATE jobs SET state = 'done', seq = next_seq()", &error),
                  &error));
    assert_true(integer(store, "SELECT count(*) FROM job_sets"));
    assert_true(store_end(
        store, store_begin(store, &error) && sql_script(store, "DELETE FROM jobs", &error),
        &error));
    assert_int_equal(integer(store, "SELECT count(*) FROM job_sets"), 0);
}

static void a_rolled_back_change_uses_up_no_seq(void **state)
{
    Store *store = *state;
    assert_true(store_begin(store, &error));
    add_job(store, &(NewJob){.device = "cpu"});
    assert_false(store_end(store, false, &error));
    add_job(store, &(NewJob){.device = "cpu"});
    assert_int_equal(store_seq(store), 1);
    assert_int_equal(integer(store, "SELECT sum(jobs) FROM job_counts"), 1);
}

#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, open_store, remove_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_upgrade_keeps_the_jobs_and_bars_older_versions),
        STORE_TEST(a_failed_upgrade_changes_nothing),
        STORE_TEST(any_search_finds_what_a_scan_finds),
        STORE_TEST(deleted_jobs_leave_nothing_in_the_index),
        STORE_TEST(a_rolled_back_change_uses_up_no_seq),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
