/* Comparisons and histories of simulated jobs, whose true times are known. */
#include "tests/unit/measure/noise.h"

#include <string.h>

#include "compare/compare.h"

#define TRIALS 1000

typedef struct {
    const char *type, *workload, *driver, *checksum;
    double median_ms, variation;
} Source;

static const Source GPU = {"gpu", "first", "r1", "aa", 0.05, 0.015};
static uint64_t state = 3;
static int next_id;

static json_t *draw_job(const Source *source)
{
    double median = source->median_ms * exp(source->variation * next_normal(&state));
    return json_pack("{s:i, s:s, s:s, s:{s:s, s:{s:s, s:s}, s:[{s:s, s:s}],"
                     " s:{s:i, s:{s:f, s:f, s:[f, f]}}}}",
                     "id", ++next_id, "state", "done", "device", "cl0", "result", "workload",
                     source->workload, "environment", "device_type", source->type, "driver",
                     source->driver, "outputs", "dtype", "qasymm8", "canonical_sha256",
                     source->checksum, "timing", "runs", 500, "wall_ms", "median", median, "p90",
                     1.05 * median, "ci95", 0.993 * median, 1.007 * median);
}

static json_t *append_jobs(json_t *jobs, const Source *source, int count)
{
    for (int i = 0; i < count; i++)
        json_array_append_new(jobs, draw_job(source));
    return jobs;
}

static bool verdict_is(const json_t *comparison, const char *verdict)
{
    return strcmp(json_get_string(comparison, "verdict"), verdict) == 0;
}

/* Adds a job to a history that keeps only `earlier` others. */
static const json_t *run_next(json_t *history, const Source *source, size_t earlier)
{
    append_jobs(history, source, 1);
    while (json_array_size(history) > earlier + 1)
        json_array_remove(history, 0);
    return json_array_get(history, earlier);
}

/* In how many of 100 comparisons B is called different, each side having had `earlier` jobs. */
static double called_different(const Source *a, const Source *b, int earlier)
{
    CLEANUP(json_decref) json_t *history_a = append_jobs(json_array(), a, earlier + 1);
    CLEANUP(json_decref)
    json_t *history_b = a == b ? json_incref(history_a) : append_jobs(json_array(), b, earlier);
    int different = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const json_t *job_a = run_next(history_a, a, (size_t)earlier);
        const json_t *job_b = run_next(history_b, b, (size_t)earlier + (a == b));
        CLEANUP(json_decref) json_t *comparison = NULL;
        Error error;
        assert_true(compare_jobs(job_a, job_b, history_a, history_b, &comparison, &error));
        different +=
            verdict_is(comparison, "slower") || (a == b && verdict_is(comparison, "faster"));
    }
    print_message("%s, variation %g, ratio %.2f, %d earlier jobs: %.1f in 100\n", a->type,
                  a->variation, b->median_ms / a->median_ms, earlier, 100.0 * different / TRIALS);
    return 100.0 * different / TRIALS;
}

static void test_repeats_are_not_called_different(void **unused)
{
    (void)unused;
    Source unsteady = GPU, shared_cpu = GPU;
    unsteady.variation = 0.06;
    shared_cpu.type = "cpu";
    shared_cpu.variation = 0.25;
    assert_true(called_different(&GPU, &GPU, 0) <= 2);
    assert_true(called_different(&GPU, &GPU, 28) <= 2);
    assert_true(called_different(&unsteady, &unsteady, 28) <= 2);
    assert_true(called_different(&shared_cpu, &shared_cpu, 28) <= 2);
}

static void test_a_tenth_longer_is_called_slower(void **unused)
{
    (void)unused;
    Source longer = GPU;
    longer.workload = "second";
    longer.median_ms *= 1.1;
    assert_true(called_different(&GPU, &longer, 0) >= 95);
    assert_true(called_different(&GPU, &longer, 28) >= 95);
}

static void test_a_regression_is_not_taken_for_noise(void **unused)
{
    (void)unused;
    Source before = GPU, after = GPU;
    before.type = after.type = "cpu";
    after.median_ms *= 1.5;
    CLEANUP(json_decref)
    json_t *jobs = append_jobs(append_jobs(json_array(), &before, 8), &after, 8);
    CLEANUP(json_decref) json_t *comparison = NULL;
    Error error;
    assert_true(compare_jobs(json_array_get(jobs, 2), json_array_get(jobs, 12), jobs, jobs,
                             &comparison, &error));
    assert_true(verdict_is(comparison, "slower"));
}

static void test_history_flags_steps_but_not_outliers(void **unused)
{
    (void)unused;
    Source outlier = GPU, upgraded = GPU, broken;
    outlier.median_ms *= 2;
    upgraded.median_ms *= 1.15;
    upgraded.variation = 0;
    upgraded.driver = "r2";
    broken = upgraded;
    broken.checksum = "bb";
    CLEANUP(json_decref) json_t *jobs = json_array();
    next_id = 0;
    append_jobs(append_jobs(append_jobs(jobs, &GPU, 100), &outlier, 1), &GPU, 99);
    append_jobs(append_jobs(jobs, &upgraded, 20), &broken, 5);

    CLEANUP(json_decref) json_t *series = history_series(jobs);
    const json_t *flags = json_object_get(json_array_get(series, 0), "flags");
    assert_int_equal(json_array_size(flags), 2);
    const json_t *changed = json_array_get(flags, 0), *step = json_array_get(flags, 1);
    assert_string_equal(json_get_string(changed, "kind"), "output_changed");
    assert_near(json_get_number(changed, "id", 0), 221, 0);
    assert_near(json_get_number(step, "id", 0), 201, 0);
    assert_near(json_get_number(step, "ratio", 0), 1.15, 0.03);
    assert_true(json_is_true(json_object_get(step, "confirmed")));
    const json_t *change = json_array_get(json_object_get(step, "changes"), 0);
    assert_string_equal(json_get_string(change, "field"), "environment.driver");
    assert_string_equal(json_get_string(change, "to"), "r2");
}

static void test_a_history_names_the_memory_s_clock(void **unused)
{
    (void)unused;
    CLEANUP(json_decref) json_t *outlines = json_array();
    for (int i = 0; i < 20; i++) {
        Source source = GPU;
        source.variation = 0;
        source.median_ms *= i < 10 ? 1 : 2;
        CLEANUP(json_decref) json_t *job = draw_job(&source);
        json_object_set_new(json_object_get(job, "result"), "conditions",
                            json_pack("{s:{s:i}}", "after", "memory_mhz", i < 10 ? 2112 : 528));
        json_array_append_new(outlines, compare_outline(job, true));
    }
    CLEANUP(json_decref) json_t *series = history_series(outlines);
    const json_t *change = json_at(series, "0/flags/0/changes/0");
    assert_string_equal(json_get_string(change, "field"), "conditions.after.memory_mhz");
    assert_near(json_get_number(change, "to", 0), 528, 0);
}

static void test_suites_pair_by_workload(void **unused)
{
    (void)unused;
    Source small = GPU, large = GPU, extra = GPU;
    small.variation = large.variation = 0;
    large.workload = "second";
    large.median_ms = 5;
    extra.workload = "third";
    CLEANUP(json_decref) json_t *a = append_jobs(append_jobs(json_array(), &small, 1), &large, 1);
    large.median_ms /= 4;
    CLEANUP(json_decref) json_t *b = append_jobs(append_jobs(json_array(), &large, 1), &extra, 1);
    append_jobs(b, &small, 1);

    CLEANUP(json_decref) json_t *comparison = NULL;
    Error error;
    assert_true(compare_suites(a, b, &comparison, &error));
    assert_near(json_get_number(comparison, "ratio", 0), 0.5, 1e-9);
    assert_true(verdict_is(comparison, "faster"));
    assert_true(verdict_is(json_array_get(json_object_get(comparison, "pairs"), 0), "same"));
    assert_int_equal(json_array_size(json_object_get(json_object_get(comparison, "unpaired"), "b")),
                     1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_repeats_are_not_called_different),
        cmocka_unit_test(test_a_tenth_longer_is_called_slower),
        cmocka_unit_test(test_a_regression_is_not_taken_for_noise),
        cmocka_unit_test(test_history_flags_steps_but_not_outliers),
        cmocka_unit_test(test_suites_pair_by_workload),
        cmocka_unit_test(test_a_history_names_the_memory_s_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
