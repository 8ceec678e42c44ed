/* Convolutions, fully_connected and add are measured on a sample of their outputs, computed here
 * in integers. Any other operator is run, with a trial quantization that is adjusted until the
 * result can be read off its codes. */
#include "ops/data/fit/measure.h"

#include <math.h>

#include "ops/data/generator.h"

#define SAMPLE_COUNT 2048
/* Fewer outputs than this say little about those of the next image. */
#define FEW_OUTPUTS 256

/* Reads both 8-bit types without a branch: flipping the top bit makes int8 unsigned. */
typedef struct {
    const uint8_t *bytes;
    uint8_t flip;
    int32_t zero;
} Codes;

static Codes codes_in(const void *data, const Tensor *tensor)
{
    int32_t shift = -dtype_min_code(tensor->dtype);
    return (Codes){data, (uint8_t)shift, tensor->quant.zero_point + shift};
}

static Codes input_codes(const Evaluation *evaluation, int slot)
{
    return codes_in(evaluation->inputs[slot],
                    node_input(evaluation->graph, evaluation->node, slot));
}

static inline int32_t centred(Codes codes, int64_t index)
{
    return (codes.bytes[index] ^ codes.flip) - codes.zero;
}

static int64_t sample_position(int64_t sample, int64_t output_count)
{
    return output_count <= SAMPLE_COUNT ? sample : stream_below((Stream){1}, sample, output_count);
}

typedef struct {
    Codes input, weights;
    int64_t sum, sum_of_squares;
} Accumulator;

static void accumulate(Accumulator *accumulator, int64_t input_at, int64_t weights_at,
                       int64_t count)
{
    Codes input = accumulator->input, weights = accumulator->weights;
    int64_t sum = 0, sum_of_squares = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t product = centred(input, input_at + i) * centred(weights, weights_at + i);
        sum += product;
        sum_of_squares += (int64_t)product * product;
    }
    accumulator->sum += sum;
    accumulator->sum_of_squares += sum_of_squares;
}

static void accumulate_window(Accumulator *accumulator, const Graph *graph, const Node *node,
                              int64_t position)
{
    const Params *params = &node->params;
    const int32_t *in = node_input(graph, node, INPUT_DATA)->shape.dims;
    const int32_t *out = node_output(graph, node)->shape.dims;
    int64_t filter = position % out[AXIS_C], pixel = position / out[AXIS_C];
    int64_t left = pixel % out[AXIS_W] * params->window.stride.w - params->window.pad.left;
    int64_t top =
        pixel / out[AXIS_W] % out[AXIS_H] * params->window.stride.h - params->window.pad.top;
    int64_t image = pixel / out[AXIS_W] / out[AXIS_H];

    bool depthwise = node->op->weights_by_column;
    int64_t groups = params->conv.groups, depth = in[AXIS_C] / groups;
    int64_t first_channel = filter / (out[AXIS_C] / groups) * depth;
    int64_t taps = (int64_t)params->window.kernel.h * params->window.kernel.w;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t y = top + tap / params->window.kernel.w * params->window.dilation.h;
        int64_t x = left + tap % params->window.kernel.w * params->window.dilation.w;
        if (y < 0 || y >= in[AXIS_H] || x < 0 || x >= in[AXIS_W])
            continue;
        accumulate(accumulator,
                   ((image * in[AXIS_H] + y) * in[AXIS_W] + x) * in[AXIS_C] + first_channel,
                   depthwise ? tap * out[AXIS_C] + filter : (filter * taps + tap) * depth, depth);
    }
}

static Interval sample_accumulators(const Evaluation *evaluation)
{
    const Graph *graph = evaluation->graph;
    const Node *node = evaluation->node;
    const Tensor *weights = node_input(graph, node, INPUT_WEIGHTS);
    const Shape *shape = &node_output(graph, node)->shape;
    const int32_t *bias = evaluation->inputs[INPUT_BIAS];
    int64_t count = shape_elements(shape), channels = shape->dims[shape->rank - 1];
    double input_scale = node_input(graph, node, INPUT_DATA)->quant.scale;

    Interval seen = {0};
    for (int64_t sample = 0; sample < MIN(count, SAMPLE_COUNT); sample++) {
        int64_t position = sample_position(sample, count), channel = position % channels;
        Accumulator accumulator = {input_codes(evaluation, INPUT_DATA),
                                   input_codes(evaluation, INPUT_WEIGHTS),
                                   bias ? bias[channel] : 0};
        if (weights->shape.rank == 2) {
            int64_t depth = shape_elements(&weights->shape) / channels;
            accumulate(&accumulator, position / channels * depth, channel * depth, depth);
        } else {
            accumulate_window(&accumulator, graph, node, position);
        }

        double scale = input_scale * tensor_scale(weights, (int32_t)channel);
        interval_include(&seen, scale * (double)accumulator.sum);
        /* Three standard deviations of the same sum with random signs. */
        if (count < FEW_OUTPUTS)
            interval_include(&seen, scale * 3 * sqrt((double)accumulator.sum_of_squares));
    }
    return count < FEW_OUTPUTS ? (Interval){-interval_peak(seen), interval_peak(seen)} : seen;
}

static Interval sample_sums(const Evaluation *evaluation, int64_t count)
{
    Codes first = input_codes(evaluation, 0), second = input_codes(evaluation, 1);
    double first_scale = node_input(evaluation->graph, evaluation->node, 0)->quant.scale;
    double second_scale = node_input(evaluation->graph, evaluation->node, 1)->quant.scale;
    Interval seen = {0};
    for (int64_t sample = 0; sample < MIN(count, SAMPLE_COUNT); sample++) {
        int64_t at = sample_position(sample, count);
        interval_include(&seen,
                         first_scale * centred(first, at) + second_scale * centred(second, at));
    }
    return seen;
}

bool evaluate_checked(const Evaluation *evaluation, Error *error)
{
    const Node *node = evaluation->node;
    if (dtype_is_quantized(node_output(evaluation->graph, node)->dtype) &&
        node->op->check_quantization &&
        !node->op->check_quantization(evaluation->graph, node, error))
        return false;
    return reference_run_node(evaluation, error);
}

static double sum_of_input_peaks(const Graph *graph, const Node *node)
{
    double sum = 0;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(graph, node, slot);
        if (input && dtype_is_quantized(input->dtype))
            sum += interval_peak(interval_of_quant(input->quant, input->dtype));
    }
    return sum > 0 ? sum : 1;
}

/* A trial puts its bound this many codes from the zero point, so reaching 127 shows overflow. */
#define TRIAL_CODES 120
#define MAX_TRIALS 12
#define MAX_ZOOMS 2

static bool run_trials(const Evaluation *evaluation, Tensor *output, Interval *ret, Error *error)
{
    int64_t count = shape_elements(&output->shape);
    double bound = sum_of_input_peaks(evaluation->graph, evaluation->node);
    for (int trial = 0, zooms = 0; trial < MAX_TRIALS; trial++) {
        float scale = bounded_scale(bound / TRIAL_CODES);
        output->quant = (Quant){scale, dtype_min_code(output->dtype) + 128};
        if (!evaluate_checked(evaluation, error))
            return false;

        Codes codes = codes_in(evaluation->output, output);
        int32_t low = 0, high = 0;
        for (int64_t i = 0; i < count; i++) {
            low = MIN(low, centred(codes, i));
            high = MAX(high, centred(codes, i));
        }
        *ret = (Interval){low < 0 ? scale * (low - 0.5) : 0, high > 0 ? scale * (high + 0.5) : 0};

        int32_t peak = MAX(-low, high);
        if (peak >= 127)
            bound *= 8;
        else if (peak < 24 && zooms++ < MAX_ZOOMS)
            bound = scale * (peak + 1.0);
        else
            break;
    }
    return true;
}

static bool measure_by_trials(const Evaluation *inputs, Tensor *output, Interval *ret, Error *error)
{
    CLEANUP(free) void *codes = checked_alloc(tensor_bytes(output), error);
    if (!codes)
        return false;
    Evaluation evaluation = *inputs;
    evaluation.output = codes;
    Quant before = output->quant;
    bool measured = run_trials(&evaluation, output, ret, error);
    output->quant = before;
    return measured;
}

bool measure_node(const Evaluation *evaluation, Tensor *output, Interval *ret, Error *error)
{
    const Graph *graph = evaluation->graph;
    const Node *node = evaluation->node;
    if (node->op == &op_conv2d || node->op == &op_depthwise_conv2d ||
        node->op == &op_fully_connected) {
        *ret = sample_accumulators(evaluation);
        return true;
    }

    int64_t count = shape_elements(&output->shape);
    if (node->op == &op_add &&
        shape_equal(&node_input(graph, node, 0)->shape, &node_input(graph, node, 1)->shape))
        *ret = sample_sums(evaluation, count);
    else if (!measure_by_trials(evaluation, output, ret, error))
        return false;
    if (count < FEW_OUTPUTS)
        *ret = (Interval){-2 * interval_peak(*ret), 2 * interval_peak(*ret)};
    return true;
}
