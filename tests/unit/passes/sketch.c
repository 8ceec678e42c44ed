#include "tests/unit/passes/sketch.h"

#include <stdio.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/data/synthesize.h"
#include "ops/passes/passes.h"

#define MAX_OUTPUTS 4

const DType SKETCH_DTYPES[4] = {DTYPE_F32, DTYPE_F16, DTYPE_QASYMM8, DTYPE_QASYMM8_SIGNED};
const Cancellation NEVER_CANCELLED = {0};

void sketch_abandon(const char *call, const Error *error)
{
    fail_msg("%s: %s", call, error->detail);
    abort();
}

int sketch_source(Graph *graph, const char *name, TensorKind kind, TensorRole role, DType dtype,
                  Shape shape)
{
    int index;
    Tensor tensor = {(char *)name, kind, role, dtype, shape};
    assert_succeeds(graph_add_tensor(graph, &tensor, &index, &error));
    return index;
}

int sketch_input(Graph *graph, const char *name, DType dtype, Shape shape)
{
    return sketch_source(graph, name, TENSOR_INPUT, ROLE_ACTIVATION, dtype, shape);
}

static int add_node(Graph *graph, const Node *node)
{
    int output;
    assert_succeeds(graph_add_node(graph, node, &output, &error));
    return output;
}

int sketch_node(Graph *graph, const char *name, const Operator *op, Params params, int first,
                int second)
{
    Node node = {(char *)name, op, params, {first, second}, second == NO_TENSOR ? 1 : 2};
    return add_node(graph, &node);
}

int sketch_unary(Graph *graph, const char *name, const Operator *op, int input)
{
    return sketch_binary(graph, name, op, input, NO_TENSOR);
}

int sketch_binary(Graph *graph, const char *name, const Operator *op, int first, int second)
{
    return sketch_node(graph, name, op, operator_defaults(op), first, second);
}

int sketch_concat(Graph *graph, const char *name, int first, int second)
{
    return sketch_join(graph, name, AXIS_C, (int[]){first, second}, 2);
}

int sketch_reshape(Graph *graph, const char *name, int input, Shape shape)
{
    Params params = operator_defaults(&op_reshape);
    params.view.shape = shape;
    return sketch_node(graph, name, &op_reshape, params, input, NO_TENSOR);
}

int sketch_permute(Graph *graph, const char *name, int input, AxisList perm)
{
    Params params = operator_defaults(&op_permute);
    params.view.perm = perm;
    return sketch_node(graph, name, &op_permute, params, input, NO_TENSOR);
}

int sketch_slice(Graph *graph, const char *name, int input, int axis, int32_t begin, int32_t step,
                 int32_t count)
{
    Params params = operator_defaults(&op_slice);
    params.view.shape = graph->tensors[input].shape;
    params.view.begin.count = params.view.step.count = params.view.shape.rank;
    for (int i = 0; i < params.view.shape.rank; i++)
        params.view.step.values[i] = i == axis ? step : 1;
    params.view.begin.values[axis] = begin;
    params.view.shape.dims[axis] = count;
    return sketch_node(graph, name, &op_slice, params, input, NO_TENSOR);
}

int sketch_join(Graph *graph, const char *name, int axis, const int *inputs, int count)
{
    Node node = {(char *)name, &op_concat, operator_defaults(&op_concat), .input_count = count};
    node.params.concat.axis = axis;
    memcpy(node.inputs, inputs, count * sizeof *inputs);
    return add_node(graph, &node);
}

int sketch_shuffle(Graph *graph, const char *name, int input)
{
    Shape shape = graph->tensors[input].shape;
    const int32_t *dims = shape.dims;
    CLEANUP(free) char *split = must_format("%s/split", name);
    CLEANUP(free) char *swapped = must_format("%s/swapped", name);
    int halves =
        sketch_reshape(graph, split, input, SHAPE(dims[0], dims[1], dims[2], 2, dims[3] / 2));
    return sketch_reshape(graph, name, sketch_permute(graph, swapped, halves, AXES(0, 1, 2, 4, 3)),
                          shape);
}

int sketch_layer(Graph *graph, const char *name, const Operator *op, Params params, int input)
{
    Node node = {(char *)name, op, params, {input}, 1};
    for (int slot = INPUT_WEIGHTS; slot < op->max_inputs; slot++) {
        Operand operand;
        assert_succeeds(op->operand(&params, &graph->tensors[input], slot, &operand, &error));
        if (!operand.name)
            break;
        CLEANUP(free) char *full_name = must_format("%s.%s", name, operand.name);
        node.inputs[node.input_count++] = sketch_source(graph, full_name, operand.kind,
                                                        operand.role, operand.dtype, operand.shape);
    }
    return add_node(graph, &node);
}

int sketch_conv(Graph *graph, const char *name, int input, int32_t filters, Activation activation)
{
    Params params = operator_defaults(&op_conv2d);
    params.window.kernel = (Size2){3, 3};
    params.window.pad.mode = PAD_SAME;
    params.conv.filters = filters;
    params.activation = activation;
    return sketch_layer(graph, name, &op_conv2d, params, input);
}

Tensor *sketch_tensor(const Graph *graph, const char *name)
{
    int index = graph_find_tensor(graph, name);
    assert_int_not_equal(index, NO_TENSOR);
    return &graph->tensors[index];
}

void sketch_evaluate(Graph *graph)
{
    assert_succeeds(graph_check_quantization(graph, &error));
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        Tensor *output = &graph->tensors[node->output];
        assert_succeeds(tensor_allocate(output, &error));
        Evaluation evaluation = {graph, node, .output = output->data, .threads = usable_cores()};
        for (int slot = 0; slot < node->input_count; slot++)
            if (node_input(graph, node, slot))
                evaluation.inputs[slot] = node_input(graph, node, slot)->data;
        assert_succeeds(reference_run_node(&evaluation, &error));
    }
}

static void describe_node(FILE *text, const Graph *graph, const Node *node)
{
    static const char *const SUFFIXES[] = {"", "+relu", "+relu6", "+relu1"};
    fprintf(text, "%s=%s%s", node_output(graph, node)->name, node->op->name,
            SUFFIXES[node->params.activation]);
    const char *separator = "";
    fputc('(', text);
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (input && input->kind != TENSOR_CONSTANT) {
            fprintf(text, "%s%s", separator, input->name);
            separator = ",";
        }
    }
    fputc(')', text);
}

void assert_nodes_are(const Graph *graph, const char *expected)
{
    char description[1024] = "";
    FILE *text = fmemopen(description, sizeof description, "w");
    for (int i = 0; i < graph->node_count; i++) {
        fputs(i > 0 ? " " : "", text);
        describe_node(text, graph, &graph->nodes[i]);
    }
    fclose(text);
    assert_string_equal(description, expected);
}

static char *describe_ends(const Graph *graph)
{
    char *description;
    size_t size;
    FILE *text = open_memstream(&description, &size);
    for (int i = 0; i < graph->input_count + graph->output_count; i++) {
        bool is_input = i < graph->input_count;
        const Tensor *tensor =
            &graph->tensors[is_input ? graph->inputs[i] : graph->outputs[i - graph->input_count]];
        fprintf(text, "%s %s %s %a %d;", is_input ? "in" : "out", tensor->name,
                shape_text(&tensor->shape).text, tensor->quant.scale, tensor->quant.zero_point);
    }
    fclose(text);
    return description;
}

void assert_optimizes_to(Graph *graph, const char *expected)
{
    void *before[MAX_OUTPUTS], *after[MAX_OUTPUTS];
    assert_in_range(graph->output_count, 1, MAX_OUTPUTS);
    assert_succeeds(graph_synthesize(graph, 1, &NEVER_CANCELLED, &error));
    assert_succeeds(reference_run_graph(graph, 1, &NEVER_CANCELLED, before, &error));
    CLEANUP(free) char *ends_before = describe_ends(graph);

    assert_succeeds(graph_optimize(graph, &error));
    if (expected)
        assert_nodes_are(graph, expected);
    CLEANUP(free) char *ends_after = describe_ends(graph);
    assert_string_equal(ends_after, ends_before);

    assert_succeeds(graph_check_quantization(graph, &error));
    assert_succeeds(reference_run_graph(graph, 1, &NEVER_CANCELLED, after, &error));
    for (int i = 0; i < graph->output_count; i++) {
        assert_memory_equal(before[i], after[i], tensor_bytes(&graph->tensors[graph->outputs[i]]));
        free(before[i]);
        free(after[i]);
    }
}
