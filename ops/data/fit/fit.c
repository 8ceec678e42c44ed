#include "ops/data/fit/fit.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/data/fit/first_image.h"
#include "ops/data/fit/measure.h"
#include "ops/operators/support/span.h"

/* Weights with a free scale bring their layer's results to this magnitude. It is relu6's bound,
 * and as logits it gives a softmax that is neither flat nor one-hot. */
#define TARGET_PEAK 6.0

typedef struct {
    void *codes;     /* of a computed tensor, until its last reader has run */
    bool needed;     /* a measurement depends on its values */
    bool fits_bias;  /* a bias that came without a scale */
    int last_reader; /* a node's index */
} TensorState;

typedef struct {
    Graph *graph;
    const QuantGroups *groups;
    const FitSource *sources;
    TensorState *states;
    int threads;
} Fitting;

static void encode_source(const Fitting *fitting, int index)
{
    Tensor *tensor = &fitting->graph->tensors[index];
    const float *reals = fitting->sources[index].reals;
    if (reals && dtype_is_quantized(tensor->dtype))
        encode_reals(reals, tensor, tensor->quant, 0, shape_elements(&tensor->shape), 1);
}

static void requantize(const Tensor *tensor, uint8_t *codes, Quant quant)
{
    float reals[256];
    uint8_t table[256];
    for (int32_t code = dtype_min_code(tensor->dtype); code <= dtype_max_code(tensor->dtype);
         code++)
        reals[(uint8_t)code] = tensor->quant.scale * (float)(code - tensor->quant.zero_point);
    encode_reals(reals, &(Tensor){.dtype = tensor->dtype, .data = table}, quant, 0, 256, 1);
    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++)
        codes[i] = table[codes[i]];
}

/* Widens a tensor's group to cover more values. Its members keep their real values. */
static void cover(const Fitting *fitting, int index, Interval interval)
{
    QuantGroup *group = quant_group_of(fitting->groups, index);
    if (group->settled)
        return;
    interval_include(&group->seen, interval.low);
    interval_include(&group->seen, interval.high);
    Quant quant = quant_covering(group->seen, fitting->graph->tensors[index].dtype,
                                 group->zero_point_given ? &group->quant.zero_point : NULL);
    if (quant.scale == group->quant.scale && quant.zero_point == group->quant.zero_point)
        return;

    group->quant = quant;
    for (int i = 0; i < fitting->graph->tensor_count; i++) {
        if (quant_group_of(fitting->groups, i) != group)
            continue;
        if (fitting->states[i].codes)
            requantize(&fitting->graph->tensors[i], fitting->states[i].codes, quant);
        fitting->graph->tensors[i].quant = quant;
        encode_source(fitting, i);
    }
}

static void cover_source(const Fitting *fitting, int index)
{
    const Tensor *tensor = &fitting->graph->tensors[index];
    const float *reals = fitting->sources[index].reals;
    if (!reals || !dtype_is_quantized(tensor->dtype))
        return;
    Interval seen = {0};
    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++)
        interval_include(&seen, reals[i]);
    cover(fitting, index, seen);
    encode_source(fitting, index);
}

static void fit_bias(const Fitting *fitting, const Node *node)
{
    Graph *graph = fitting->graph;
    if (!node_accumulates(node) || !node_input(graph, node, INPUT_BIAS) ||
        !fitting->states[node->inputs[INPUT_BIAS]].fits_bias)
        return;
    Tensor *bias = &graph->tensors[node->inputs[INPUT_BIAS]];
    const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
    const float *reals = fitting->sources[node->inputs[INPUT_BIAS]].reals;
    float input_scale = node_input(graph, node, INPUT_DATA)->quant.scale;
    int32_t channels = (int32_t)shape_elements(&bias->shape);

    bias->quant = (Quant){input_scale * tensor_scale(weights, 0)};
    if (weights->channel_scales && !bias->channel_scales) {
        bias->channel_scales = must_calloc(channels, sizeof(float));
        bias->channel_count = channels;
    }
    for (int32_t channel = 0; channel < channels; channel++) {
        Quant quant = {input_scale * tensor_scale(weights, channel)};
        if (bias->channel_scales)
            bias->channel_scales[channel] = quant.scale;
        if (reals)
            encode_reals(reals, bias, quant, channel, 1, 1);
    }
}

/* The largest factor that keeps `seen` inside `target`, on the sides that both have. */
static double factor_into(Interval seen, Interval target)
{
    double below = seen.low < 0 && target.low < 0 ? target.low / seen.low : INFINITY;
    double above = seen.high > 0 && target.high > 0 ? target.high / seen.high : INFINITY;
    double factor = MIN(below, above);
    return isfinite(factor) ? factor : 1;
}

static void fit_weights(const Fitting *fitting, const Node *node, Interval *seen)
{
    Graph *graph = fitting->graph;
    const Tensor *output = node_output(graph, node);
    Interval target = {-TARGET_PEAK, TARGET_PEAK};
    if (quant_group_of(fitting->groups, node->output)->settled)
        target = interval_of_quant(output->quant, output->dtype);
    double factor = factor_into(*seen, interval_after(target, activation_of_result(graph, node)));

    Tensor *weights = &graph->tensors[node->inputs[INPUT_WEIGHTS]];
    weights->quant.scale = bounded_scale(weights->quant.scale * factor);
    for (int32_t i = 0; weights->channel_scales && i < weights->channel_count; i++)
        weights->channel_scales[i] = bounded_scale(weights->channel_scales[i] * factor);
    *seen = (Interval){seen->low * factor, seen->high * factor};
}

static bool has_free_weights(const Fitting *fitting, const Node *node)
{
    return node_accumulates(node) && fitting->sources[node->inputs[INPUT_WEIGHTS]].free_scale;
}

static bool needs_measuring(const Fitting *fitting, const Node *node)
{
    if (!dtype_is_quantized(node_output(fitting->graph, node)->dtype))
        return false;
    if (has_free_weights(fitting, node))
        return true;
    const QuantGroup *group = quant_group_of(fitting->groups, node->output);
    if (group->settled)
        return false;
    /* An operator that keeps or shares quantization makes no value that its inputs lack. */
    bool may_share = node->op->scale_rule == SCALE_KEPT || node->op->part ||
                     node_as_activation(node) != ACTIVATION_NONE;
    for (int slot = 0; may_share && slot < node->input_count; slot++)
        may_share = quant_group_of(fitting->groups, node->inputs[slot]) == group;
    return !may_share;
}

static bool fit_node(const Fitting *fitting, const Node *node, Error *error)
{
    Graph *graph = fitting->graph;
    Tensor *output = &graph->tensors[node->output];
    Evaluation evaluation = {graph, node, .threads = fitting->threads};
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (input)
            evaluation.inputs[slot] =
                input->data ? input->data : fitting->states[node->inputs[slot]].codes;
    }

    if (needs_measuring(fitting, node)) {
        Interval seen;
        fit_bias(fitting, node);
        if (!measure_node(&evaluation, output, &seen, error))
            return false;
        if (has_free_weights(fitting, node))
            fit_weights(fitting, node, &seen);
        cover(fitting, node->output, interval_after(seen, activation_of_result(graph, node)));
    }

    TensorState *state = &fitting->states[node->output];
    if (!state->needed)
        return true;
    fit_bias(fitting, node);
    evaluation.output = state->codes = checked_alloc(tensor_bytes(output), error);
    return state->codes && evaluate_checked(&evaluation, error);
}

/* Says whether anything is to be measured. The last layers are never run: nothing reads them. */
static bool plan_pass(const Fitting *fitting)
{
    bool any = false;
    for (int i = fitting->graph->node_count - 1; i >= 0; i--) {
        const Node *node = &fitting->graph->nodes[i];
        if (!fitting->states[node->output].needed && !needs_measuring(fitting, node))
            continue;
        any = true;
        for (int slot = 0; slot < node->input_count; slot++) {
            if (node->inputs[slot] == NO_TENSOR)
                continue;
            TensorState *state = &fitting->states[node->inputs[slot]];
            state->last_reader = MAX(state->last_reader, i);
            state->needed = true;
        }
    }
    return any;
}

static bool run_pass(const Fitting *fitting, const Cancellation *cancellation, Error *error)
{
    const Graph *graph = fitting->graph;
    for (int i = 0; i < graph->tensor_count; i++)
        cover_source(fitting, i);
    if (!plan_pass(fitting))
        return true;

    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        if (!cancellation_check(cancellation, error))
            return false;
        if (!fit_node(fitting, node, error))
            return fail_within(error, "choosing the scales of layer \"%s\"", node->name);
        for (int slot = 0; slot < node->input_count; slot++) {
            int input = node->inputs[slot];
            if (input != NO_TENSOR && fitting->states[input].last_reader == i)
                free(TAKE(fitting->states[input].codes));
        }
    }
    return true;
}

/* Fitting indexes the scales by output channel before any operator has checked them. */
static bool check_channel_scales(const Graph *graph, Error *error)
{
    for (int i = 0; i < graph->node_count; i++) {
        const Node *node = &graph->nodes[i];
        const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
        int32_t channels = last_dimension(&node_output(graph, node)->shape);
        if (node_accumulates(node) && weights->channel_scales && weights->channel_count != channels)
            return fail(error, ERROR_INVALID,
                        "\"%s\" has %d scales, but layer \"%s\" has %d output channels",
                        weights->name, weights->channel_count, node->name, channels);
    }
    return true;
}

bool graph_fit(const QuantGroups *groups, const FitSource *sources,
               const Cancellation *cancellation, Error *error)
{
    Graph *graph = groups->graph;
    if (!check_channel_scales(graph, error))
        return false;
    CLEANUP(free) TensorState *states = must_calloc(graph->tensor_count, sizeof *states);
    Fitting fitting = {graph, groups, sources, states, usable_cores()};
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = &graph->tensors[i];
        states[i].fits_bias = tensor->dtype == DTYPE_I32 && tensor_scale(tensor, 0) == 0;
    }

    FirstImage view;
    first_image_enter(&view, graph);
    bool fitted = run_pass(&fitting, cancellation, error);
    first_image_leave(&view);
    for (int i = 0; i < graph->tensor_count; i++)
        free(states[i].codes);
    if (!fitted)
        return false;

    /* The other images, and biases whose input was widened after they were encoded. */
    for (int i = 0; i < graph->tensor_count; i++)
        encode_source(&fitting, i);
    for (int i = 0; i < graph->node_count; i++)
        fit_bias(&fitting, &graph->nodes[i]);
    return true;
}
