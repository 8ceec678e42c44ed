/* Fitted scales, and conversion from f32. */
#include <math.h>
#include <string.h>

#include "tests/unit/passes/sketch.h"

#include "ops/data/synthesize.h"

static const DType CODE_TYPES[] = {DTYPE_QASYMM8, DTYPE_QASYMM8_SIGNED};

/* Branches of unlike ranges meet in a concat, and one of them is read before that. */
static Graph *branching_network(DType dtype, int32_t batch)
{
    Graph *graph = graph_new(LAYOUT_NHWC);
    int x = sketch_input(graph, "x", dtype, SHAPE(batch, 8, 8, 6));
    int a = sketch_conv(graph, "a", x, 8, ACTIVATION_RELU);
    int b = sketch_conv(graph, "b", a, 8, ACTIVATION_NONE);
    int sum = sketch_binary(graph, "sum", &op_add, a, b);
    int swish = sketch_unary(graph, "swish", &op_hard_swish, sum);
    int joined = sketch_concat(graph, "joined", a, swish);
    Params params = operator_defaults(&op_depthwise_conv2d);
    params.window.kernel = (Size2){3, 2};
    params.conv.multiplier = 2;
    int d = sketch_layer(graph, "d", &op_depthwise_conv2d, params, joined);
    params = operator_defaults(&op_max_pool2d);
    params.window.kernel = params.window.stride = (Size2){2, 2};
    int pool = sketch_node(graph, "pool", &op_max_pool2d, params, d, NO_TENSOR);
    int flat = sketch_reshape(graph, "flat", pool, SHAPE(batch, 3 * 3 * 32));
    params = operator_defaults(&op_fully_connected);
    params.matrix.units = 300;
    graph_add_output(graph, sketch_layer(graph, "y", &op_fully_connected, params, flat));
    return graph;
}

static void synthesize(Graph *graph)
{
    assert_succeeds(graph_synthesize(graph, 7, &NEVER_CANCELLED, &error));
}

static void assert_same_quant(Quant a, Quant b)
{
    assert_true(a.scale > 0);
    assert_memory_equal(&a, &b, sizeof a);
}

/* Spans at least `width` codes, with under 2% at the ends. A lowest code near 0 does not count: it
 * is where relu and hard_swish put their negative inputs. */
static void assert_fills_codes(const Tensor *tensor, int width)
{
    int32_t least = dtype_min_code(tensor->dtype), most = dtype_max_code(tensor->dtype);
    int32_t low = most, high = least;
    int64_t count = shape_elements(&tensor->shape), saturated = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t code = (int32_t)element_get(tensor->dtype, tensor->data, i);
        low = MIN(low, code);
        high = MAX(high, code);
        saturated += code == most || (code == least && tensor->quant.zero_point > least + 32);
    }
    if (high - low < width || saturated * 50 > count)
        fail_msg("%s spans %d to %d, and %d of %d saturate", tensor->name, low, high,
                 (int)saturated, (int)count);
}

static void test_every_layer_uses_its_codes(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(CODE_TYPES); i++) {
        CLEANUP(graph_free) Graph *graph = branching_network(CODE_TYPES[i], 3);
        synthesize(graph);
        sketch_evaluate(graph);
        for (int node = 0; node < graph->node_count; node++)
            assert_fills_codes(node_output(graph, &graph->nodes[node]), 100);
        assert_same_quant(sketch_tensor(graph, "a")->quant, sketch_tensor(graph, "joined")->quant);
        assert_same_quant(sketch_tensor(graph, "swish")->quant,
                          sketch_tensor(graph, "joined")->quant);
        assert_same_quant(sketch_tensor(graph, "d")->quant, sketch_tensor(graph, "flat")->quant);
    }
}

static void test_weights_and_biases_follow_tflite_conventions(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *unsigned_graph = branching_network(DTYPE_QASYMM8, 1);
    synthesize(unsigned_graph);
    assert_in_range(sketch_tensor(unsigned_graph, "b.weights")->quant.zero_point, 112, 127);
    assert_null(sketch_tensor(unsigned_graph, "b.weights")->channel_scales);

    CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_QASYMM8_SIGNED, 1);
    synthesize(graph);
    const Tensor *weights = sketch_tensor(graph, "b.weights"),
                 *bias = sketch_tensor(graph, "b.bias");
    assert_int_equal(weights->quant.zero_point, 0);
    assert_int_equal(weights->channel_count, 8);
    assert_true(tensor_scale(weights, 0) != tensor_scale(weights, 1));
    assert_int_equal(sketch_tensor(graph, "d.weights")->channel_count, 32);
    assert_int_equal(bias->dtype, DTYPE_I32);
    for (int32_t channel = 0; channel < 8; channel++) {
        float product = sketch_tensor(graph, "a")->quant.scale * tensor_scale(weights, channel);
        assert_true(tensor_scale(bias, channel) == product);
    }
}

static void test_the_batch_size_changes_no_scale_and_no_code(void **state)
{
    (void)state;
    /* 8 is also the number of filters, and so the first dimension of some weights. */
    CLEANUP(graph_free) Graph *one = branching_network(DTYPE_QASYMM8_SIGNED, 1);
    CLEANUP(graph_free) Graph *eight = branching_network(DTYPE_QASYMM8_SIGNED, 8);
    synthesize(one);
    synthesize(eight);
    sketch_evaluate(one);
    sketch_evaluate(eight);
    assert_int_equal(sketch_tensor(eight, "flat")->shape.dims[0], 8);
    for (int i = 0; i < one->tensor_count; i++) {
        assert_same_quant(one->tensors[i].quant, eight->tensors[i].quant);
        assert_memory_equal(one->tensors[i].data, eight->tensors[i].data,
                            tensor_bytes(&one->tensors[i]));
    }
}

static void test_a_graph_that_mixes_its_images_is_fitted_whole(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int x = sketch_input(graph, "x", DTYPE_QASYMM8, SHAPE(4, 4, 6, 5));
    int mixed = sketch_permute(graph, "mixed", x, AXES(1, 0, 2, 3));
    graph_add_output(graph, sketch_conv(graph, "y", mixed, 8, ACTIVATION_NONE));
    synthesize(graph);
    sketch_evaluate(graph);
    assert_fills_codes(sketch_tensor(graph, "y"), 250);
}

static void test_what_is_given_is_kept_and_the_rest_adapts(void **state)
{
    (void)state;
    const struct {
        const char *name;
        Quant quant;
    } cases[] = {
        {"x", {3.0f, 100}},
        {"b.weights", {0.002f, 140}},
        {"b", {0.001f, 90}},
        {"flat", {17.0f, 130}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_QASYMM8, 1);
        sketch_tensor(graph, cases[i].name)->quant = cases[i].quant;
        sketch_tensor(graph, "y")->quant.zero_point = 110;
        synthesize(graph);
        sketch_evaluate(graph);
        assert_same_quant(sketch_tensor(graph, cases[i].name)->quant, cases[i].quant);
        assert_int_equal(sketch_tensor(graph, "y")->quant.zero_point, 110);
        assert_fills_codes(sketch_tensor(graph, "b"), 150);
        assert_fills_codes(sketch_tensor(graph, "d"), 150);
        assert_fills_codes(sketch_tensor(graph, "y"), 150);
    }
}

static void test_given_values_are_kept_and_measured(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_QASYMM8, 1);
    Tensor *x = sketch_tensor(graph, "x");
    x->zero_point_given = true;
    assert_succeeds(tensor_generate_range(x, 3, 0, 4, &error));
    uint8_t given[8 * 8 * 6];
    memcpy(given, x->data, sizeof given);
    synthesize(graph);
    sketch_evaluate(graph);
    assert_memory_equal(x->data, given, sizeof given);
    assert_int_equal(x->quant.zero_point, 0);
    assert_fills_codes(sketch_tensor(graph, "y"), 200);
}

static void test_a_lone_softmax_over_many_classes_is_not_flat(void **state)
{
    (void)state;
    for (int32_t classes = 10; classes <= 10000; classes *= 10) {
        CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
        int x = sketch_input(graph, "x", DTYPE_QASYMM8, SHAPE(1, classes));
        graph_add_output(graph, sketch_unary(graph, "y", &op_softmax, x));
        synthesize(graph);
        sketch_evaluate(graph);
        int above_one = 0;
        for (int32_t i = 0; i < classes; i++)
            above_one += ((const uint8_t *)sketch_tensor(graph, "y")->data)[i] > 1;
        assert_true(above_one >= 3);
    }
}

static bool always(void *context)
{
    (void)context;
    return true;
}

static void test_cancelling_stops_it(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_QASYMM8, 2);
    Error error;
    assert_false(graph_synthesize(graph, 1, &(Cancellation){always}, &error));
    assert_int_equal(error.kind, ERROR_CANCELLED);
}

/* The root mean square of the difference, as a share of the expected values', on the first image:
 * the one that conversion calibrates on. */
static double relative_error(const Tensor *expected, const Tensor *actual)
{
    double difference = 0, size = 0;
    for (int64_t i = 0; i < shape_elements(&expected->shape) / expected->shape.dims[0]; i++) {
        double wanted = element_get(DTYPE_F32, expected->data, i);
        double value = element_get(actual->dtype, actual->data, i);
        if (dtype_is_quantized(actual->dtype))
            value = actual->quant.scale * (value - actual->quant.zero_point);
        difference += (value - wanted) * (value - wanted);
        size += wanted * wanted;
    }
    return sqrt(difference / size);
}

static void test_a_converted_network_stays_near_the_f32_one(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *original = branching_network(DTYPE_F32, 2);
    synthesize(original);
    sketch_evaluate(original);
    for (size_t i = 0; i < COUNT_OF(SKETCH_DTYPES); i++) {
        CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_F32, 2);
        synthesize(graph);
        assert_succeeds(graph_convert(graph, SKETCH_DTYPES[i], &NEVER_CANCELLED, &error));
        sketch_evaluate(graph);
        assert_int_equal(sketch_tensor(graph, "y")->dtype, SKETCH_DTYPES[i]);
        /* The second image is converted too. */
        Tensor *x = sketch_tensor(graph, "x"), *real_x = sketch_tensor(original, "x");
        x->shape = real_x->shape = SHAPE(1, 16, 8, 6);
        assert_true(relative_error(real_x, x) < 0.01);
        /* One rounding to 8 bits over 8 standard deviations costs about 1%, and there are ten. */
        double limit = dtype_is_quantized(SKETCH_DTYPES[i]) ? 0.03 : 0.002;
        assert_true(relative_error(sketch_tensor(original, "y"), sketch_tensor(graph, "y")) <
                    limit);
    }
}

static void test_layers_that_share_weights_and_a_bias_convert(void **state)
{
    (void)state;
    Graph *graphs[2];
    for (int i = 0; i < 2; i++) {
        Graph *graph = graphs[i] = graph_new(LAYOUT_NHWC);
        int x = sketch_input(graph, "x", DTYPE_F32, SHAPE(1, 9, 9, 4));
        int first = sketch_conv(graph, "first", x, 4, ACTIVATION_RELU), y;
        Node again = graph->nodes[0];
        again.name = "y";
        again.inputs[INPUT_DATA] = first;
        assert_succeeds(graph_add_node(graph, &again, &y, &error));
        graph_add_output(graph, y);
        synthesize(graph);
        assert_succeeds(
            graph_convert(graph, i ? DTYPE_QASYMM8_SIGNED : DTYPE_F32, &NEVER_CANCELLED, &error));
        sketch_evaluate(graph);
    }
    assert_true(relative_error(sketch_tensor(graphs[0], "y"), sketch_tensor(graphs[1], "y")) <
                0.03);
    graph_free(graphs[0]);
    graph_free(graphs[1]);
}

static void test_a_graph_without_data_changes_its_types(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_F32, 1);
    assert_succeeds(graph_convert(graph, DTYPE_QASYMM8, &NEVER_CANCELLED, &error));
    assert_int_equal(sketch_tensor(graph, "a.weights")->dtype, DTYPE_QASYMM8);
    assert_int_equal(sketch_tensor(graph, "a.bias")->dtype, DTYPE_I32);
    assert_null(sketch_tensor(graph, "a.weights")->data);
}

static void test_an_operator_without_an_8_bit_form_is_named(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    Params params = operator_defaults(&op_lstm);
    params.matrix.units = 3;
    sketch_layer(graph, "memory", &op_lstm, params,
                 sketch_input(graph, "x", DTYPE_F32, SHAPE(2, 1, 5)));
    Error error;
    assert_false(graph_convert(graph, DTYPE_QASYMM8, &NEVER_CANCELLED, &error));
    assert_int_equal(error.kind, ERROR_UNSUPPORTED);
    assert_non_null(strstr(error.detail, "layer \"memory\" (lstm) has no qasymm8 form"));
}

static void test_a_value_beyond_f16_is_named(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = branching_network(DTYPE_F32, 1);
    synthesize(graph);
    ((float *)sketch_tensor(graph, "b.bias")->data)[1] = 70000;
    Error error;
    assert_false(graph_convert(graph, DTYPE_F16, &NEVER_CANCELLED, &error));
    assert_non_null(strstr(error.detail, "\"b.bias\" holds 70000"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_layer_uses_its_codes),
        cmocka_unit_test(test_weights_and_biases_follow_tflite_conventions),
        cmocka_unit_test(test_the_batch_size_changes_no_scale_and_no_code),
        cmocka_unit_test(test_a_graph_that_mixes_its_images_is_fitted_whole),
        cmocka_unit_test(test_what_is_given_is_kept_and_the_rest_adapts),
        cmocka_unit_test(test_given_values_are_kept_and_measured),
        cmocka_unit_test(test_a_lone_softmax_over_many_classes_is_not_flat),
        cmocka_unit_test(test_cancelling_stops_it),
        cmocka_unit_test(test_a_converted_network_stays_near_the_f32_one),
        cmocka_unit_test(test_layers_that_share_weights_and_a_bias_convert),
        cmocka_unit_test(test_a_graph_without_data_changes_its_types),
        cmocka_unit_test(test_an_operator_without_an_8_bit_form_is_named),
        cmocka_unit_test(test_a_value_beyond_f16_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
