/* What becomes of a graph's nodes and tensors in a program. No driver is needed. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/passes/sketch.h"

#include "kernels/program/buffers.h"
#include "ops/data/synthesize.h"
#include "ops/passes/passes.h"
#include "ops/verify.h"

#define GRAPH_COUNT 3000
#define IMAGE SHAPE(1, 4, 4, 8)

/* Such as "[r]c+s": the head in brackets, the root and the tail. Views are left out. */
static void assert_launches(Graph *graph, int output, const char *expected)
{
    graph_add_output(graph, output);
    Program program = program_lower(graph);
    char text[256] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    for (const Step *step = program.steps; step < program.steps + program.step_count; step++) {
        for (int i = 0; i < step->node_count && !step->is_view; i++) {
            int node = step->nodes[i];
            const char *name = graph->nodes[node].name;
            bool follows = i > 0 && !program.in_head[node] && !program.in_head[step->nodes[i - 1]];
            fprintf(stream, program.in_head[node] ? "%s[%s]" : "%s%s",
                    follows                   ? "+"
                    : i == 0 && ftell(stream) ? " "
                                              : "",
                    name);
        }
    }
    fclose(stream);
    assert_string_equal(text, expected);
    program_done(&program);
    graph_free(graph);
}

static int conv(Graph *graph, const char *name, int input, int filters)
{
    return sketch_conv(graph, name, input, filters, ACTIVATION_NONE);
}

static void a_tail_takes_a_diamond_and_a_residual(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int x = sketch_input(graph, "x", DTYPE_F32, IMAGE), c = conv(graph, "c", x, 8);
    int silu = sketch_binary(graph, "m", &op_mul, c, sketch_unary(graph, "s", &op_logistic, c));
    assert_launches(graph, sketch_binary(graph, "a", &op_add, x, silu), "c+s+m+a");
}

static void a_value_that_another_step_reads_is_stored(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int c = conv(graph, "c", sketch_input(graph, "x", DTYPE_F32, IMAGE), 8);
    int d = conv(graph, "d", c, 8);
    assert_launches(graph,
                    sketch_binary(graph, "a", &op_add, sketch_unary(graph, "r", &op_relu, c), d),
                    "c d+r+a");
}

static void only_cheap_float_nodes_become_the_head_of_a_product(void **state)
{
    (void)state;
    static const struct {
        const Operator *op;
        DType dtype;
        const char *expected;
    } CASES[] = {{&op_relu, DTYPE_F32, "[h]c"},
                 {&op_tanh, DTYPE_F32, "h c"},
                 {&op_relu, DTYPE_QASYMM8, "h c"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Graph *graph = graph_new(LAYOUT_NHWC);
        int head =
            sketch_unary(graph, "h", CASES[i].op, sketch_input(graph, "x", CASES[i].dtype, IMAGE));
        assert_launches(graph, conv(graph, "c", head, 8), CASES[i].expected);
    }
}

static int normalized_input(Graph *graph)
{
    int x = sketch_input(graph, "x", DTYPE_F32, SHAPE(1, 64));
    return sketch_layer(graph, "n", &op_rms_norm, operator_defaults(&op_rms_norm), x);
}

static int packed(Graph *graph, const char *name, int input, PackedType type)
{
    Params params = {.packed = {.rows = 8, .type = type}};
    return sketch_layer(graph, name, &op_packed_matmul, params, input);
}

static void a_gate_shares_a_launch_and_a_norm_only_with_its_twin(void **state)
{
    (void)state;
    for (int is_twin = 0; is_twin <= 1; is_twin++) {
        Graph *graph = graph_new(LAYOUT_NHWC);
        int n = normalized_input(graph);
        int gate = sketch_unary(graph, "s", &op_silu, packed(graph, "g", n, PACKED_Q4_0));
        int up = packed(graph, "u", n, is_twin ? PACKED_Q4_0 : PACKED_Q8_0);
        assert_launches(graph, sketch_binary(graph, "m", &op_mul, up, gate),
                        is_twin ? "[n]g+s+u+m" : "n g s+u+m");
    }
}

static void a_norm_that_is_also_an_output_is_stored(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int n = normalized_input(graph);
    graph_add_output(graph, n);
    assert_launches(graph, packed(graph, "p", n, PACKED_Q4_0), "n p");
}

static void a_dense_block_copies_nothing(void **state)
{
    (void)state;
    for (Layout layout = LAYOUT_NHWC; layout <= LAYOUT_NCHW; layout++) {
        Graph *graph = graph_new(layout);
        int parts[3] = {conv(graph, "a", sketch_input(graph, "x", DTYPE_F32, IMAGE), 8)};
        parts[1] = conv(graph, "b", parts[0], 4);
        int two = sketch_join(graph, "j", AXIS_C, parts, 2);
        parts[2] = conv(graph, "c", sketch_unary(graph, "r", &op_relu, two), 4);
        assert_launches(graph, conv(graph, "d", sketch_join(graph, "k", AXIS_C, parts, 3), 4),
                        "a b [r]c d");
    }
}

static void the_halves_of_a_split_stay_where_a_concat_needs_them(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int a = conv(graph, "a", sketch_input(graph, "x", DTYPE_F32, IMAGE), 8);
    int parts[3] = {sketch_slice(graph, "p", a, AXIS_C, 0, 1, 4)};
    parts[1] = sketch_slice(graph, "q", a, AXIS_C, 4, 1, 4);
    parts[2] = sketch_binary(graph, "s", &op_add, parts[1], conv(graph, "b", parts[1], 4));
    assert_launches(graph, sketch_join(graph, "j", AXIS_C, parts, 3), "a b+s");
}

static void a_shuffle_copies_only_the_half_that_passes_through(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int a = conv(graph, "a", sketch_input(graph, "x", DTYPE_F32, IMAGE), 8);
    int kept = sketch_slice(graph, "p", a, AXIS_C, 0, 1, 4);
    int b = conv(graph, "b", sketch_slice(graph, "q", a, AXIS_C, 4, 1, 4), 4);
    int shuffled = sketch_shuffle(graph, "s", sketch_concat(graph, "j", kept, b));
    assert_launches(graph, conv(graph, "c", shuffled, 8), "a p b c");
}

static void a_lone_move_is_carried_out(void **state)
{
    (void)state;
    Graph *graph = graph_new(LAYOUT_NHWC);
    int x = sketch_input(graph, "x", DTYPE_F32, IMAGE);
    assert_launches(graph, sketch_reshape(graph, "r", x, SHAPE(1, 128)), "r");
}

static void a_chain_holds_its_input_until_its_end(void **state)
{
    (void)state;
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    int a = conv(graph, "a", sketch_input(graph, "x", DTYPE_F32, IMAGE), 8);
    int c = conv(graph, "c", conv(graph, "b", a, 8), 8);
    graph_add_output(graph, c);
    Program program = program_lower(graph);
    Buffers apart = buffers_of(&program, NULL), held = buffers_of(&program, (int[]){0, 2, 2});
    assert_int_equal(apart.of_home[a], apart.of_home[c]);
    assert_int_not_equal(held.of_home[a], held.of_home[c]);
    buffers_done(&apart);
    buffers_done(&held);
    program_done(&program);
}

/* A device on the host: it has the program's shared buffers, and the reference for kernels. */
typedef struct {
    const Program *program;
    Buffers buffers;
    void **memory; /* by buffer */
    void **given;  /* by tensor: an input or a constant, as it is stored */
} Machine;

static void *memory_of(const Machine *machine, int tensor)
{
    int home = machine->program->stored[tensor].home;
    assert_int_not_equal(home, NO_TENSOR);
    const Tensor *whole = &machine->program->graph->tensors[home];
    assert_true(view_end(&machine->program->stored[tensor].view) <= shape_elements(&whole->shape));
    int buffer = machine->buffers.of_home[home];
    return buffer == NO_BUFFER ? machine->given[home] : machine->memory[buffer];
}

static bool read_stored(void *context, int tensor, void *ret_data, Error *error)
{
    (void)error;
    const Machine *machine = context;
    view_gather(&machine->program->stored[tensor].view,
                machine->program->graph->tensors[tensor].dtype, memory_of(machine, tensor),
                ret_data);
    return true;
}

static void run_steps(Machine *machine)
{
    const Program *program = machine->program;
    for (const Step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->is_view)
            continue;
        Expected result = {0};
        assert_succeeds(expect_nodes(&(Subgraph){program->graph, step->nodes, step->node_count},
                                     read_stored, machine, &result, &error));
        view_scatter(&program->stored[step->output].view,
                     program->graph->tensors[step->output].dtype, result.values,
                     memory_of(machine, step->output));
        expected_done(&result);
    }
}

static void assert_program_computes_its_graph(const Program *program)
{
    const Graph *graph = program->graph;
    Machine machine = {program, buffers_of(program, NULL),
                       must_calloc(graph->node_count, sizeof(void *)),
                       must_calloc(graph->tensor_count, sizeof(void *))};
    for (int i = 0; i < machine.buffers.count; i++)
        machine.memory[i] = must_calloc(machine.buffers.bytes[i], 1);
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        machine.given[i] = tensor->data ? must_calloc(tensor_bytes(tensor), 1) : NULL;
        if (tensor->data)
            view_scatter(&program->stored[i].view, tensor->dtype, tensor->data, machine.given[i]);
    }
    run_steps(&machine);

    void *expected[2];
    assert_succeeds(reference_run_graph(graph, 1, &NEVER_CANCELLED, expected, &error));
    for (int i = 0; i < graph->output_count; i++) {
        size_t bytes = tensor_bytes(&graph->tensors[graph->outputs[i]]);
        CLEANUP(free) void *actual = must_calloc(bytes, 1);
        read_stored(&machine, graph->outputs[i], actual, NULL);
        assert_memory_equal(actual, expected[i], bytes);
        free(expected[i]);
    }
    for (int i = 0; i < graph->tensor_count; i++)
        free(machine.given[i]);
    for (int i = 0; i < machine.buffers.count; i++)
        free(machine.memory[i]);
    free(machine.given);
    free(machine.memory);
    buffers_done(&machine.buffers);
}

static void random_graphs_keep_their_results(void **state)
{
    (void)state;
    int nodes = 0, launched = 0;
    for (int seed = 0; seed < GRAPH_COUNT; seed++) {
        CLEANUP(graph_free)
        Graph *graph = sketch_at_random(seed, seed % 5 ? DTYPE_F32 : DTYPE_QASYMM8);
        assert_succeeds(graph_synthesize(graph, seed, &NEVER_CANCELLED, &error));
        assert_succeeds(graph_optimize(graph, &error));
        Program program = program_lower(graph);
        assert_program_computes_its_graph(&program);
        nodes += graph->node_count;
        for (int i = 0; i < program.step_count; i++)
            launched += !program.steps[i].is_view;
        program_done(&program);
    }
    assert_true(launched < 0.7 * nodes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tail_takes_a_diamond_and_a_residual),
        cmocka_unit_test(a_value_that_another_step_reads_is_stored),
        cmocka_unit_test(only_cheap_float_nodes_become_the_head_of_a_product),
        cmocka_unit_test(a_gate_shares_a_launch_and_a_norm_only_with_its_twin),
        cmocka_unit_test(a_norm_that_is_also_an_output_is_stored),
        cmocka_unit_test(a_dense_block_copies_nothing),
        cmocka_unit_test(the_halves_of_a_split_stay_where_a_concat_needs_them),
        cmocka_unit_test(a_shuffle_copies_only_the_half_that_passes_through),
        cmocka_unit_test(a_lone_move_is_carried_out),
        cmocka_unit_test(a_chain_holds_its_input_until_its_end),
        cmocka_unit_test(random_graphs_keep_their_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
