/* Random graphs keep their results through the passes, whatever meets whatever in them. */
#include <stdio.h>

#include "tests/unit/passes/sketch.h"

#include "ops/data/generator.h"
#include "ops/data/synthesize.h"

#define GRAPH_COUNT 300
#define LAYER_COUNT 12

typedef struct {
    Graph *graph;
    Stream stream;
    int64_t position;
    int values[LAYER_COUNT + 2], value_count;
} Dice;

static int roll(Dice *dice, int sides)
{
    return (int)stream_below(dice->stream, dice->position++, sides);
}

/* Mostly the latest, which makes the chains that passes look for. */
static int pick(Dice *dice)
{
    return dice->values[roll(dice, 3) ? dice->value_count - 1 : roll(dice, dice->value_count)];
}

static int pick_like(Dice *dice, int tensor)
{
    int other = dice->values[roll(dice, dice->value_count)];
    const Tensor *tensors = dice->graph->tensors;
    return shape_equal(&tensors[other].shape, &tensors[tensor].shape) ? other : tensor;
}

static int add_layer(Dice *dice, const char *name)
{
    Graph *graph = dice->graph;
    int x = pick(dice);
    Shape shape = graph->tensors[x].shape;
    Params pad = operator_defaults(&op_pad);
    switch (roll(dice, 10)) {
    case 0:
        return sketch_unary(graph, name, roll(dice, 2) ? &op_relu : &op_relu6, x);
    case 1:
    case 2:
        return sketch_binary(graph, name, &op_add, pick_like(dice, x), x);
    case 3:
        return sketch_binary(graph, name, roll(dice, 2) ? &op_sub : &op_maximum, x,
                             pick_like(dice, x));
    case 4:
        return sketch_permute(graph, name, x, roll(dice, 2) ? AXES(0, 3, 1, 2) : AXES(0, 2, 3, 1));
    case 5:
        return sketch_reshape(graph, name, x,
                              roll(dice, 2) ? shape : shape_in_layout(&shape, LAYOUT_NCHW));
    case 6:
        pad.before = AXES(0, roll(dice, 2), 0, 0);
        pad.after = AXES(0, 0, roll(dice, 2), 0);
        return sketch_node(graph, name, &op_pad, pad, x, NO_TENSOR);
    case 7:
        return sketch_concat(graph, name, x, pick_like(dice, x));
    default:
        return sketch_conv(graph, name, x, shape.dims[AXIS_C], (Activation)roll(dice, 3));
    }
}

static Graph *random_graph(int seed, DType dtype)
{
    Dice dice = {graph_new(seed % 3 ? LAYOUT_NHWC : LAYOUT_NCHW), stream_named(seed, "graph")};
    Shape shape = SHAPE(1 + seed % 2, 3, 3, 3);
    dice.values[dice.value_count++] =
        sketch_source(dice.graph, "k", TENSOR_CONSTANT, ROLE_ACTIVATION, dtype, shape);
    dice.values[dice.value_count++] = sketch_input(dice.graph, "x", dtype, shape);
    for (int i = 0; i < LAYER_COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        int output = add_layer(&dice, name);
        dice.values[dice.value_count++] = output;
    }
    graph_add_output(dice.graph, dice.values[dice.value_count - 1]);
    graph_add_output(dice.graph, dice.values[2 + roll(&dice, LAYER_COUNT - 1)]);
    return dice.graph;
}

static void test_fitted_and_converted_graphs(void **state)
{
    (void)state;
    int removed = 0;
    for (int seed = 0; seed < GRAPH_COUNT; seed++) {
        DType dtype = seed % 4 < 2 ? DTYPE_QASYMM8 : DTYPE_QASYMM8_SIGNED;
        bool converted = seed % 5 < 2;
        CLEANUP(graph_free) Graph *graph = random_graph(seed, converted ? DTYPE_F32 : dtype);
        assert_succeeds(graph_synthesize(graph, seed, &NEVER_CANCELLED, &error));
        if (converted)
            assert_succeeds(graph_convert(graph, dtype, &NEVER_CANCELLED, &error));
        assert_optimizes_to(graph, NULL);
        removed += LAYER_COUNT - graph->node_count;
    }
    assert_true(removed > GRAPH_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_fitted_and_converted_graphs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
