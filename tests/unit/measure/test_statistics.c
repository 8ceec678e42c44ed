#include "tests/unit/measure/noise.h"

#include "base/memory.h"
#include "base/statistics.h"

#define TRIALS 1000
#define LONGEST 1000

typedef struct {
    const char *name;
    double correlation; /* of neighbours */
    double outlier_share;
    size_t count;
} SeriesKind;

/* Log-normal about 1, as run times roughly are; an outlier takes 3 to 13 times as long. */
static void draw_series(const SeriesKind *kind, uint64_t *state, double *ret)
{
    double level = next_normal(state), fresh = sqrt(1 - kind->correlation * kind->correlation);
    for (size_t i = 0; i < kind->count; i++) {
        level = kind->correlation * level + fresh * next_normal(state);
        bool outlier = next_uniform(state) < kind->outlier_share;
        ret[i] = exp(0.1 * level) * (outlier ? 3 + 10 * next_uniform(state) : 1);
    }
}

/* Outliers all lie above the median, which is where the rest reach half of the whole. */
static double true_median(const SeriesKind *kind)
{
    double low = 0, high = 3;
    while (high - low > 1e-9) {
        double middle = (low + high) / 2;
        if ((1 - kind->outlier_share) * erfc(-middle / M_SQRT2) / 2 < 0.5)
            low = middle;
        else
            high = middle;
    }
    return exp(0.1 * low);
}

static void test_interval_covers_the_median(void **unused)
{
    (void)unused;
    static const SeriesKind kinds[] = {
        {"independent", 0, 0, 20},
        {"independent", 0, 0, 500},
        {"correlated 0.5", 0.5, 0, 100},
        {"correlated 0.9", 0.9, 0, 300},
        {"correlated 0.97", 0.97, 0, 1000},
        {"10% outliers", 0, 0.1, 200},
        {"correlated 0.8, 5% outliers", 0.8, 0.05, 300},
    };
    uint64_t state = 1;
    for (const SeriesKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        double series[LONGEST], median = true_median(kind);
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            draw_series(kind, &state, series);
            Interval interval = summarize(series, kind->count).ci95;
            covered += interval.low <= median && median <= interval.high;
        }
        print_message("%s, %zu samples: %.1f%%\n", kind->name, kind->count,
                      100.0 * covered / TRIALS);
        assert_in_range(covered, TRIALS * 90 / 100, TRIALS * 99 / 100);
    }
}

/* The expected values are NumPy's. */
static void test_summary(void **unused)
{
    (void)unused;
    const double values[] = {5, 1, 4, 2, 3, 100, 6, 7};
    Summary summary = summarize(values, COUNT_OF(values));
    assert_near(summary.median, 4.5, 0);
    assert_near(summary.min, 1, 0);
    assert_near(summary.max, 100, 0);
    assert_near(summary.mean, 16, 1e-12);
    assert_near(summary.p90, 34.9, 1e-9);
    assert_near(summary.p99, 93.49, 1e-9);
    assert_near(summary.stddev, 34, 1e-9);
}

static void test_few_or_equal_values(void **unused)
{
    (void)unused;
    Summary one = summarize((double[]){2}, 1);
    assert_true(one.median == 2 && one.stddev == 0 && one.ci95.low == 2 && one.ci95.high == 2);
    Summary three = summarize((double[]){3, 1, 2}, 3);
    assert_true(three.ci95.low == 1 && three.ci95.high == 3);
    Summary equal = summarize((double[]){0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}, 7);
    assert_true(equal.mean == 0.1 && relative_precision(&equal) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_interval_covers_the_median),
        cmocka_unit_test(test_summary),
        cmocka_unit_test(test_few_or_equal_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
