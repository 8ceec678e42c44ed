/* The sampler against simulated devices, on a simulated clock. */
#include "tests/unit/measure/noise.h"

#include <stdio.h>
#include <string.h>

#include "daemon/measure/conditions.h"
#include "daemon/measure/timing.h"

typedef struct {
    double run_ms, round_trip_ms, noise, correlation;
    double ramp_ms; /* runs start twice as long, and settle over this time */
    double drift;   /* per second */
    double tick_ms;
    uint64_t state;
    double level;
    int64_t runs;
} FakeDevice;

static double now_ms;

static double fake_clock_ms(void)
{
    return now_ms;
}

static bool fake_run(void *context, int repeats, RunTime *ret, Error *error)
{
    (void)error;
    FakeDevice *device = context;
    double fresh = sqrt(1 - device->correlation * device->correlation);
    device->level = device->correlation * device->level + fresh * next_normal(&device->state);
    double ramp = device->ramp_ms > now_ms ? 2 - now_ms / device->ramp_ms : 1;
    double busy_ms = repeats * device->run_ms * ramp * exp(device->noise * device->level) *
                     (1 + device->drift * now_ms / 1000);
    double tick_ms = device->tick_ms;
    *ret = (RunTime){busy_ms + device->round_trip_ms,
                     tick_ms > 0 ? floor(busy_ms / tick_ms) * tick_ms : NAN};
    now_ms += ret->wall_ms;
    device->runs += repeats;
    return true;
}

static Sensors *no_sensors;
static const MeasureOptions DEFAULTS = {.warmup = -1, .precision = 0.01, .max_seconds = 2};

static Sampler sampler_for(MeasureOptions options, FakeDevice *devices, int count)
{
    Sampler sampler = {options, .side_count = count, .sensors = no_sensors,
                       .clock_ms = fake_clock_ms};
    for (int i = 0; i < count; i++)
        sampler.sides[i] = (Subject){fake_run, NULL, &devices[i], devices[i].tick_ms,
                                     devices[i].tick_ms > 0 ? fake_run : NULL};
    return sampler;
}

static Samples sample(MeasureOptions options, FakeDevice *devices, int count)
{
    Sampler sampler = sampler_for(options, devices, count);
    Samples samples;
    Error error;
    now_ms = 0;
    assert_true(sampler_run(&sampler, &samples, &error));
    return samples;
}

/* The codes of a device's warnings, each followed by a space. */
static void assert_warnings(MeasureOptions options, FakeDevice device, const char *expected)
{
    Samples samples = sample(options, &device, 1);
    Sampler sampler = sampler_for(options, &device, 1);
    CLEANUP(json_decref) json_t *warnings = json_array();
    json_decref(timing_json(&sampler, &samples, 0, warnings));
    json_decref(conditions_json(no_sensors, json_null(), &samples, false, warnings));
    char codes[256] = "";
    for (size_t i = 0; i < json_array_size(warnings); i++)
        snprintf(codes + strlen(codes), sizeof codes - strlen(codes), "%s ",
                 json_get_string(json_array_get(warnings, i), "code"));
    assert_string_equal(codes, expected);
    samples_done(&samples);
}

static void test_fixed_counts_are_kept(void **unused)
{
    (void)unused;
    FakeDevice device = {.run_ms = 1000};
    Samples samples =
        sample((MeasureOptions){.runs = 5, .warmup = 3, .max_seconds = 1}, &device, 1);
    assert_int_equal(samples.count, 5);
    assert_int_equal(samples.stopped_by, STOPPED_BY_RUNS);
    assert_int_equal(device.runs, 1 + 3 + 5);
    samples_done(&samples);
}

static void test_warm_up_outlasts_a_ramp(void **unused)
{
    (void)unused;
    FakeDevice device = {.run_ms = 1, .ramp_ms = 300};
    Samples samples = sample(DEFAULTS, &device, 1);
    assert_near(samples.sides[0].cold.wall_ms, 2, 0);
    assert_near(summarize(samples.sides[0].wall_ms, samples.count).max, 1, 0);
    assert_int_equal(samples.stopped_by, STOPPED_BY_PRECISION);
    assert_true(now_ms < 600);
    samples_done(&samples);
}

/* Stopping at the first interval that is narrow enough favours lucky ones. */
static void test_interval_still_covers_when_it_decides_the_stop(void **unused)
{
    (void)unused;
    static const double correlations[] = {0, 0.5, 0.9};
    for (size_t i = 0; i < COUNT_OF(correlations); i++) {
        FakeDevice device = {
            .run_ms = 1, .noise = 0.05, .correlation = correlations[i], .state = 7};
        int covered = 0;
        for (int trial = 0; trial < 500; trial++) {
            Samples samples = sample(DEFAULTS, &device, 1);
            Summary summary = summarize(samples.sides[0].wall_ms, samples.count);
            covered += summary.ci95.low <= 1 && 1 <= summary.ci95.high;
            assert_int_equal(relative_precision(&summary) <= DEFAULTS.precision,
                             samples.stopped_by == STOPPED_BY_PRECISION);
            samples_done(&samples);
        }
        print_message("correlation %g: %.1f%%\n", correlations[i], covered / 5.0);
        assert_in_range(covered, 450, 495);
    }
}

static void test_only_the_event_clock_gets_batches(void **unused)
{
    (void)unused;
    FakeDevice device = {.run_ms = 0.0027, .round_trip_ms = 0.1, .tick_ms = 0.001};
    Samples samples = sample(DEFAULTS, &device, 1);
    assert_true(samples.sides[0].batch > 1);
    assert_near(samples.sides[0].device_ms[0], 0.0027, 0.00002);
    assert_near(samples.sides[0].wall_ms[0], 0.1027, 1e-9);
    samples_done(&samples);
}

static void test_device_times_lengthen_a_long_job_little(void **unused)
{
    (void)unused;
    FakeDevice device = {.run_ms = 100, .tick_ms = 0.001};
    MeasureOptions options = {.runs = 1000};
    Samples samples = sample(options, &device, 1);
    assert_in_range(device.runs, 1050, 1130);
    assert_near(samples.sides[0].device_ms[0], 100, 0.002);
    samples_done(&samples);
    assert_warnings(options, device, "");
}

static void test_a_long_sustained_job_stays_bounded(void **unused)
{
    (void)unused;
    FakeDevice device = {.run_ms = 0.2, .drift = 0.01};
    Samples samples = sample((MeasureOptions){.duration_s = 60}, &device, 1);
    assert_in_range(samples.count, MAX_SAMPLES / 2, MAX_SAMPLES);
    assert_in_range(samples.reading_count, 128, 256);
    assert_near(samples.at_ms[samples.count - 1], 60000, 2);
    CLEANUP(json_decref) json_t *sustained = sustained_json(&samples);
    assert_near(json_get_number(sustained, "slowdown", 0), 1.57 / 1.03, 0.01);
    assert_near(json_get_number(sustained, "sample_stride", 0), 4, 0);
    samples_done(&samples);
}

static void test_interleaving_cancels_drift(void **unused)
{
    (void)unused;
    FakeDevice devices[] = {{.run_ms = 1, .drift = 5}, {.run_ms = 1.03, .drift = 5}};
    Samples samples = sample(DEFAULTS, devices, 2);
    CLEANUP(free) double *ratios = samples_ratios(&samples);
    assert_near(median_of(ratios, samples.count), 1.03, 0.006);
    assert_int_equal(samples.stopped_by, STOPPED_BY_PRECISION);
    samples_done(&samples);
}

static void test_warnings(void **unused)
{
    (void)unused;
    assert_warnings(DEFAULTS, (FakeDevice){.run_ms = 1, .noise = 0.02}, "");
    assert_warnings(DEFAULTS, (FakeDevice){.run_ms = 10, .noise = 0.3}, "noisy imprecise ");
    assert_warnings(DEFAULTS, (FakeDevice){.run_ms = 700}, "imprecise ");
    assert_warnings((MeasureOptions){.runs = 1000}, (FakeDevice){.run_ms = 1, .drift = 0.15},
                    "drift ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fixed_counts_are_kept),
        cmocka_unit_test(test_warm_up_outlasts_a_ramp),
        cmocka_unit_test(test_interval_still_covers_when_it_decides_the_stop),
        cmocka_unit_test(test_only_the_event_clock_gets_batches),
        cmocka_unit_test(test_device_times_lengthen_a_long_job_little),
        cmocka_unit_test(test_a_long_sustained_job_stays_bounded),
        cmocka_unit_test(test_interleaving_cancels_drift),
        cmocka_unit_test(test_warnings),
    };
    no_sensors = sensors_find("/nonexistent", NULL, NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sensors_free(no_sensors);
    return failures;
}
