/* Runs a float network in a narrower type. */
#include <math.h>
#include <string.h>

#include "ops/data/fit/fit.h"
#include "ops/data/synthesize.h"

/* A channel of nearly zero weights gets no finer a scale than this share of the coarsest, or its
 * bias would not fit in int32. */
#define FINEST_CHANNEL_SCALE 0x1p-10

#define LARGEST_HALF 65504.0F

/* The f32 data that a tensor had before its type changed. */
typedef struct {
    float *reals;
    bool borrowed;
} Original;

static void original_done(Original *original)
{
    if (!original->borrowed)
        free(original->reals);
    *original = (Original){0};
}

static bool has_input_data(const Graph *graph)
{
    for (int i = 0; i < graph->tensor_count; i++)
        if (graph->tensors[i].kind != TENSOR_COMPUTED && !graph->tensors[i].data)
            return false;
    return true;
}

static bool has_constant_bias(const Graph *graph, const Node *node)
{
    const Tensor *bias = node_accumulates(node) ? node_input(graph, node, INPUT_BIAS) : NULL;
    return bias && bias->kind != TENSOR_COMPUTED && bias->dtype == DTYPE_F32;
}

/* An 8-bit bias has its layer's scale, so layers cannot share one as they do in some files. */
static bool separate_biases(Graph *graph, Error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (!has_constant_bias(graph, node) || graph_sole_reader(graph, node->inputs[INPUT_BIAS]))
            continue;
        const Tensor *shared = node_input(graph, node, INPUT_BIAS);
        CLEANUP(free) char *name = must_format("%s/%s", node->name, shared->name);
        Tensor copy = {name, TENSOR_CONSTANT, ROLE_BIAS, DTYPE_F32, shared->shape};
        if (shared->data) {
            if (!tensor_allocate(&copy, error))
                return false;
            memcpy(copy.data, shared->data, (size_t)tensor_bytes(&copy));
        }
        graph->tensors[node->inputs[INPUT_BIAS]].reader_count--;
        if (!graph_add_tensor(graph, &copy, &node->inputs[INPUT_BIAS], error))
            return false;
    }
    graph_reindex(graph);
    return true;
}

/* 8-bit types have no division. A divisor that others read too keeps it, and is refused. */
static void multiply_by_reciprocals(Graph *graph)
{
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        Tensor *divisor = node->op == &op_div ? &graph->tensors[node->inputs[1]] : NULL;
        if (!divisor || divisor->kind != TENSOR_CONSTANT || divisor->dtype != DTYPE_F32 ||
            divisor->data_borrowed || !graph_sole_reader(graph, node->inputs[1]))
            continue;
        node->op = &op_mul;
        for (int64_t i = 0; divisor->data && i < shape_elements(&divisor->shape); i++)
            ((float *)divisor->data)[i] = 1 / ((float *)divisor->data)[i];
    }
}

static void change_type(Tensor *tensor, DType dtype, Original *ret_original)
{
    *ret_original = (Original){TAKE(tensor->data), tensor->data_borrowed};
    tensor->dtype = dtype;
    tensor->quant = (Quant){0};
    tensor->data_borrowed = false;
}

static void change_types(Graph *graph, DType dtype, Original *originals)
{
    for (int i = 0; i < graph->node_count; i++) {
        Node *node = &graph->nodes[i];
        if (dtype_is_quantized(dtype) && has_constant_bias(graph, node)) {
            int bias = node->inputs[INPUT_BIAS];
            change_type(&graph->tensors[bias], DTYPE_I32, &originals[bias]);
        }
        if (node->op->row.converts && node->params.map.to == DTYPE_F32 && dtype == DTYPE_F16)
            node->params.map.to = dtype;
    }
    for (int i = 0; i < graph->tensor_count; i++)
        if (graph->tensors[i].dtype == DTYPE_F32)
            change_type(&graph->tensors[i], dtype, &originals[i]);
}

/* Asks each operator whether it has the new type, and takes the quantization that it fixes. */
static bool check_operators(Graph *graph, DType dtype, Error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        Tensor *output = &graph->tensors[node->output], inferred;
        bool accepted = node_infer_again(graph, node, &inferred, error);
        if (accepted && inferred.dtype != output->dtype)
            accepted =
                fail(error, ERROR_UNSUPPORTED, "it always gives %s", dtype_name(inferred.dtype));
        if (!accepted) {
            Error cause = *error;
            return fail_at(error, ERROR_UNSUPPORTED, "/dtype",
                           "layer \"%s\" (%s) has no %s form: %s", node->name, node->op->name,
                           dtype_name(dtype), cause.detail);
        }
        if (output->quant.scale == 0)
            output->quant = inferred.quant;
    }
    return true;
}

static bool store_halves(Tensor *tensor, const float *reals, Error *error)
{
    if (!tensor_allocate(tensor, error))
        return false;
    uint16_t *halves = tensor->data;
    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++) {
        bool stands_in = isfinite(reals[i]) && fabsf(reals[i]) >= AS_GOOD_AS_INFINITE;
        halves[i] = float_to_half(stands_in ? copysignf(LARGEST_HALF, reals[i]) : reals[i]);
        if (isfinite(reals[i]) && (halves[i] & 0x7fff) == 0x7c00)
            return fail_at(error, ERROR_INVALID, "/dtype",
                           "tensor \"%s\" holds %g, and f16 ends at 65504", tensor->name, reals[i]);
    }
    return true;
}

static Interval interval_of_reals(const float *reals, int64_t count, int64_t stride)
{
    Interval seen = {0};
    for (int64_t i = 0; i < count; i++)
        interval_include(&seen, reals[i * stride]);
    return seen;
}

static void quantize_channels(const Graph *graph, const Node *node, Tensor *weights,
                              const float *reals)
{
    int32_t channels = node_output(graph, node)->shape.dims[AXIS_C];
    int64_t count = shape_elements(&weights->shape) / channels;
    bool interleaved = node->op->weights_by_column;
    int64_t stride = interleaved ? channels : 1;
    weights->channel_count = channels;
    weights->channel_scales = must_calloc(channels, sizeof(float));
    for (int32_t channel = 0; channel < channels; channel++) {
        int64_t first = interleaved ? channel : channel * count;
        double scale = interval_peak(interval_of_reals(reals + first, count, stride)) / 127;
        Quant quant = {bounded_scale(MAX(scale, weights->quant.scale * FINEST_CHANNEL_SCALE))};
        weights->channel_scales[channel] = quant.scale;
        encode_reals(reals, weights, quant, first, count, stride);
    }
}

/* As TensorFlow Lite's converter does: symmetric for int8, and per channel in its convolutions. */
static void quantize_weights(Graph *graph, const Node *node, const float *reals)
{
    Tensor *weights = &graph->tensors[node->inputs[INPUT_WEIGHTS]];
    int64_t count = shape_elements(&weights->shape);
    Interval seen = interval_of_reals(reals, count, 1);
    bool symmetric = weights->dtype == DTYPE_QASYMM8_SIGNED;
    if (symmetric)
        seen = (Interval){-interval_peak(seen), interval_peak(seen)};
    weights->quant = quant_covering(seen, weights->dtype, symmetric ? &(int32_t){0} : NULL);
    if (symmetric && weights->shape.rank == 4)
        quantize_channels(graph, node, weights, reals);
    else
        encode_reals(reals, weights, weights->quant, 0, count, 1);
}

/* Leaves nothing for fitting to measure. The biases that separate_biases has added, which have no
 * entry in `ranges`, are not of an 8-bit type. */
static void settle_ranges(const QuantGroups *groups, const Original *originals,
                          const Interval *ranges)
{
    Graph *graph = groups->graph;
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        if (!dtype_is_quantized(tensor->dtype))
            continue;
        Interval range = ranges[i];
        if (tensor->kind == TENSOR_CONSTANT && originals[i].reals)
            range = interval_of_reals(originals[i].reals, shape_elements(&tensor->shape), 1);
        if (tensor->producer >= 0)
            range =
                interval_after(range, activation_of_result(graph, &graph->nodes[tensor->producer]));
        interval_include(&quant_group_of(groups, i)->seen, range.low);
        interval_include(&quant_group_of(groups, i)->seen, range.high);
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        const QuantGroup *group = quant_group_of(groups, i);
        if (dtype_is_quantized(tensor->dtype) && tensor->kind != TENSOR_CONSTANT && !group->settled)
            quant_group_settle(
                groups, i,
                quant_covering(group->seen, tensor->dtype,
                               group->zero_point_given ? &group->quant.zero_point : NULL));
    }
}

static bool calibrate(Graph *graph, Original *originals, const Interval *ranges,
                      const Cancellation *cancellation, Error *error)
{
    for (int i = 0; i < graph->tensor_count; i++)
        if (originals[i].reals && !tensor_allocate(&graph->tensors[i], error))
            return false;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (!cancellation_check(cancellation, error))
            return false;
        if (node_owns_weights(graph, node) && originals[node->inputs[INPUT_WEIGHTS]].reals) {
            quantize_weights(graph, node, originals[node->inputs[INPUT_WEIGHTS]].reals);
            original_done(&originals[node->inputs[INPUT_WEIGHTS]]);
        }
    }

    CLEANUP(free) FitSource *sources = must_calloc(graph->tensor_count, sizeof *sources);
    for (int i = 0; i < graph->tensor_count; i++)
        sources[i].reals = originals[i].reals;
    QuantGroups groups;
    quant_groups_find(&groups, graph);
    if (ranges)
        settle_ranges(&groups, originals, ranges);
    bool fitted = graph_fit(&groups, sources, cancellation, error);
    quant_groups_done(&groups);
    return fitted;
}

static bool convert(Graph *graph, DType dtype, Original *originals, const Interval *ranges,
                    const Cancellation *cancellation, Error *error)
{
    bool has_data = has_input_data(graph);
    change_types(graph, dtype, originals);
    if (!check_operators(graph, dtype, error))
        return false;
    if (dtype_is_quantized(dtype))
        return !has_data || calibrate(graph, originals, ranges, cancellation, error);

    for (int i = 0; i < graph->tensor_count; i++) {
        if (originals[i].reals && (!cancellation_check(cancellation, error) ||
                                   !store_halves(&graph->tensors[i], originals[i].reals, error)))
            return false;
        original_done(&originals[i]);
    }
    return true;
}

bool graph_convert(Graph *graph, DType dtype, const Cancellation *cancellation, Error *error)
{
    return graph_convert_in_ranges(graph, dtype, NULL, cancellation, error);
}

bool graph_convert_in_ranges(Graph *graph, DType dtype, const Interval *ranges,
                             const Cancellation *cancellation, Error *error)
{
    if (dtype == DTYPE_F32)
        return true;
    if (dtype_is_quantized(dtype) && !separate_biases(graph, error))
        return false;
    if (dtype_is_quantized(dtype))
        multiply_by_reciprocals(graph);

    CLEANUP(free) Original *originals = must_calloc(graph->tensor_count, sizeof *originals);
    bool converted = convert(graph, dtype, originals, ranges, cancellation, error);
    for (int i = 0; i < graph->tensor_count; i++)
        original_done(&originals[i]);
    return converted;
}
