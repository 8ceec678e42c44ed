/* The pass that moves a pad into the convolutions that read it. */
#include "tests/unit/passes/sketch.h"

static int image(Graph *graph, DType dtype)
{
    return sketch_input(graph, "x", dtype, SHAPE(2, 6, 5, 4));
}

static int pad(Graph *graph, int input, AxisList before, AxisList after, Fill fill, float value)
{
    Params params = operator_defaults(&op_pad);
    params.pad.before = before;
    params.pad.after = after;
    params.pad.fill = fill;
    params.pad.fill_value = value;
    return sketch_node(graph, "p", &op_pad, params, input, NO_TENSOR);
}

static void test_zero_pads_join_the_convolutions(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int p = pad(graph, image(graph, SKETCH_DTYPES[i]), AXES(0, 0, 2, 0), AXES(0, 1, 3, 0),
                    FILL_CONSTANT, 0);
        Params params = operator_defaults(&op_depthwise_conv2d);
        params.window.kernel = (Size2){3, 3};
        params.window.stride = (Size2){2, 2};
        graph_add_output(graph, sketch_conv(graph, "c", p, 4, ACTIVATION_NONE));
        graph_add_output(graph, sketch_layer(graph, "d", &op_depthwise_conv2d, params, p));
        assert_optimizes_to(graph, "c=conv2d(x) d=depthwise_conv2d(x)");
        Padding expected = {PAD_EXPLICIT, .top = 1, .bottom = 2, .left = 3, .right = 4};
        assert_memory_equal(&graph->nodes[0].params.window.pad, &expected, sizeof expected);
    }
}

static void test_other_pads_stay(void **state)
{
    (void)state;
    const struct {
        AxisList amounts;
        Fill fill;
        float value;
    } cases[] = {
        {AXES(0, 1, 1, 0), FILL_CONSTANT, 0.5f},
        {AXES(0, 1, 1, 0), FILL_REFLECT, 0},
        {AXES(0, 1, 1, 1), FILL_CONSTANT, 0},
        {AXES(1, 0, 0, 0), FILL_CONSTANT, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int p = pad(graph, image(graph, DTYPE_F32), cases[i].amounts, cases[i].amounts,
                    cases[i].fill, cases[i].value);
        graph_add_output(graph, sketch_conv(graph, "c", p, 4, ACTIVATION_NONE));
        assert_optimizes_to(graph, "p=pad(x) c=conv2d(p)");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_zero_pads_join_the_convolutions),
        cmocka_unit_test(test_other_pads_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
