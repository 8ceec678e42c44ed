#include "tests/unit/measure/noise.h"

#include "daemon/measure/findings.h"

static void assert_finding(const json_t *result, int index, const char *code, double share)
{
    const json_t *finding = json_array_get(json_at(result, "profile/findings"), index);
    assert_string_equal(json_get_string(finding, "code"), code);
    assert_float_equal(json_get_number(finding, "share", 0), share, 1e-6);
}

static void add_layers(json_t *result, int count, double ms, const char *bound, double efficiency)
{
    for (int i = 0; i < count; i++)
        json_array_append_new(json_at(result, "layers"),
                              json_pack("{s:f,s:f,s:s,s:f}", "time_ms", ms, "gflops", 1.0, "bound",
                                        bound, "efficiency", efficiency));
}

static void test_layers_are_judged_against_the_peaks(void **unused)
{
    (void)unused;
    CLEANUP(json_decref)
    json_t *result = json_pack("{s:[],s:{s:f}}", "layers", "profile", "total_ms", 1.0);
    add_layers(result, 4, 0.1, "memory", 0.8);
    add_layers(result, 7, 0.05, "memory", 0.05);
    add_layers(result, 25, 0.01, "launch", 0.05);
    add_findings(result);
    assert_int_equal(json_array_size(json_at(result, "profile/findings")), 3);
    assert_finding(result, 0, "memory_bound", 0.4);
    assert_finding(result, 1, "far_from_peak", 0.35);
    assert_finding(result, 2, "small_layers", 0.25);
}

static json_t *timed_result(double least_wall_ms)
{
    json_t *result = json_pack("{s:{s:f},s:{s:{s:f,s:[f,f]},s:{s:f,s:[f,f]}}}", "profile",
                               "total_ms", 3.0, "timing", "wall_ms", "median", 4.0, "ci95",
                               least_wall_ms, 5.0, "device_ms", "median", 3.0, "ci95", 2.9, 3.1);
    add_findings(result);
    return result;
}

static void test_time_off_the_device_must_stand_out_of_the_noise(void **unused)
{
    (void)unused;
    CLEANUP(json_decref) json_t *steady = timed_result(3.9);
    CLEANUP(json_decref) json_t *noisy = timed_result(3.0);
    assert_finding(steady, 0, "off_device", 0.25);
    assert_int_equal(json_array_size(json_at(noisy, "profile/findings")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_layers_are_judged_against_the_peaks),
        cmocka_unit_test(test_time_off_the_device_must_stand_out_of_the_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
