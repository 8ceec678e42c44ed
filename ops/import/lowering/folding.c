/* Folds a scale or a shift for each channel into the layer before it. */
#include <math.h>

#include "ops/import/lowering/lower.h"

static bool is_constant(const Tensor *tensor)
{
    return tensor->kind == TENSOR_CONSTANT;
}

/* The layer with constant weights whose result only `x` sees, or NULL. */
static Node *foldable_producer(Graph *graph, const Value *x)
{
    int index = value_is_constant(x) || !x->exclusive ? -1 : graph_producer(graph, x->tensor);
    if (index < 0)
        return NULL;
    Node *node = &graph->nodes[index];
    if (!node_accumulates(node) || !dtype_is_float(x->dtype))
        return NULL;
    const Tensor *bias = node_input(graph, node, INPUT_BIAS);
    bool foldable = is_constant(node_input(graph, node, INPUT_WEIGHTS)) &&
                    (!bias || is_constant(bias)) && node->params.activation == ACTIVATION_NONE;
    return foldable ? node : NULL;
}

/* Whether broadcasting gives each of x's stored channels one element of the constant. */
static bool is_per_channel(const Value *x, const Value *constant, int32_t channels)
{
    if (constant->shape.rank > x->shape.rank || constant->dtype != x->dtype)
        return false;
    Shape shape = value_with_rank(constant, x->shape.rank).shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 1)
            continue;
        if (shape.dims[axis] != channels || x->shape.dims[axis] != channels)
            return false;
        Run run = value_axis(x, axis).runs[0];
        if (run.size != channels || run.stride != 1)
            return false;
    }
    return true;
}

/* Each element of the tensor belongs to the channel (index / `inner`) % `channels`. */
static void apply(Tensor *tensor, int64_t inner, int32_t channels, const Operator *op,
                  const Value *constant)
{
    bool uniform = shape_elements(&constant->shape) == 1;
    int64_t count = shape_elements(&tensor->shape);
    for (int64_t first = 0; first < count; first += inner) {
        double operand = value_real(constant, uniform ? 0 : first / inner % channels);
        for (int64_t i = first; i < first + inner; i++) {
            double element = element_get(tensor->dtype, tensor->data, i);
            element_set(tensor->dtype, tensor->data, i,
                        op == &op_mul ? element * operand : element + operand);
        }
    }
}

/* Weights that were made from codes remain whole numbers of steps, so that their layer can still
 * run in 8 bits. */
static void scale_steps(Tensor *weights, int32_t channels, const Value *factors)
{
    if (!(weights->quant.scale > 0) ||
        (weights->channel_scales && weights->channel_count != channels))
        return;
    bool uniform = shape_elements(&factors->shape) == 1;
    float *scales = must_calloc(channels, sizeof *scales);
    for (int32_t i = 0; i < channels; i++)
        scales[i] = tensor_scale(weights, i) * fabsf((float)value_real(factors, uniform ? 0 : i));
    free(weights->channel_scales);
    weights->channel_scales = scales;
    weights->channel_count = channels;
}

static bool add_zero_bias(Importer *importer, Node *node, DType dtype, int32_t channels)
{
    Value bias;
    void *data;
    if (!importer_constant(importer, dtype, &(Shape){1, {channels}}, &bias, &data))
        return false;
    CLEANUP(free) char *name = must_format("%s/bias", node->name);
    bias.name = name;
    bias.role = ROLE_BIAS;
    if (!importer_add_constant(importer, &bias, &node->inputs[INPUT_BIAS]))
        return false;
    node->input_count = INPUT_BIAS + 1;
    node->params.bias = true;
    Tensor *added = &importer->graph->tensors[node->inputs[INPUT_BIAS]];
    added->reader_count = 1;
    added->last_reader = (int)(node - importer->graph->nodes);
    return true;
}

bool lower_binary_folding(Importer *importer, const Operator *op, const Value *a, const Value *b,
                          Value *ret)
{
    Graph *graph = importer->graph;
    const Value *x = value_is_constant(a) ? b : a, *constant = value_is_constant(a) ? a : b;
    Node *node = foldable_producer(graph, x);
    if (!node || (op != &op_add && op != &op_mul) || !value_is_constant(constant))
        return lower_binary(importer, op, NULL, a, b, ret);
    const Shape *stored = &node_output(graph, node)->shape;
    int32_t channels = stored->dims[stored->rank - 1];
    if (!is_per_channel(x, constant, channels))
        return lower_binary(importer, op, NULL, a, b, ret);

    if (op == &op_mul) {
        Tensor *weights = &graph->tensors[node->inputs[INPUT_WEIGHTS]];
        bool channels_last = node->op->weights_by_column;
        apply(weights, channels_last ? 1 : shape_elements(&weights->shape) / channels, channels, op,
              constant);
        scale_steps(weights, channels, constant);
    } else if (!node_input(graph, node, INPUT_BIAS) &&
               !add_zero_bias(importer, node, x->dtype, channels)) {
        return false;
    }
    if (node_input(graph, node, INPUT_BIAS))
        apply(&graph->tensors[node->inputs[INPUT_BIAS]], 1, channels, op, constant);
    *ret = *x;
    return true;
}

bool lower_scale(Importer *importer, const Value *x, float factor, Value *ret)
{
    Value constant;
    *ret = *x;
    return factor == 1 || (constant_scalar(importer, x->dtype, factor, &constant) &&
                           lower_binary_folding(importer, &op_mul, ret, &constant, ret));
}
