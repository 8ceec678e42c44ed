/* Random graphs run on device cl0, and each step agrees with the reference. That tries preludes on
 * every kind of view. PROGRAM_COUNT and PROGRAM_SEED widen the sample. Every other graph asks for
 * images; PROGRAM_STORAGE makes that all of them (image) or none (buffer). */
#include <stdio.h>
#include <string.h>

#include "tests/unit/passes/sketch.h"

#include "kernels/plan.h"
#include "ops/data/synthesize.h"
#include "ops/passes/passes.h"
#include "tests/unit/kernels/setting.h"

static void check_step(Plan *plan, int index, int seed)
{
    const Step *step = &plan_program(plan)->steps[index];
    const Tensor *output = &plan_graph(plan)->tensors[step->output];
    CLEANUP(free) void *actual = must_calloc(tensor_bytes(output), 1);
    Expected expected = {0};
    assert_succeeds(plan_expect_step(plan, index, ALL_ROWS, &expected, &error) &&
                    plan_run_step(plan, index, &error) &&
                    plan_read(plan, step->output, actual, &error));
    if (!compare_tensors(output, &expected, 0, actual).passed)
        fail_msg("seed %d: %s is wrong, from %s", seed, output->name,
                 plan_step(plan, index)->variant);
    expected_done(&expected);
}

static StorageKind storage_for_seed(int seed)
{
    const char *forced = getenv("PROGRAM_STORAGE");
    bool images = forced ? strcmp(forced, "image") == 0 : (seed + seed / 4) % 2;
    return images ? STORAGE_IMAGE : STORAGE_BUFFER;
}

static void each_step_agrees_with_the_reference(void **state)
{
    (void)state;
    CLEANUP(device_free) Device *device = NULL;
    assert_succeeds(
        device_open(&(DeviceOptions){.id = "cl0", .kept_programs = 256}, &device, &error));
    int first = setting("PROGRAM_SEED", 0), steps = 0, image_steps = 0;
    for (int seed = first; seed < first + setting("PROGRAM_COUNT", 6); seed++) {
        Graph *graph = sketch_at_random(seed, SKETCH_DTYPES[(seed + seed / 12) % 4]);
        assert_succeeds(graph_synthesize(graph, seed, &NEVER_CANCELLED, &error));
        assert_succeeds(graph_optimize(graph, &error));
        CLEANUP(plan_free) Plan *plan = NULL;
        SetupTimes times;
        assert_succeeds(plan_create(device, graph,
                                    &(PlanOptions){TUNE_OFF, .storage = storage_for_seed(seed)},
                                    &plan, &times, &error) &&
                        plan_poison(plan, 0xff, &error));
        const json_t *warnings = plan_warnings(plan);
        for (size_t i = 0; i < json_array_size(warnings); i++)
            assert_string_equal(json_get_string(json_array_get(warnings, i), "code"),
                                "storage_fallback");
        for (int step = 0; step < plan_program(plan)->step_count; step++, steps++) {
            check_step(plan, step, seed);
            const StepReport *report = plan_step(plan, step);
            image_steps += report->inputs == STORAGE_IMAGE || report->output == STORAGE_IMAGE;
        }
    }
    print_message("%d steps, %d with activations in images\n", steps, image_steps);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_step_agrees_with_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
