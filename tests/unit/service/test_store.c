/* Migrations, and the search against a plain scan. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "base/file.h"
#include "store/jobs/jobs.h"
#include "store/jobs/search.h"
#include "store/schema.h"
#include "store/sql.h"

#define JOB_COUNT 600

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

/* Job n has the device for n % 2, the operator for n % 3 and the tag for n % 5. */
static const char *const DEVICES[] = {"cpu", "cl0", NULL};
static const char *const OPERATORS[] = {"add", "mul", "sub", NULL};
static const char *const TAGS[] = {"a", "b", "c", "d", "e", NULL};

static void check_search(Store *store, int device, int op, int tag)
{
    JobFilter filter = {.device = DEVICES[device], .op = OPERATORS[op], .tag = TAGS[tag]};
    int64_t before = 0;
    int found = 0, expected = 0;
    int64_t ids[JOB_COUNT] = {0};
    do {
        CLEANUP(job_page_done) JobPage page = {0};
        assert_true(store_search_jobs(store, &filter, before, 7, &page, &error));
        assert_true(page.count == 7 || !page.next);
        for (int i = 0; i < page.count && found < JOB_COUNT; i++)
            ids[found++] = page.ids[i];
        before = page.next;
    } while (before);

    for (int n = JOB_COUNT; n > 0; n--)
        if ((!filter.device || n % 2 == device) && (!filter.op || n % 3 == op) &&
            (!filter.tag || n % 5 == tag))
            assert_int_equal(ids[expected++], n);
    assert_int_equal(found, expected);
}

static void every_mix_of_filters_finds_what_a_scan_finds(void **state)
{
    Store *store = *state;
    assert_true(store_begin(store, &error));
    for (int n = 1; n <= JOB_COUNT; n++) {
        CLEANUP(json_decref) json_t *tags = json_pack("[s]", TAGS[n % 5]);
        add_job(store, &(NewJob){.device = DEVICES[n % 2], .op = OPERATORS[n % 3], .tags = tags});
    }
    assert_true(store_end(store, true, &error));
    for (int device = 0; device <= 2; device++)
        for (int op = 0; op <= 3; op++)
            for (int tag = 0; tag <= 5; tag++)
                check_search(store, device, op, tag);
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
        STORE_TEST(every_mix_of_filters_finds_what_a_scan_finds),
        STORE_TEST(a_rolled_back_change_uses_up_no_seq),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
