/* What the HTTP tests cannot reach: nodes that only passes and importers make, threads, and sums
 * too long to post. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "ops/operators/support/fields.h"
#include "ops/reference.h"

#undef fail
#include <cmocka.h>

/* A constant whose stored values are scattered over low..high. */
static int add_constant(Graph *graph, DType dtype, Shape shape, int low, int high)
{
    Error error;
    Tensor tensor = {.kind = TENSOR_CONSTANT, .dtype = dtype, .shape = shape, .quant = {0.5F, 3}};
    assert_true(tensor_allocate(&tensor, &error));
    uint32_t state = graph->tensor_count;
    for (int64_t i = 0, count = shape_elements(&shape); i < count; i++) {
        state = state * 1664525 + 1013904223;
        element_set(dtype, tensor.data, i, low + (high - low) * (state * 0x1p-32));
    }
    int index;
    assert_true(graph_add_tensor(graph, &tensor, &index, &error));
    return index;
}

static Node node_of(const Operator *op, int first, int second)
{
    return (Node){"layer", op, operator_defaults(op), {first, second}, second == NO_TENSOR ? 1 : 2};
}

static int add_layer(Graph *graph, Node node, Quant quant)
{
    Error error;
    int output;
    assert_true(graph_add_node(graph, &node, &output, &error));
    if (quant.scale != 0)
        graph->tensors[output].quant = quant;
    return output;
}

static void *compute(Graph *graph, int tensor, int threads)
{
    Error error;
    void *output;
    graph->output_count = 0;
    graph_add_output(graph, tensor);
    assert_true(reference_run_graph(graph, threads, NULL, &output, &error));
    return output;
}

static void assert_same_results(Graph *graph, int first, int second, int second_threads)
{
    CLEANUP(free) void *expected = compute(graph, first, 1);
    CLEANUP(free) void *actual = compute(graph, second, second_threads);
    assert_memory_equal(actual, expected, tensor_bytes(&graph->tensors[first]));
}

static void threads_do_not_change_a_float_result(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int input = add_constant(graph, DTYPE_F32, (Shape){4, {2, 11, 11, 31}}, -1, 1);
    int weights = add_constant(graph, DTYPE_F32, (Shape){4, {70, 3, 3, 31}}, -1, 1);
    int conv = add_layer(graph, node_of(&op_conv2d, input, weights), (Quant){0});
    int output = add_layer(graph, node_of(&op_lrn, conv, NO_TENSOR), (Quant){0});
    assert_same_results(graph, output, output, 5);
}

static void depthwise_weights_may_come_channel_first(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int input = add_constant(graph, DTYPE_F16, (Shape){4, {1, 5, 6, 2}}, -1, 1);
    int weights = add_constant(graph, DTYPE_F16, (Shape){4, {1, 2, 3, 4}}, -1, 1);
    int plain = add_layer(graph, node_of(&op_depthwise_conv2d, input, weights), (Quant){0});

    Node permute = node_of(&op_permute, weights, NO_TENSOR);
    permute.params.view.perm = (AxisList){4, {0, 3, 1, 2}};
    Node conv = node_of(&op_depthwise_conv2d, input, add_layer(graph, permute, (Quant){0}));
    conv.params.conv.weights_chw = true;
    assert_same_results(graph, plain, add_layer(graph, conv, (Quant){0}), 1);
}

static void a_long_float_sum_stays_accurate(void **state)
{
    (void)state;
    enum { TERMS = 300000 };
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int input = add_constant(graph, DTYPE_F32, (Shape){2, {1, TERMS}}, 0, 1);
    int output = add_layer(graph, node_of(&op_fully_connected, input, input), (Quant){0});
    const float *values = graph->tensors[input].data;
    double expected = 0;
    for (int i = 0; i < TERMS; i++)
        expected += (double)values[i] * values[i];
    CLEANUP(free) float *sum = compute(graph, output, 1);
    assert_true(fabs(*sum / expected - 1) < 0x1p-23);
}

static void a_long_8_bit_sum_is_exact_and_wraps(void **state)
{
    (void)state;
    /* 66052 * 255 * 255 = 2^32 + 64004, and the bias leaves 77 of that. */
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int input = add_constant(graph, DTYPE_QASYMM8, (Shape){2, {1, 66052}}, 255, 255);
    graph->tensors[input].quant = (Quant){1, 0};
    Node node = node_of(&op_fully_connected, input, input);
    node.inputs[node.input_count++] =
        add_constant(graph, DTYPE_I32, (Shape){1, {1}}, 77 - 64004, 77 - 64004);
    CLEANUP(free) uint8_t *code = compute(graph, add_layer(graph, node, (Quant){1, 0}), 1);
    assert_int_equal(*code, 77);
}

/* Gives the node its required sizes, and then sets one number. False if that word holds none. */
static bool set_wild(Node *node, int word, int32_t value)
{
    bool is_number = false;
    for (const Field *field = node->op->fields; field && field->name; field++) {
        void *member = (char *)&node->params + field->offset;
        size_t first = field->offset / sizeof value, count = 0;
        if (field->type == &field_size2) {
            *(Size2 *)member = ((Size2 *)member)->h ? *(Size2 *)member : (Size2){2, 2};
            count = 2;
        } else if (field->type == &field_axis_list) {
            *(AxisList *)member = (AxisList){4, {1, 1, 1, 1}};
            first++, count = 4;
        } else if (field->type == &field_padding) {
            first++, count = 4;
        } else if (field->type == &field_int) {
            count = 1;
        }
        is_number |= word - first < count;
    }
    if (is_number)
        memcpy((int32_t *)&node->params + word, &value, sizeof value);
    return is_number;
}

/* Importers build parameters from untrusted files, past the field tables. */
static void wild_parameters_are_refused_or_run(void **state)
{
    (void)state;
    enum { WORDS = sizeof(Params) / sizeof(int32_t) };
    static const int32_t WILD[] = {INT32_MIN, -1, 0, 2, 1 << 24, INT32_MAX};
    for (const Operator *const *op = OPERATORS; *op; op++)
        for (size_t i = 0; i < COUNT_OF(WILD) * WORDS; i++) {
            CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
            int input = add_constant(graph, DTYPE_F32, (Shape){4, {1, 2, 2, 2}}, 0, 1);
            Node node = node_of(*op, input, (*op)->min_inputs > 1 ? input : NO_TENSOR);
            if (!set_wild(&node, (int)(i % WORDS), WILD[i / WORDS]))
                continue;

            Error error = {0};
            int output;
            if (!graph_add_node(graph, &node, &output, &error))
                assert_non_null(strstr(error.detail, (*op)->name));
            else if (shape_elements(&graph->tensors[output].shape) < 1000)
                free(compute(graph, output, 1));
        }
}

static bool second_time(void *context)
{
    return ++*(int *)context == 2;
}

static void a_run_stops_between_layers_when_cancelled(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int tensor = add_constant(graph, DTYPE_F32, (Shape){1, {4}}, -1, 1);
    for (int i = 0; i < 3; i++)
        tensor = add_layer(graph, node_of(&op_relu, tensor, NO_TENSOR), (Quant){0});
    graph_add_output(graph, tensor);

    Error error;
    void *output = NULL;
    int asked = 0;
    assert_false(
        reference_run_graph(graph, 1, &(Cancellation){second_time, &asked}, &output, &error));
    assert_int_equal(error.kind, ERROR_CANCELLED);
    assert_null(output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_do_not_change_a_float_result),
        cmocka_unit_test(depthwise_weights_may_come_channel_first),
        cmocka_unit_test(a_long_float_sum_stays_accurate),
        cmocka_unit_test(a_long_8_bit_sum_is_exact_and_wraps),
        cmocka_unit_test(wild_parameters_are_refused_or_run),
        cmocka_unit_test(a_run_stops_between_layers_when_cancelled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
