/* Random graphs keep their results through the passes, whatever meets whatever in them. */
#include "tests/unit/passes/sketch.h"

#include "ops/data/synthesize.h"

#define GRAPH_COUNT 300

static void test_fitted_and_converted_graphs(void **state)
{
    (void)state;
    int removed = 0;
    for (int seed = 0; seed < GRAPH_COUNT; seed++) {
        DType dtype = seed % 4 < 2 ? DTYPE_QASYMM8 : DTYPE_QASYMM8_SIGNED;
        bool converted = seed % 5 < 2;
        CLEANUP(graph_free) Graph *graph = sketch_at_random(seed, converted ? DTYPE_F32 : dtype);
        assert_succeeds(graph_synthesize(graph, seed, &NEVER_CANCELLED, &error));
        if (converted)
            assert_succeeds(graph_convert(graph, dtype, &NEVER_CANCELLED, &error));
        removed += graph->node_count;
        assert_optimizes_to(graph, NULL);
        removed -= graph->node_count;
    }
    assert_true(removed > GRAPH_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_fitted_and_converted_graphs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
