/* The passes that move work into a convolution: activations, residual adds and pads. */
#include <math.h>

#include "tests/unit/passes/sketch.h"

#include "ops/passes/passes.h"

static int image(Graph *graph, DType dtype)
{
    return sketch_input(graph, "x", dtype, SHAPE(2, 6, 5, 4));
}

static int clip(Graph *graph, const char *name, int input, float low, float high)
{
    Params params = operator_defaults(&op_clip);
    params.low = low;
    params.high = high;
    return sketch_node(graph, name, &op_clip, params, input, NO_TENSOR);
}

static int pad(Graph *graph, int input, AxisList before, AxisList after, Fill fill, float value)
{
    Params params = operator_defaults(&op_pad);
    params.before = before;
    params.after = after;
    params.fill = fill;
    params.fill_value = value;
    return sketch_node(graph, "p", &op_pad, params, input, NO_TENSOR);
}

static void test_activations_join_their_producers(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int x = image(graph, SKETCH_DTYPES[i]);
        int a = sketch_unary(graph, "a", &op_relu, sketch_conv(graph, "c", x, 4, ACTIVATION_NONE));
        int b = sketch_unary(graph, "b", &op_relu6, sketch_binary(graph, "m", &op_mul, a, x));
        graph_add_output(graph, b);
        assert_optimizes_to(graph, "a=conv2d+relu(x) b=mul+relu6(a,x)");
        assert_string_equal(graph->nodes[0].name, "c");
    }
}

static void test_only_clips_that_equal_an_activation_fuse(void **state)
{
    (void)state;
    const struct {
        float low, high;
        const char *nodes;
    } cases[] = {
        {0, INFINITY, "y=conv2d+relu(x)"}, {0, 3.4e38F, "y=conv2d+relu(x)"},
        {0, 6, "y=conv2d+relu6(x)"},       {-1, 1, "y=conv2d+relu1(x)"},
        {0, 5, "c=conv2d(x) y=clip(c)"},
    };
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        for (size_t j = 0; j < COUNT_OF(cases); j++) {
            CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
            int c = sketch_conv(graph, "c", image(graph, SKETCH_DTYPES[i]), 4, ACTIVATION_NONE);
            graph_add_output(graph, clip(graph, "y", c, cases[j].low, cases[j].high));
            assert_optimizes_to(graph, cases[j].nodes);
        }
    }
}

static void test_two_activations_combine_where_one_does_both(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int a = sketch_conv(graph, "a", image(graph, DTYPE_F32), 4, ACTIVATION_RELU6);
    int b = sketch_conv(graph, "b", sketch_unary(graph, "r", &op_relu, a), 4, ACTIVATION_RELU);
    graph_add_output(graph, clip(graph, "y", b, -1, 1));
    assert_optimizes_to(graph, "r=conv2d+relu6(x) b=conv2d+relu(r) y=clip(b)");
}

static void test_a_result_that_others_use_keeps_its_activation_apart(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int c = sketch_conv(graph, "c", image(graph, DTYPE_F32), 4, ACTIVATION_NONE);
    graph_add_output(graph, sketch_unary(graph, "y", &op_relu, c));
    graph_add_output(graph, c);
    assert_optimizes_to(graph, "c=conv2d(x) y=relu(c)");
}

static void test_an_activation_that_requantizes_stays(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int c = sketch_conv(graph, "c", image(graph, DTYPE_QASYMM8), 4, ACTIVATION_NONE);
    graph_add_output(graph, sketch_unary(graph, "y", &op_relu, c));
    sketch_tensor(graph, "c")->quant = (Quant){0.05f, 120};
    sketch_tensor(graph, "y")->quant = (Quant){0.03f, 0};
    assert_optimizes_to(graph, "c=conv2d(x) y=relu(c)");
}

static Graph *residual_block(DType dtype)
{
    Graph *graph = graph_new(LAYOUT_NHWC);
    int x = image(graph, dtype);
    int b =
        sketch_conv(graph, "b", sketch_conv(graph, "a", x, 8, ACTIVATION_RELU), 4, ACTIVATION_NONE);
    int sum = sketch_binary(graph, "sum", &op_add, x, b);
    graph_add_output(graph, sketch_unary(graph, "y", &op_relu, sum));
    return graph;
}

static void test_a_residual_add_joins_the_convolution(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = residual_block(SKETCH_DTYPES[i]);
        assert_optimizes_to(graph, "a=conv2d+relu(x) y=conv2d+add+relu(a,x)");
    }
}

static void test_a_graph_without_data_gets_the_same_nodes(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = residual_block(DTYPE_QASYMM8);
    assert_succeeds(graph_optimize(graph, &error));
    assert_nodes_are(graph, "a=conv2d+relu(x) y=conv2d+add+relu(a,x)");
}

static void test_of_two_convolutions_the_later_takes_the_add(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int x = image(graph, SKETCH_DTYPES[i]);
        int early = sketch_conv(graph, "early", x, 3, ACTIVATION_NONE);
        Params params = graph->nodes[0].params;
        params.bias = false;
        params.activation = ACTIVATION_RELU6;
        int late = sketch_layer(graph, "late", &op_conv2d, params, x);
        graph_add_output(graph, sketch_binary(graph, "y", &op_add, early, late));
        assert_optimizes_to(graph, "early=conv2d(x) y=conv2d+relu6+add(x,early)");
    }
}

static void test_adds_that_cannot_fuse(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int x = image(graph, DTYPE_F32);
    int row = sketch_input(graph, "row", DTYPE_F32, SHAPE(1, 1, 1, 4));
    int a = sketch_conv(graph, "a", x, 4, ACTIVATION_NONE);
    int broadcast = sketch_binary(graph, "broadcast", &op_add, a, row);
    int b = sketch_conv(graph, "b", broadcast, 4, ACTIVATION_NONE);
    int twice = sketch_binary(graph, "twice", &op_add, b, b);
    int c = sketch_conv(graph, "c", twice, 4, ACTIVATION_NONE);
    int later = sketch_unary(graph, "later", &op_tanh, x);
    graph_add_output(graph, sketch_binary(graph, "y", &op_add, c, later));
    assert_optimizes_to(graph, "a=conv2d(x) broadcast=add(a,row) b=conv2d(broadcast) "
                               "twice=add(b,b) c=conv2d(twice) later=tanh(x) y=add(c,later)");
}

static void test_zero_pads_join_the_convolutions(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int p = pad(graph, image(graph, SKETCH_DTYPES[i]), AXES(0, 0, 2, 0), AXES(0, 1, 3, 0),
                    FILL_CONSTANT, 0);
        Params params = operator_defaults(&op_depthwise_conv2d);
        params.kernel = (Size2){3, 3};
        params.stride = (Size2){2, 2};
        graph_add_output(graph, sketch_conv(graph, "c", p, 4, ACTIVATION_NONE));
        graph_add_output(graph, sketch_layer(graph, "d", &op_depthwise_conv2d, params, p));
        assert_optimizes_to(graph, "c=conv2d(x) d=depthwise_conv2d(x)");
        Padding expected = {PAD_EXPLICIT, .top = 1, .bottom = 2, .left = 3, .right = 4};
        assert_memory_equal(&graph->nodes[0].params.pad, &expected, sizeof expected);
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
        cmocka_unit_test(test_activations_join_their_producers),
        cmocka_unit_test(test_only_clips_that_equal_an_activation_fuse),
        cmocka_unit_test(test_two_activations_combine_where_one_does_both),
        cmocka_unit_test(test_a_result_that_others_use_keeps_its_activation_apart),
        cmocka_unit_test(test_an_activation_that_requantizes_stays),
        cmocka_unit_test(test_a_residual_add_joins_the_convolution),
        cmocka_unit_test(test_a_graph_without_data_gets_the_same_nodes),
        cmocka_unit_test(test_of_two_convolutions_the_later_takes_the_add),
        cmocka_unit_test(test_adds_that_cannot_fuse),
        cmocka_unit_test(test_zero_pads_join_the_convolutions),
        cmocka_unit_test(test_other_pads_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
