/* Layer, RMS, group and instance normalization: (x - mean) / sqrt(variance + epsilon), times a
 * weight and plus a bias for each channel. */
#include "ops/operators/reductions/norm.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/operators/support/weighted.h"

#define EPSILON_FIELD                                                                              \
    {                                                                                              \
        PARAM(norm, epsilon, float), "Added to the variance.", "1e-5", .min = 0, .max = 1e30       \
    }

static const Field FIELDS[] = {EPSILON_FIELD, BIAS_FIELD, {NULL}};
static const Field RMS_FIELDS[] = {EPSILON_FIELD, {NULL}};
static const Field GROUP_FIELDS[] = {
    {PARAM(norm, groups, int), "How many groups the channels make.", COUNT_RANGE},
    EPSILON_FIELD,
    BIAS_FIELD,
    {NULL},
};

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    int32_t channels = last_dimension(&first->shape);
    *ret = weighted_operand(params, first, slot, (Shape){1, {channels}}, channels);
    return expect_float(first, error);
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    Shape channels = {1, {last_dimension(&output->shape)}};
    if (!(node->params.norm.epsilon >= 0) || isinf(node->params.norm.epsilon))
        return fail_param(error, "epsilon", "epsilon is %g, and must be finite and at least 0",
                          node->params.norm.epsilon);
    return expect_float(node_input(graph, node, 0), error) &&
           expect_optional_input(graph, node, INPUT_WEIGHTS, "the weights", output->dtype,
                                 &channels, error) &&
           settle_bias(graph, node, channels.dims[0], error);
}

static bool infer_groups(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    int32_t channels = last_dimension(&output->shape), *groups = &node->params.norm.groups;
    *groups = node->op == &op_instance_norm ? channels : *groups;
    if (!require_param(*groups, "groups", error))
        return false;
    if (output->shape.rank < 2)
        return fail_at(error, ERROR_INVALID, "/input",
                       "the input needs a batch axis and a channel axis");
    if (channels % *groups != 0)
        return fail_param(error, "groups", "%d groups do not divide %d channels", *groups,
                          channels);
    return infer(graph, node, output, error);
}

Norm norm_of(const Graph *graph, const Node *node)
{
    const Shape *shape = &node_output(graph, node)->shape;
    int32_t channels = last_dimension(shape), rows = (int32_t)(shape_elements(shape) / channels);
    if (node->op->infer != infer_groups)
        return (Norm){rows, 1, 1, channels, node->op != &op_rms_norm};
    int32_t groups = node->params.norm.groups;
    return (Norm){shape->dims[0], rows / shape->dims[0], groups, channels / groups, true};
}

typedef struct {
    const Evaluation *evaluation;
    const Bounding *bounding; /* NULL for the values themselves */
    Norm norm;
    double rounding;
} Normalizing;

#define EACH_PLACE(place, norm, first)                                                             \
    for (int64_t pixel = 0, begin = (first); pixel < (norm).pixels;                                \
         pixel++, begin += (int64_t)(norm).groups * (norm).width)                                  \
        for (int64_t place = begin; (place) < begin + (norm).width; (place)++)

static double value_or(const Evaluation *evaluation, int slot, int64_t place, double fallback)
{
    const void *data = evaluation->inputs[slot];
    return data ? element_get(evaluated_output(evaluation)->dtype, data, place) : fallback;
}

/* Of one set, with how far a right kernel's may be from them. */
typedef struct {
    double mean, gain, mean_error, gain_share;
} Moments;

static Moments moments_of(const Normalizing *normalizing, int64_t first)
{
    const Evaluation *evaluation = normalizing->evaluation;
    const float *carried = normalizing->bounding ? normalizing->bounding->carried[0] : NULL;
    Norm norm = normalizing->norm;
    double count = (double)norm.pixels * norm.width, sum = 0, sizes = 0, squares = 0, errors = 0;
    EACH_PLACE(place, norm, first)
    {
        double x = value_or(evaluation, 0, place, 0);
        sum += x;
        sizes += fabs(x);
        errors += carried ? (double)carried[place] * carried[place] : 0;
    }
    Moments moments = {norm.centres ? sum / count : 0};
    EACH_PLACE(place, norm, first)
    {
        double distance = value_or(evaluation, 0, place, 0) - moments.mean;
        squares += distance * distance;
    }
    moments.gain = 1 / sqrt(squares / count + evaluation->node->params.norm.epsilon);
    double drift = norm.centres ? normalizing->rounding * sizes / count : 0;
    moments.mean_error = drift + (norm.centres ? sqrt(errors / count) : 0);
    moments.gain_share = normalizing->rounding + 12 * FLOAT_ROUNDING +
                         pow(drift * moments.gain, 2) + 2 * sqrt(errors / count) * moments.gain;
    return moments;
}

static void normalize(void *context, int64_t first_set, int64_t end)
{
    const Normalizing *normalizing = context;
    const Evaluation *evaluation = normalizing->evaluation;
    const Bounding *bounding = normalizing->bounding;
    Norm norm = normalizing->norm;
    int32_t channels = norm.groups * norm.width;
    for (int64_t set = first_set; set < end; set++) {
        int64_t first = set / norm.groups * norm.pixels * channels + set % norm.groups * norm.width;
        Moments moments = moments_of(normalizing, first);
        EACH_PLACE(place, norm, first)
        {
            double gain = moments.gain * value_or(evaluation, INPUT_WEIGHTS, place % channels, 1);
            double scaled = (value_or(evaluation, 0, place, 0) - moments.mean) * gain;
            double bias = value_or(evaluation, INPUT_BIAS, place % channels, 0);
            if (!bounding)
                element_set(stored_dtype(evaluation), evaluation->output, place, scaled + bias);
            else
                bounding->bounds[place] =
                    (float)(fabs(gain) *
                                (moments.mean_error +
                                 (bounding->carried[0] ? bounding->carried[0][place] : 0)) +
                            fabs(scaled) * moments.gain_share + 2 * FLOAT_ROUNDING * fabs(bias));
        }
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    Normalizing all = {evaluation, NULL, norm_of(evaluation->graph, evaluation->node)};
    parallel_for(evaluation->threads, (int64_t)all.norm.items * all.norm.groups, normalize, &all);
    return true;
}

static bool bound(const Bounding *bounding, Error *error)
{
    (void)error;
    const Evaluation *expected = bounding->expected;
    Norm norm = norm_of(expected->graph, expected->node);
    Normalizing all = {expected, bounding, norm,
                       summation_error(expected, (int64_t)norm.pixels * norm.width)};
    parallel_for(expected->threads, (int64_t)norm.items * norm.groups, normalize, &all);
    bound_storing(bounding);
    return true;
}

#define NORM_OPERATOR                                                                              \
    .min_inputs = 1, .max_inputs = 3, .kind = KIND_REDUCTION,                                      \
    .uses = {USE_ANY, USE_POSITIVE, USE_ANY}, .scale_rule = SCALE_OWN, .macs = no_macs,            \
    .operand = operand, .reference = reference, .bound = bound

const Operator op_layer_norm = {
    .name = "layer_norm",
    .summary = "Gives the last axis a mean of 0 and a variance of 1, then applies the weights and "
               "the bias. Float only.",
    .example = "{\"op\":\"layer_norm\",\"input\":[1,128,384]}",
    .fields = FIELDS,
    NORM_OPERATOR,
    .infer = infer,
    .mixed_axes = last_axis_only,
};

const Operator op_rms_norm = {
    .name = "rms_norm",
    .summary = "Gives the last axis a mean square of 1, then applies the weights. Float only.",
    .example = "{\"op\":\"rms_norm\",\"input\":[1,128,384]}",
    .fields = RMS_FIELDS,
    NORM_OPERATOR,
    .infer = infer,
    .mixed_axes = last_axis_only,
};

const Operator op_group_norm = {
    .name = "group_norm",
    .summary = "As layer_norm, over all of an item's pixels in each group of channels. Float only.",
    .example = "{\"op\":\"group_norm\",\"input\":[1,28,28,64],\"params\":{\"groups\":8}}",
    .fields = GROUP_FIELDS,
    NORM_OPERATOR,
    .infer = infer_groups,
};

const Operator op_instance_norm = {
    .name = "instance_norm",
    .summary = "As group_norm, with a group for each channel. Float only.",
    .example = "{\"op\":\"instance_norm\",\"input\":[1,28,28,64]}",
    .fields = FIELDS,
    NORM_OPERATOR,
    .infer = infer_groups,
};
