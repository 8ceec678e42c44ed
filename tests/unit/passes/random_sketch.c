#include <stdio.h>

#include "tests/unit/passes/sketch.h"

#include "ops/data/generator.h"

#define MOST_ELEMENTS 2000

typedef struct {
    Graph *graph;
    Stream stream;
    int64_t position;
    int values[RANDOM_LAYER_COUNT + 2], value_count;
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

static int add_map(Dice *dice, const char *name, int x)
{
    static const Operator *const UNARY[] = {&op_relu, &op_relu6, &op_logistic, &op_leaky_relu};
    static const Operator *const BINARY[] = {&op_add, &op_add, &op_sub, &op_mul, &op_maximum};
    Graph *graph = dice->graph;
    if (roll(dice, 2))
        return sketch_unary(graph, name, UNARY[roll(dice, COUNT_OF(UNARY))], x);
    int other = pick_like(dice, x);
    if (roll(dice, 3) == 0) {
        CLEANUP(free) char *narrow = must_format("%s/narrow", name);
        other = sketch_slice(graph, narrow, other, roll(dice, 4), 0, 1, 1);
    }
    const Operator *op = BINARY[roll(dice, COUNT_OF(BINARY))];
    return roll(dice, 2) ? sketch_binary(graph, name, op, x, other)
                         : sketch_binary(graph, name, op, other, x);
}

/* Two pieces of x, and maybe a third that is computed from the second, side by side. */
static int add_split(Dice *dice, const char *name, int x, int axis)
{
    Graph *graph = dice->graph;
    int32_t size = graph->tensors[x].shape.dims[axis], half = DIV_UP(size, 2);
    CLEANUP(free) char *first = must_format("%s/first", name);
    CLEANUP(free) char *second = must_format("%s/second", name);
    CLEANUP(free) char *third = must_format("%s/third", name);
    int parts[3] = {sketch_slice(graph, first, x, axis, 0, 1, half)};
    parts[1] = sketch_slice(graph, second, x, axis, size - half, 1, half);
    parts[2] = sketch_unary(graph, third, &op_relu, parts[1]);
    parts[1] = roll(dice, 2) ? parts[1] : parts[2];
    return sketch_join(graph, name, axis, parts, parts[1] == parts[2] ? 2 : 3);
}

/* Another concat of an earlier one's inputs and more, as in a DenseNet. */
static int add_concat(Dice *dice, const char *name, int x, int axis)
{
    Graph *graph = dice->graph;
    int parts[MAX_NODE_INPUTS] = {x, pick_like(dice, x)}, count = 2;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (node->op != &op_concat || node->input_count > 4 || roll(dice, 2))
            continue;
        for (count = 0; count < node->input_count; count++)
            parts[count] = node->inputs[count];
        parts[count++] = pick_like(dice, parts[0]);
        axis = node->params.concat.axis;
    }
    return sketch_join(graph, name, axis, parts, count);
}

static int add_move(Dice *dice, const char *name, int x)
{
    Graph *graph = dice->graph;
    Shape shape = graph->tensors[x].shape;
    int axis = roll(dice, 2) ? AXIS_C : roll(dice, 4);
    int32_t size = shape.dims[axis];
    Params pad = operator_defaults(&op_pad);
    switch (shape_elements(&shape) > MOST_ELEMENTS ? 0 : roll(dice, 9)) {
    case 0:
        return roll(dice, 3) ? sketch_slice(graph, name, x, axis, size / 2, 1, DIV_UP(size, 2))
                             : sketch_slice(graph, name, x, axis, size - 1, -2, DIV_UP(size, 2));
    case 1:
        return sketch_permute(
            graph, name, x,
            (AxisList[]){AXES(0, 3, 1, 2), AXES(0, 2, 3, 1), AXES(0, 2, 1, 3)}[roll(dice, 3)]);
    case 2:
        return sketch_reshape(graph, name, x,
                              roll(dice, 2) ? shape : shape_in_layout(&shape, LAYOUT_NCHW));
    case 3:
        pad.pad.before = AXES(0, roll(dice, 2), 0, 0);
        pad.pad.after = AXES(0, 0, roll(dice, 2), 0);
        return sketch_node(graph, name, &op_pad, pad, x, NO_TENSOR);
    case 4:
    case 5:
        if (shape.dims[AXIS_C] % 2 == 0)
            return sketch_shuffle(graph, name, x);
        return add_split(dice, name, x, axis);
    case 6:
        return add_split(dice, name, x, axis);
    default:
        return add_concat(dice, name, x, axis);
    }
}

static int add_root(Dice *dice, const char *name, int x)
{
    static const Operator *const OTHERS[] = {&op_max_pool2d, &op_depthwise_conv2d, &op_mean,
                                             &op_softmax};
    Graph *graph = dice->graph;
    if (roll(dice, 2))
        return sketch_conv(graph, name, x, graph->tensors[x].shape.dims[AXIS_C],
                           (Activation)roll(dice, 3));
    const Operator *op = OTHERS[roll(dice, COUNT_OF(OTHERS))];
    Params params = operator_defaults(op);
    if (op == &op_mean)
        params.reduce.keep_dims = true;
    if (op->kind == KIND_WINDOW) {
        params.window.kernel = (Size2){3, 3};
        params.window.pad.mode = PAD_SAME;
    }
    return sketch_layer(graph, name, op, params, x);
}

static int add_layer(Dice *dice, const char *name)
{
    int x = pick(dice), kind = roll(dice, 5);
    return (kind < 2 ? add_map : kind < 4 ? add_move : add_root)(dice, name, x);
}

Graph *sketch_at_random(int seed, DType dtype)
{
    Dice dice = {graph_new(seed % 3 ? LAYOUT_NHWC : LAYOUT_NCHW), stream_named(seed, "graph")};
    Shape shape = SHAPE(1 + seed % 2, 3, 4, seed % 7 < 2 ? 3 : 8);
    dice.values[dice.value_count++] =
        sketch_source(dice.graph, "k", TENSOR_CONSTANT, ROLE_ACTIVATION, dtype, shape);
    dice.values[dice.value_count++] = sketch_input(dice.graph, "x", dtype, shape);
    for (int i = 0; i < RANDOM_LAYER_COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        int output = add_layer(&dice, name);
        dice.values[dice.value_count++] = output;
    }
    graph_add_output(dice.graph, dice.values[dice.value_count - 1]);
    graph_add_output(dice.graph, dice.values[2 + roll(&dice, RANDOM_LAYER_COUNT - 1)]);
    return dice.graph;
}
