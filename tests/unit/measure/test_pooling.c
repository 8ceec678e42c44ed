/* Suites of simulated repeats, whose true times are known, on boards that misbehave in turn. */
#include "tests/unit/measure/noise.h"

#include "compare/pooling.h"

#define TRIALS 1000

/* Deviations are of a time's logarithm. */
typedef struct {
    const char *name, *type;
    double time_ms, scatter;
    double between_suites; /* the deviation of what a suite's repeats share */
    double slope, walk;    /* drift from each job to the next: steady, and at random */
    double outliers;       /* the share of jobs that take 10% to 100% longer */
    double wander_ms;      /* the range of a launch's cost, which is drawn for each suite */
    int repeats;
} Board;

static uint64_t state;

static json_t *draw_suite(const Board *board, double slowdown, double *drift)
{
    json_t *jobs = json_array();
    double shared = board->between_suites * next_normal(&state);
    double launch_ms = board->wander_ms * next_uniform(&state);
    for (int i = 0; i < (board->repeats ?: 5); i++) {
        *drift += board->slope + board->walk * next_normal(&state);
        double ms = launch_ms + board->time_ms * slowdown *
                                    exp(shared + *drift + board->scatter * next_normal(&state));
        if (next_uniform(&state) < board->outliers)
            ms *= 1.1 + 0.9 * next_uniform(&state);
        json_array_append_new(jobs, json_pack("{s:{s:{s:s}, s:{s:i, s:{s:f, s:f, s:[f, f]}}}}",
                                              "result", "environment", "device_type", board->type,
                                              "timing", "runs", 150, "wall_ms", "median", ms, "p90",
                                              1.02 * ms, "ci95", 0.997 * ms, 1.003 * ms));
    }
    return jobs;
}

/* In how many of 100 comparisons B is called slower, or, without a slowdown, different. */
static double alarms(const Board *board, double slowdown)
{
    int count = 0;
    state = 17;
    for (int trial = 0; trial < TRIALS; trial++) {
        double drift = 0;
        CLEANUP(json_decref) json_t *a = draw_suite(board, 1, &drift);
        CLEANUP(json_decref) json_t *b = draw_suite(board, slowdown, &drift);
        Estimate difference = pool_repeats(a, b, "wall_ms").difference;
        count += difference_is_real(difference) && (slowdown == 1 || difference.value > 0);
    }
    print_message("%s, ratio %.2f: %.1f in 100\n", board->name, slowdown, 100.0 * count / TRIALS);
    return 100.0 * count / TRIALS;
}

static void test_a_steady_gpu_resolves_three_percent(void **unused)
{
    (void)unused;
    static const Board boards[] = {
        {"steady", "gpu", 0.29, 0.001},
        {"less steady", "gpu", 5, 0.004, .between_suites = 0.002},
        {"outliers", "gpu", 0.29, 0.001, .outliers = 0.1},
        {"slight drift", "gpu", 5, 0.001, .slope = 0.0005, .walk = 0.001},
        {"wandering launches", "gpu", 0.6, 0.001, .wander_ms = 0.006},
    };
    for (size_t i = 0; i < COUNT_OF(boards); i++) {
        assert_true(alarms(&boards[i], 1) <= 1);
        assert_true(alarms(&boards[i], 1.03) >= 95);
    }
}

static void test_an_unsteady_board_resolves_less_but_raises_no_more_alarms(void **unused)
{
    (void)unused;
    static const struct {
        Board board;
        double resolves;
    } cases[] = {
        {{"scattered", "gpu", 5, 0.02, .between_suites = 0.005}, 1.15},
        {{"warming", "gpu", 5, 0.005, .slope = 0.005}, 1.1},
        {{"drifting", "gpu", 5, 0.01, .walk = 0.005, .outliers = 0.05}, 1.15},
        {{"one launch", "gpu", 0.008, 0.01, .wander_ms = 0.006}, 3},
        {{"two repeats", "gpu", 5, 0.005, .repeats = 2}, 1.1},
        {{"twenty repeats", "gpu", 5, 0.01, .between_suites = 0.003, .repeats = 20}, 1.05},
        {{"quiet CPU", "cpu", 5, 0.02, .between_suites = 0.01}, 1.2},
        {{"busy CPU", "cpu", 5, 0.15, .between_suites = 0.03, .outliers = 0.1}, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(alarms(&cases[i].board, 1) <= 1);
        assert_true(alarms(&cases[i].board, cases[i].resolves) >= 95);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_steady_gpu_resolves_three_percent),
        cmocka_unit_test(test_an_unsteady_board_resolves_less_but_raises_no_more_alarms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
