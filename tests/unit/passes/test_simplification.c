/* The passes that remove nodes or move data: constants, reshapes, permutes and dead code. */
#include "tests/unit/passes/sketch.h"

#include "ops/passes/passes.h"

static int image(Graph *graph, DType dtype)
{
    return sketch_input(graph, "x", dtype, SHAPE(2, 3, 5, 4));
}

static Graph *with_computed_weights(DType dtype)
{
    Graph *graph = graph_new(LAYOUT_NCHW);
    int x = image(graph, dtype);
    int stored =
        sketch_source(graph, "stored", TENSOR_CONSTANT, ROLE_ACTIVATION, dtype, SHAPE(6, 4, 4));
    int w = sketch_permute(graph, "w", sketch_reshape(graph, "r", stored, SHAPE(6, 4, 2, 2)),
                           AXES(0, 2, 3, 1));
    graph_add_output(graph, sketch_binary(graph, "y", &op_conv2d, x, w));
    return graph;
}

static void test_constants_fold(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = with_computed_weights(SKETCH_DTYPES[i]);
        assert_optimizes_to(graph, "y=conv2d(x)");
        assert_int_equal(graph->tensor_count, 3);
        assert_int_equal(sketch_tensor(graph, "w")->role, ROLE_WEIGHTS);
    }
}

static void test_constants_without_data_stay(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = with_computed_weights(DTYPE_F32);
    assert_succeeds(graph_optimize(graph, &error));
    assert_nodes_are(graph, "r=reshape() w=permute(r) y=conv2d(x,w)");
}

static void test_a_constant_output_is_still_computed(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int k = sketch_source(graph, "k", TENSOR_CONSTANT, ROLE_ACTIVATION, DTYPE_F32, SHAPE(7));
    graph_add_output(graph,
                     sketch_unary(graph, "y", &op_tanh, sketch_unary(graph, "t", &op_tanh, k)));
    assert_optimizes_to(graph, "y=tanh()");
}

static void test_reshapes_merge(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int a = sketch_reshape(graph, "a", image(graph, SKETCH_DTYPES[i]), SHAPE(120));
        int b = sketch_reshape(graph, "b", a, SHAPE(4, 30));
        graph_add_output(graph, sketch_reshape(graph, "y", b, SHAPE(2, 60)));
        assert_optimizes_to(graph, "y=reshape(x)");
    }
}

static void test_reshapes_that_change_nothing_go_and_the_output_keeps_its_name(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int flat = sketch_reshape(graph, "flat", image(graph, SKETCH_DTYPES[i]), SHAPE(2, 60));
        int back = sketch_reshape(graph, "back", flat, SHAPE(2, 3, 5, 4));
        int c = sketch_conv(graph, "c", back, 4, ACTIVATION_NONE);
        graph_add_output(graph, sketch_reshape(graph, "y", c, SHAPE(2, 3, 5, 4)));
        graph_add_output(graph, sketch_unary(graph, "z", &op_tanh, c));
        assert_optimizes_to(graph, "y=conv2d(x) z=tanh(y)");
    }
}

static void test_a_reshape_between_two_named_tensors_stays(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int y = sketch_reshape(graph, "y", image(graph, DTYPE_F32), SHAPE(2, 3, 5, 4));
    int t = sketch_unary(graph, "t", &op_tanh, y);
    graph_add_output(graph, sketch_reshape(graph, "z", t, SHAPE(2, 3, 5, 4)));
    graph_add_output(graph, t);
    graph_add_output(graph, y);
    assert_optimizes_to(graph, "y=reshape(x) t=tanh(y) z=reshape(t)");
}

static void test_inverse_permutes_cancel(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int c = sketch_conv(graph, "c", image(graph, DTYPE_F32), 4, ACTIVATION_NONE);
    int there = sketch_permute(graph, "there", c, AXES(0, 3, 1, 2));
    int same = sketch_reshape(graph, "same", there, SHAPE(2, 4, 3, 5));
    int back = sketch_permute(graph, "back", same, AXES(0, 2, 3, 1));
    graph_add_output(graph, sketch_unary(graph, "y", &op_relu, back));
    assert_optimizes_to(graph, "c=conv2d(x) y=relu(c)");
}

static void test_other_permutes_merge(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int a = sketch_permute(graph, "a", image(graph, SKETCH_DTYPES[i]), AXES(1, 0, 2, 3));
        graph_add_output(graph, sketch_permute(graph, "y", a, AXES(0, 3, 1, 2)));
        assert_optimizes_to(graph, "y=permute(x)");
    }
}

static void test_a_permute_of_unit_axes_is_a_reshape(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int x = sketch_input(graph, "x", DTYPE_F32, SHAPE(2, 1, 1, 9));
    int p = sketch_permute(graph, "p", x, AXES(0, 3, 1, 2));
    graph_add_output(graph, sketch_reshape(graph, "y", p, SHAPE(2, 9)));
    assert_optimizes_to(graph, "y=reshape(x)");
}

static void test_the_only_node_stays_as_it_is(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    graph_add_output(graph, sketch_permute(graph, "y", image(graph, DTYPE_F32), AXES(0, 1, 2, 3)));
    assert_optimizes_to(graph, "y=permute(x)");
}

static void test_dead_nodes_and_tensors_go_but_inputs_stay(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int unused = sketch_input(graph, "unused", DTYPE_F32, SHAPE(1, 3, 3, 2));
    sketch_unary(graph, "b", &op_tanh, sketch_conv(graph, "a", unused, 4, ACTIVATION_NONE));
    graph_add_output(graph, sketch_unary(graph, "y", &op_tanh, image(graph, DTYPE_F32)));
    assert_optimizes_to(graph, "y=tanh(x)");
    assert_int_equal(graph->tensor_count, 3);
}

static Graph *depthwise(Layout layout, DType dtype, TensorKind kind)
{
    Graph *graph = graph_new(layout);
    int x = image(graph, dtype);
    int w = sketch_source(graph, "w", kind, ROLE_WEIGHTS, dtype, SHAPE(1, 3, 2, 8));
    graph_add_output(graph, sketch_binary(graph, "y", &op_depthwise_conv2d, x, w));
    return graph;
}

static void test_depthwise_weights_that_are_an_input_are_permuted_in_nchw(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = depthwise(LAYOUT_NCHW, SKETCH_DTYPES[i], TENSOR_INPUT);
        for (int round = 0; round < 2; round++)
            assert_optimizes_to(graph,
                                "permute_layer=permute(w) y=depthwise_conv2d(x,permute_layer)");
        const Tensor *permuted = sketch_tensor(graph, "permute_layer");
        assert_string_equal(shape_text(&permuted->shape).text, "[1,8,3,2]");
        assert_int_equal(tensor_layout(graph, permuted), LAYOUT_NHWC);
        assert_true(graph->nodes[1].params.conv.weights_chw);
    }
}

static void test_other_depthwise_weights_are_not(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *nhwc = depthwise(LAYOUT_NHWC, DTYPE_F32, TENSOR_INPUT);
    assert_optimizes_to(nhwc, "y=depthwise_conv2d(x,w)");
    CLEANUP(graph_free) Graph *constant = depthwise(LAYOUT_NCHW, DTYPE_F32, TENSOR_CONSTANT);
    assert_optimizes_to(constant, "y=depthwise_conv2d(x)");
}

static void test_each_weights_input_is_permuted_once(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = depthwise(LAYOUT_NCHW, DTYPE_F32, TENSOR_INPUT);
    int x = graph->inputs[0], w = graph->inputs[1];
    int v = sketch_source(graph, "v", TENSOR_INPUT, ROLE_WEIGHTS, DTYPE_F32, SHAPE(1, 2, 2, 4));
    graph_add_output(graph, sketch_binary(graph, "a", &op_depthwise_conv2d, x, v));
    graph_add_output(graph, sketch_binary(graph, "b", &op_depthwise_conv2d, x, w));
    assert_optimizes_to(
        graph,
        "permute_layer=permute(w) y=depthwise_conv2d(x,permute_layer) permute_layer_2=permute(v) "
        "a=depthwise_conv2d(x,permute_layer_2) b=depthwise_conv2d(x,permute_layer)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_constants_fold),
        cmocka_unit_test(test_constants_without_data_stay),
        cmocka_unit_test(test_a_constant_output_is_still_computed),
        cmocka_unit_test(test_reshapes_merge),
        cmocka_unit_test(test_reshapes_that_change_nothing_go_and_the_output_keeps_its_name),
        cmocka_unit_test(test_a_reshape_between_two_named_tensors_stays),
        cmocka_unit_test(test_inverse_permutes_cancel),
        cmocka_unit_test(test_other_permutes_merge),
        cmocka_unit_test(test_a_permute_of_unit_axes_is_a_reshape),
        cmocka_unit_test(test_the_only_node_stays_as_it_is),
        cmocka_unit_test(test_dead_nodes_and_tensors_go_but_inputs_stay),
        cmocka_unit_test(test_depthwise_weights_that_are_an_input_are_permuted_in_nchw),
        cmocka_unit_test(test_other_depthwise_weights_are_not),
        cmocka_unit_test(test_each_weights_input_is_permuted_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
