/* The cache of the reference's results keeps to its budget, and never gives back damaged bytes. */
#include <fcntl.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>
#undef fail

#include "base/file.h"
#include "base/memory.h"
#include "daemon/worker/reference_cache.h"

#define ENTRY_BYTES 1000
#define BUDGET_BYTES 4500
#define COSTLY_MS 1000

static char folder[64];
static ReferenceCache cache;

static int open_cache(void **state)
{
    (void)state;
    strncpy(folder, "/tmp/nnbenchd-references-XXXXXX", sizeof folder);
    if (!mkdtemp(folder))
        return 1;
    cache = reference_cache_open(folder, BUDGET_BYTES);
    return 0;
}

static int remove_cache(void **state)
{
    (void)state;
    Error error;
    reference_cache_done(&cache);
    return !folder_remove(folder, &error);
}

static void store(char letter)
{
    char bytes[ENTRY_BYTES];
    memset(bytes, letter, sizeof bytes);
    Digest key = digest_of(&letter, 1);
    reference_cache_store(&cache, &key, bytes, sizeof bytes, COSTLY_MS);
}

static bool holds(char letter)
{
    Digest key = digest_of(&letter, 1);
    size_t size;
    CLEANUP(free) char *bytes = reference_cache_load(&cache, &key, &size);
    return bytes && size == ENTRY_BYTES && bytes[0] == letter && bytes[size - 1] == letter;
}

static glob_t entries(void)
{
    CLEANUP(free) char *pattern = must_format("%s/*", cache.folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    return found;
}

/* File times are too coarse to tell apart what a test does in a row. */
static void let_a_minute_pass(void)
{
    glob_t found = entries();
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        assert_int_equal(stat(found.gl_pathv[i], &status), 0);
        status.st_mtim.tv_sec -= 60;
        struct timespec times[] = {status.st_mtim, status.st_mtim};
        assert_int_equal(utimensat(AT_FDCWD, found.gl_pathv[i], times, 0), 0);
    }
    globfree(&found);
}

static void the_entry_that_was_used_longest_ago_makes_room(void **state)
{
    (void)state;
    for (const char *letter = "abcd"; *letter; letter++) {
        store(*letter);
        let_a_minute_pass();
    }
    assert_true(holds('a'));
    store('e');
    for (const char *letter = "abcde"; *letter; letter++)
        assert_int_equal(holds(*letter), *letter != 'b');
}

static void a_damaged_entry_is_a_miss(void **state)
{
    (void)state;
    store('a');
    glob_t found = entries();
    CLEANUP(free) char *bytes = NULL;
    size_t size;
    Error error;
    assert_true(file_read(found.gl_pathv[0], BUDGET_BYTES, &bytes, &size, &error));
    bytes[ENTRY_BYTES / 2] ^= 1;
    for (size_t kept = size; kept > 0; kept /= 8) {
        assert_true(file_replace(found.gl_pathv[0], bytes, kept, &error));
        Digest key = digest_of("a", 1);
        assert_null(reference_cache_load(&cache, &key, &(size_t){0}));
    }
    globfree(&found);
    store('a');
    assert_true(holds('a'));
}

#define CACHE_TEST(test) cmocka_unit_test_setup_teardown(test, open_cache, remove_cache)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CACHE_TEST(the_entry_that_was_used_longest_ago_makes_room),
        CACHE_TEST(a_damaged_entry_is_a_miss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
