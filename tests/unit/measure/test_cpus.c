#include "tests/unit/measure/noise.h"

#include <string.h>

#include "base/file.h"
#include "daemon/board/cpus.h"

/* `speeds` has eight cores' values of `file`; `expected` is a list, or the start of an error. */
static void assert_choice(const char *file, const int speeds[8], const char *choice,
                          const char *expected)
{
    char root[] = "/tmp/nnbenchd-cpus-XXXXXX";
    Error error;
    assert_non_null(mkdtemp(root));
    for (int cpu = 0; file && cpu < 8; cpu++) {
        CLEANUP(free) char *folder = must_format("%s/devices/system/cpu/cpu%d/cpufreq", root, cpu);
        CLEANUP(free) char *path = must_format("%s/../%s", folder, file);
        CLEANUP(free) char *text = must_format("%d\n", speeds[cpu]);
        assert_true(folder_create(folder, &error) &&
                    file_replace(path, text, strlen(text), &error));
    }
    cpu_set_t allowed, chosen;
    assert_true(cpu_list_parse("0-7", &allowed));
    CLEANUP(free)
    char *text = cpus_choose(root, choice, &allowed, &chosen, &error) ? cpu_list_text(&chosen)
                                                                      : must_strdup(error.detail);
    assert_true(folder_remove(root, &error));
    assert_string_equal(text, expected);
}

static void test_big_and_little(void **unused)
{
    (void)unused;
    const int two_big_clusters[] = {414, 414, 414, 414, 1002, 1002, 1024, 1024};
    assert_choice("cpu_capacity", two_big_clusters, "big", "4-7");
    assert_choice("cpu_capacity", two_big_clusters, "little", "0-3");
    assert_choice("cpu_capacity", two_big_clusters, "all", "0-7");
    const int big_in_the_middle[] = {1400, 2000, 2000, 1400, 1400, 1400, 2000, 1400};
    assert_choice("cpufreq/cpuinfo_max_freq", big_in_the_middle, "big", "1-2,6");
}

static void test_like_cores_are_all_used(void **unused)
{
    (void)unused;
    const int favoured_cores[] = {4800, 4800, 5000, 5000, 4800, 4800, 4800, 4800};
    assert_choice("cpufreq/cpuinfo_max_freq", favoured_cores, "big", "0-7");
    assert_choice("cpufreq/cpuinfo_max_freq", favoured_cores, "little", "0-7");
    assert_choice(NULL, NULL, "big", "0-7");
}

static void test_lists(void **unused)
{
    (void)unused;
    assert_choice(NULL, NULL, "0,6-11", "0,6-7");
    assert_choice(NULL, NULL, "9", "worker_cpus is 9, but the daemon may only use cores 0-7");
    cpu_set_t cpus;
    assert_false(cpu_list_parse("7-4", &cpus));
    assert_false(cpu_list_parse("fast", &cpus));
    assert_false(cpu_list_parse("0-99999", &cpus));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_big_and_little),
        cmocka_unit_test(test_like_cores_are_all_used),
        cmocka_unit_test(test_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
