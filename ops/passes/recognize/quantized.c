/* A QDQ model has float layers between conversions from codes and to codes. Each such layer gets a
 * twin that goes from codes to codes, and only dequantizes the twin's output. The conversions then
 * cancel. A twin rounds as TensorFlow Lite does, which can be one code from ONNX's way. */
#include "base/buffer.h"
#include "base/json.h"
#include "ops/passes/recognize/codes.h"
#include "ops/passes/recognize/recognize.h"

#define NAMED_LAYERS 8

/* Both lists are by float tensor, and hold tensors of codes or NOT_MADE. */
typedef struct {
    Graph *graph;
    int *codes;    /* of which it is the dequantized form */
    int *targets;  /* whose encoding all its readers give it */
    bool sums_fit; /* the floats can hold a 32-bit sum */
} Recovery;

static bool multiplies(const Node *node)
{
    return node_accumulates(node) || node->op == &op_matmul;
}

/* Whether it gives some of its first input's elements, so that codes can go through it. */
static bool only_picks(const Node *node)
{
    return node->op == &op_max_pool2d || node->op == &op_reduce_max || node->op == &op_reduce_min ||
           node->op == &op_resize_nearest ||
           (node->op->kind == KIND_MOVEMENT && !node->op->part && node->op != &op_pad) ||
           (node->op == &op_pad &&
            (node->params.pad.fill != FILL_CONSTANT || node->params.pad.fill_value == 0));
}

static void find_targets(const Recovery *recovery)
{
    const Graph *graph = recovery->graph;
    int *targets = recovery->targets;
    for (int i = 0; i < graph->tensor_count; i++)
        targets[i] = graph_is_output(graph, i) ? NOT_MADE : NO_TENSOR;
    for (const Node *node = graph->nodes + graph->node_count; node-- > graph->nodes;) {
        int target = node->op == &op_quantize ? node->output : NOT_MADE;
        if (only_picks(node) || node->op->row.clamps)
            target = targets[node->output] < 0 ? NOT_MADE : targets[node->output];
        for (int slot = 0; slot < node->input_count; slot++) {
            int *known = node->inputs[slot] == NO_TENSOR ? NULL : &targets[node->inputs[slot]];
            if (known && (*known == NO_TENSOR ||
                          (*known >= 0 && (target < 0 || !same_encoding(&graph->tensors[*known],
                                                                        &graph->tensors[target])))))
                *known = *known == NO_TENSOR ? target : NOT_MADE;
        }
    }
}

/* The same values in the other 8-bit type, if that is asked for. */
static int codes_in_type(const Rewrite *rewrite, int codes, DType dtype)
{
    int made = rewrite_convert(rewrite, &op_quantize, codes, dtype);
    Tensor *tensors = rewrite->graph->tensors;
    if (made != codes && made != NOT_MADE)
        tensors[made].quant = (Quant){tensors[codes].quant.scale,
                                      tensors[codes].quant.zero_point + dtype_min_code(dtype) -
                                          dtype_min_code(tensors[codes].dtype)};
    return made;
}

static bool find_operands(const Recovery *recovery, const Rewrite *rewrite, DType dtype, Node *twin)
{
    for (int slot = 0; slot < twin->input_count; slot++) {
        int *input = &twin->inputs[slot];
        if (*input == NO_TENSOR || !dtype_is_float(recovery->graph->tensors[*input].dtype))
            continue;
        if (node_accumulates(twin) && slot == INPUT_BIAS)
            *input = twin->params.keeps_sums
                         ? NO_TENSOR
                         : bias_in_steps(rewrite, twin->inputs[0], twin->inputs[INPUT_WEIGHTS]);
        else if (recovery->graph->tensors[*input].kind == TENSOR_CONSTANT)
            *input = codes_of_constant(rewrite, slot, dtype);
        else
            *input = codes_in_type(rewrite, recovery->codes[*input], dtype);
        if (*input == NOT_MADE)
            return false;
    }
    return true;
}

/* avg_pool2d keeps its input's scale, and mean need not. */
static void pool_as_mean(const Graph *graph, Node *twin)
{
    const Sliding *window = &twin->params.window;
    const Shape *image = &node_input(graph, twin, 0)->shape;
    if (twin->op != &op_avg_pool2d || window->kernel.h != image->dims[AXIS_H] ||
        window->kernel.w != image->dims[AXIS_W] || window->pad.top || window->pad.bottom ||
        window->pad.left || window->pad.right || twin->params.activation != ACTIVATION_NONE)
        return;
    twin->op = &op_mean;
    twin->params = operator_defaults(&op_mean);
    twin->params.reduce.axes = (AxisList){2, {AXIS_H, AXIS_W}};
    twin->params.reduce.keep_dims = true;
}

static int add_twin(const Recovery *recovery, const Rewrite *rewrite, int target)
{
    Graph *graph = recovery->graph;
    Node twin = graph->nodes[rewrite->old];
    pool_as_mean(graph, &twin);
    if (!find_operands(recovery, rewrite, graph->tensors[target].dtype, &twin))
        return NOT_MADE;
    int made = rewrite_add(rewrite, twin.op, &twin.params, twin.inputs, twin.input_count);
    if (made == NOT_MADE || graph->tensors[made].dtype != graph->tensors[target].dtype)
        return NOT_MADE;
    graph->tensors[made].quant = graph->tensors[target].quant;
    Error ignored;
    return node_check_quantization(graph, &graph->nodes[graph->node_count - 1], &ignored)
               ? made
               : NOT_MADE;
}

/* A product whose result stays a float still multiplies codes, and scales its sums. */
static int add_scaled_sums(const Recovery *recovery, const Rewrite *rewrite, DType dtype)
{
    Graph *graph = recovery->graph;
    Node twin = graph->nodes[rewrite->old];
    int bias = twin.inputs[INPUT_BIAS];
    twin.params.keeps_sums = true;
    if (twin.params.activation != ACTIVATION_NONE ||
        !find_operands(recovery, rewrite, dtype, &twin))
        return NOT_MADE;
    int sums = rewrite_add(rewrite, twin.op, &twin.params, twin.inputs, 2);
    int reals = rewrite_pair(rewrite, &op_mul, rewrite_convert(rewrite, &op_cast, sums, DTYPE_F32),
                             steps_of_sums(rewrite, twin.inputs[0], twin.inputs[INPUT_WEIGHTS]));
    return bias == NO_TENSOR ? reals : rewrite_pair(rewrite, &op_add, reals, bias);
}

static void recover_node(const Recovery *recovery, int index)
{
    Graph *graph = recovery->graph;
    Rewrite rewrite = {graph, index};
    Node node = graph->nodes[index];
    DType dtype = graph->tensors[node.output].dtype;
    int codes = recovery->codes[node.inputs[0]];
    int target = only_picks(&node) ? codes : recovery->targets[node.output];
    if (node.op == &op_dequantize) {
        recovery->codes[node.output] = node.inputs[0];
    } else if (node.op == &op_quantize) {
        if (codes >= 0 && same_encoding(&graph->tensors[codes], &graph->tensors[node.output]))
            rewrite_replace(&rewrite, codes);
    } else if (dtype_is_float(dtype) && target >= 0 && !node.op->row.converts) {
        recovery->codes[node.output] = add_twin(recovery, &rewrite, target);
        rewrite_replace(&rewrite, recovery->codes[node.output]);
    } else if (dtype == DTYPE_F32 && multiplies(&node) && codes >= 0 && recovery->sums_fit) {
        rewrite_replace(&rewrite, add_scaled_sums(recovery, &rewrite, graph->tensors[codes].dtype));
    }
}

static bool comes_from_codes(const Graph *graph, int tensor)
{
    const Node *node = NULL;
    for (; graph_producer(graph, tensor) >= 0; tensor = node->inputs[0]) {
        node = &graph->nodes[graph_producer(graph, tensor)];
        if (!only_picks(node))
            return node->op == &op_dequantize;
    }
    return was_quantized(&graph->tensors[tensor]);
}

static bool is_qdq_model(const Graph *graph)
{
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (multiplies(node) && comes_from_codes(graph, node->inputs[INPUT_WEIGHTS]))
            return true;
    return false;
}

/* Whether a float layer only scales or shifts the sums of an 8-bit one. */
static bool finishes_sums(const Graph *graph, const Node *node)
{
    for (int steps = 0; steps < 3 && node->op->kind == KIND_ELEMENT_WISE &&
                        graph_producer(graph, node->inputs[0]) >= 0;
         steps++)
        node = &graph->nodes[graph_producer(graph, node->inputs[0])];
    return node->params.keeps_sums;
}

static void warn_of_floats(const Graph *graph, json_t *warnings)
{
    CLEANUP(buffer_done) Buffer names = {0};
    int count = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (dtype_is_float(node_output(graph, node)->dtype) && node->op->kind != KIND_MOVEMENT &&
            !node->op->row.converts && !finishes_sums(graph, node) && count++ < NAMED_LAYERS)
            buffer_format(&names, "%s\"%.80s\" (%s)", count > 1 ? ", " : "", node->name,
                          node->op->name);
    int64_t macs = 0;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        macs += dtype_is_float(node_output(graph, node)->dtype) ? node_work(graph, node).macs : 0;
    if (count > 0)
        warning_add(warnings, "layers_in_float",
                    "This quantized model runs %d of its layers in float, with %.0f%% of its "
                    "multiply-adds: %s%s. The "
                    "model does not quantize all of their inputs and outputs, or they have no "
                    "8-bit form with its scales.",
                    count, 100.0 * (double)macs / (double)MAX(graph_work(graph).macs, 1),
                    names.bytes, count > NAMED_LAYERS ? " and others" : "");
}

void forget_scales_of_floats(Graph *graph)
{
    for (Tensor *tensor = graph->tensors; tensor < graph->tensors + graph->tensor_count; tensor++)
        if (dtype_is_float(tensor->dtype)) {
            free(TAKE(tensor->channel_scales));
            tensor->channel_count = 0;
            tensor->quant = (Quant){0};
        }
}

void recover_8_bit_layers(Graph *graph, DType floats, json_t *warnings)
{
    if (!is_qdq_model(graph))
        return;
    CLEANUP(free) int *codes = must_calloc(graph->tensor_count, sizeof *codes);
    CLEANUP(free) int *targets = must_calloc(graph->tensor_count, sizeof *targets);
    Recovery recovery = {graph, codes, targets, floats != DTYPE_F16};
    for (int i = 0; i < graph->tensor_count; i++)
        codes[i] = NOT_MADE;
    find_targets(&recovery);
    for (int i = 0, count = graph->node_count; i < count; i++)
        recover_node(&recovery, i);
    rewrite_finish(graph);
    warn_of_floats(graph, warnings);
}
