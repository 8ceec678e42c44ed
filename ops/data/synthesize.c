/* Which range each kind of tensor is drawn from. Every constant here is part of the generator, as
 * docs/data.md describes it: changing one changes stored checksums. */
#include "ops/data/synthesize.h"

#include <math.h>

#include "ops/data/fit/fit.h"
#include "ops/data/generator.h"
#include "ops/data/whole_numbers.h"
#include "ops/operators/linear/packed.h"
#include "ops/operators/support/span.h"

#define FLOAT_BIAS_BOUND 0.125
#define BIAS_CODES_PER_ROOT_OF_FAN_IN 512
#define MIN_WEIGHT_RADIUS 32

enum { POSITION_ZERO_POINT = -1, POSITION_SCALE = -2, POSITION_CHANNEL_SCALES = -3 };

typedef struct {
    Graph *graph;
    uint64_t seed;
    QuantGroups groups;
    FitSource *sources;
} Synthesis;

/* The number of weights in `slot` that go into one output. */
static double fan_in(const Graph *graph, const Node *node, int slot)
{
    const Tensor *weights = node_input(graph, node, slot);
    int channel_axis = node->op->weights_by_column ? weights->shape.rank - 1 : 0;
    return (double)shape_elements(&weights->shape) / weights->shape.dims[channel_axis];
}

/* By how much a layer's weights multiply the mean square of its input. */
static double gain(const Graph *graph, const Node *node)
{
    Activation activation = activation_of_result(graph, node);
    /* More than it loses, as its bound holds the growth: narrow networks would otherwise fade. */
    if (activation == ACTIVATION_RELU6)
        return 3;
    if (activation == ACTIVATION_RELU)
        return 2;
    const Node *reader = graph_sole_reader(graph, node->output);
    return reader && reader->op->gain_before ? reader->op->gain_before : 1;
}

static double weight_bound(const Graph *graph, const Node *node, int slot)
{
    return sqrt(3 * gain(graph, node) / fan_in(graph, node, slot));
}

/* Weights are symmetric about their zero point: any offset would grow with the fan-in. */
static int32_t weight_radius(const Tensor *weights)
{
    return MIN(weights->quant.zero_point - dtype_min_code(weights->dtype),
               dtype_max_code(weights->dtype) - weights->quant.zero_point);
}

static void quantize_weights(Synthesis *synthesis, const Node *node)
{
    int index = node->inputs[INPUT_WEIGHTS];
    Tensor *weights = &synthesis->graph->tensors[index];
    const QuantGroup *group = quant_group_of(&synthesis->groups, index);
    if (!dtype_is_quantized(weights->dtype) || group->settled)
        return;

    Stream stream = stream_named(synthesis->seed, weights->name);
    Quant quant = {bounded_scale(weight_bound(synthesis->graph, node, INPUT_WEIGHTS) / 127),
                   group->quant.zero_point};
    if (!group->zero_point_given)
        quant.zero_point = 112 + (int32_t)stream_below(stream, POSITION_ZERO_POINT, 16);
    quant_group_settle(&synthesis->groups, index, quant);
    synthesis->sources[index].free_scale = true;

    if (weights->dtype != DTYPE_QASYMM8_SIGNED || weights->shape.rank != 4)
        return;
    weights->channel_count = last_dimension(&node_output(synthesis->graph, node)->shape);
    weights->channel_scales = must_calloc(weights->channel_count, sizeof(float));
    for (int32_t i = 0; i < weights->channel_count; i++) {
        int64_t steps = 96 + stream_below(stream, POSITION_CHANNEL_SCALES - (int64_t)i, 64);
        weights->channel_scales[i] = (float)(quant.scale * (double)steps / 128);
    }
}

/* The scale that the first reader with a wish wants for the group, or 0. */
static double wished_scale(const Synthesis *synthesis, const QuantGroup *group)
{
    const Graph *graph = synthesis->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->op->input_scale && quant_group_of(&synthesis->groups, node->inputs[0]) == group)
            return node->op->input_scale(graph, node);
    return 0;
}

/* About [-1, 1], but no two tensors alike, and a zero point that is not the middle code: mistakes
 * in a kernel hide behind equal scales and a zero point of 0. */
static void quantize_activation(Synthesis *synthesis, int index)
{
    const Tensor *tensor = &synthesis->graph->tensors[index];
    const QuantGroup *group = quant_group_of(&synthesis->groups, index);
    if (tensor->kind == TENSOR_COMPUTED || !dtype_is_quantized(tensor->dtype) || group->settled)
        return;

    Stream stream = stream_named(synthesis->seed, tensor->name);
    double scale = wished_scale(synthesis, group);
    if (scale == 0)
        scale = (double)(96 + stream_below(stream, POSITION_SCALE, 64)) / 16384;
    Quant quant = {bounded_scale(scale), group->quant.zero_point};
    if (!group->zero_point_given)
        quant.zero_point = dtype_min_code(tensor->dtype) + 120 +
                           (int32_t)stream_below(stream, POSITION_ZERO_POINT, 8);
    quant_group_settle(&synthesis->groups, index, quant);
}

typedef struct {
    double low, high;
} Bounds;

static Bounds plain_bounds(DType dtype)
{
    if (dtype_is_quantized(dtype))
        return (Bounds){dtype_min_code(dtype), dtype_max_code(dtype)};
    return dtype_is_float(dtype) ? (Bounds){-1, 1} : (Bounds){0, usual_largest(dtype)};
}

static Bounds bounds_for_reader(const Graph *graph, const Node *node, int slot)
{
    const Tensor *tensor = node_input(graph, node, slot);
    InputUse use = operator_use(node->op, slot);
    bool floats = dtype_is_float(tensor->dtype);
    if (use == USE_BIAS) {
        double bound = floats ? FLOAT_BIAS_BOUND
                              : BIAS_CODES_PER_ROOT_OF_FAN_IN *
                                    floor(sqrt(fan_in(graph, node, INPUT_WEIGHTS)));
        return (Bounds){-bound, bound};
    }
    if (use == USE_WEIGHTS && floats) {
        double bound = weight_bound(graph, node, slot);
        return (Bounds){-bound, bound};
    }
    if (use == USE_WEIGHTS && weight_radius(tensor) >= MIN_WEIGHT_RADIUS)
        return (Bounds){tensor->quant.zero_point - weight_radius(tensor),
                        tensor->quant.zero_point + weight_radius(tensor)};
    if (use_is_restricted(use) && floats)
        return use == USE_ABOVE_ONE ? (Bounds){1.5, 2.5} : (Bounds){0.5, 1.5};
    if (floats || dtype_is_quantized(tensor->dtype))
        return plain_bounds(tensor->dtype);
    WholeRange range = valid_whole_numbers(graph, node->inputs[slot]);
    return (Bounds){range.low, range.high};
}

static bool lacks_data(const Tensor *tensor)
{
    return tensor && tensor->kind != TENSOR_COMPUTED && !tensor->data;
}

static bool generate(const Synthesis *synthesis, int index, Bounds bounds,
                     const Cancellation *cancellation, Error *error)
{
    Tensor *tensor = &synthesis->graph->tensors[index];
    if (!cancellation_check(cancellation, error))
        return false;
    return tensor_generate_range(tensor, synthesis->seed, bounds.low, bounds.high, error) ||
           fail_within(error, "tensor \"%s\"", tensor->name);
}

/* Random bytes would give some blocks infinite scales. */
static void tame_blocks(const Graph *graph, const Node *node, int slot)
{
    const PackedParams *matrix = &node->params.packed;
    packed_tame(matrix->type, node_input(graph, node, slot)->data,
                packed_weight_count(graph, node, slot), 1 / sqrtf((float)matrix->depth));
}

/* A tensor's first reader decides its range. */
static bool generate_all(const Synthesis *synthesis, const Cancellation *cancellation, Error *error)
{
    const Graph *graph = synthesis->graph;
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        for (int slot = 0; slot < node->input_count; slot++) {
            if (!lacks_data(node_input(graph, node, slot)))
                continue;
            if (!generate(synthesis, node->inputs[slot], bounds_for_reader(graph, node, slot),
                          cancellation, error))
                return false;
            if (operator_use(node->op, slot) == USE_PACKED)
                tame_blocks(graph, node, slot);
        }
    }
    for (int i = 0; i < graph->tensor_count; i++)
        if (lacks_data(&graph->tensors[i]) &&
            !generate(synthesis, i, plain_bounds(graph->tensors[i].dtype), cancellation, error))
            return false;
    return true;
}

bool graph_synthesize(Graph *graph, uint64_t seed, const Cancellation *cancellation, Error *error)
{
    CLEANUP(free) FitSource *sources = must_calloc(graph->tensor_count, sizeof *sources);
    Synthesis synthesis = {.graph = graph, .seed = seed, .sources = sources};
    quant_groups_find(&synthesis.groups, graph);
    for (int i = 0; i < graph->node_count; i++)
        if (node_owns_weights(graph, &graph->nodes[i]))
            quantize_weights(&synthesis, &graph->nodes[i]);
    for (int i = 0; i < graph->tensor_count; i++)
        quantize_activation(&synthesis, i);

    bool done = generate_all(&synthesis, cancellation, error) &&
                graph_fit(&synthesis.groups, sources, cancellation, error);
    quant_groups_done(&synthesis.groups);
    return done;
}
