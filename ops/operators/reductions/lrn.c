#include "ops/operators/reductions/lrn.h"

#include <math.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

#define MAX_WINDOW 1023

static const Field FIELDS[] = {
    {PARAM(lrn, window, int), "How many channels are summed.", "5", .min = 1, .max = MAX_WINDOW},
    {PARAM(lrn, alpha, float), "Scales the mean of the squares.", "0.0001", .min = 0, .max = 1e30},
    {PARAM(lrn, beta, float), "The exponent.", "0.75", .min = 0, .max = 1e30},
    {PARAM(lrn, kappa, float), "Added before the exponent; above 0.", "1", .min = 0, .max = 1e30},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    (void)output;
    const Params *params = &node->params;
    if (params->lrn.window < 1 || params->lrn.window > MAX_WINDOW)
        return fail_param(error, "window", "window is %d, and must be from 1 to %d",
                          params->lrn.window, MAX_WINDOW);
    if (params->lrn.kappa <= 0)
        return fail_param(error, "kappa", "kappa is %g, and must be above 0", params->lrn.kappa);
    if (params->lrn.alpha < 0)
        return fail_param(error, "alpha", "alpha is %g, and must be at least 0", params->lrn.alpha);
    return expect_finite(params->lrn.alpha, "alpha", error) &&
           expect_finite(params->lrn.beta, "beta", error) &&
           expect_finite(params->lrn.kappa, "kappa", error) &&
           expect_float_or_quantized(node_input(graph, node, 0), error);
}

static double gain(const Params *params, double sum_of_squares)
{
    return pow(params->lrn.kappa + params->lrn.alpha * sum_of_squares / params->lrn.window,
               -params->lrn.beta);
}

Multiplier *lrn_table(const Graph *graph, const Node *node, int32_t *ret_count)
{
    double scale = node_input(graph, node, 0)->quant.scale;
    double ratio = scale / node_output(graph, node)->quant.scale;
    int32_t count = lrn_table_index(node->params.lrn.window * UINT8_MAX * UINT8_MAX) + 1;
    Multiplier *table = must_calloc(count, sizeof *table);
    for (int32_t index = 0; index < count; index++) {
        int dropped = MAX((index >> 9) - 1, 0);
        double middle = ((index - (dropped << 9)) << dropped) + ((1 << dropped) - 1) / 2.0;
        table[index] = multiplier_from(ratio * gain(&node->params, middle * scale * scale));
    }
    *ret_count = count;
    return table;
}

typedef struct {
    const Evaluation *evaluation;
    const Multiplier *table; /* NULL for floats */
} Normalization;

static void normalize(const void *context, Span span)
{
    const Normalization *lrn = context;
    const Params *params = &lrn->evaluation->node->params;
    const Tensor *output = evaluated_output(lrn->evaluation);
    int32_t before = (params->lrn.window - 1) / 2, after = params->lrn.window / 2;

    /* The span with its neighbours, and zeros where there are no channels. */
    float values[SPAN + MAX_WINDOW] = {0}, results[SPAN];
    int32_t left = MIN(before, span.begin);
    int32_t right = MIN(after, last_dimension(&output->shape) - span.begin - span.count);
    Source input = input_source(lrn->evaluation, 0);
    span_load(&input, span.offset - left, 1, left + span.count + right, &values[before - left]);

    CodeRange codes = {dtype_min_code(output->dtype), dtype_max_code(output->dtype)};
    for (int32_t i = 0; i < span.count; i++) {
        double sum = 0;
        for (int32_t k = i; k < i + params->lrn.window; k++)
            sum += (double)values[k] * values[k];
        float x = values[before + i];
        if (lrn->table) {
            int32_t steps = rescale((int32_t)x, lrn->table[lrn_table_index((int32_t)sum)]);
            results[i] = (float)clamp_code(output->quant.zero_point + steps, codes);
        } else {
            results[i] = (float)(x * gain(params, sum));
        }
    }
    span_store(lrn->evaluation, span.offset, span.count, results);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Tensor *output = evaluated_output(evaluation);
    CLEANUP(free) Multiplier *table = NULL;
    int32_t count;
    if (dtype_is_quantized(output->dtype))
        table = lrn_table(evaluation->graph, evaluation->node, &count);
    for_each_span(evaluation->threads, &output->shape, normalize,
                  &(Normalization){evaluation, table});
    return true;
}

/* OpenCL allows pow 16 units in the last place. A carried error changes an element's own value,
 * and through the sum of squares its neighbours' by at most 2 * beta times as much. */
static bool bound(const Bounding *bounding, Error *error)
{
    (void)error;
    const Evaluation *expected = bounding->expected;
    const LrnParams *lrn = &expected->node->params.lrn;
    const Tensor *output = evaluated_output(expected);
    double relative = FLOAT_ROUNDING * (128 + lrn->beta * (4 + lrn->window));
    double largest_gain = gain(&expected->node->params, 0);
    int32_t channels = last_dimension(&output->shape);
    for (int32_t i = 0; i < shape_elements(&output->shape); i++) {
        double carried = bounding->carried[0] ? bounding->carried[0][i] : 0;
        int32_t first = -MIN(lrn->window / 2, i % channels);
        int32_t last = MIN(lrn->window / 2, channels - 1 - i % channels);
        for (int32_t k = first; bounding->carried[0] && k <= last; k++)
            carried += 2 * lrn->beta * bounding->carried[0][i + k];
        bounding->bounds[i] =
            (float)(relative * fabs(element_get(output->dtype, expected->output, i)) +
                    largest_gain * carried);
    }
    bound_storing(bounding);
    return true;
}

const Operator op_lrn = {
    .name = "lrn",
    .summary = "Local response normalization across channels: "
               "x / (kappa + alpha/window * sum of squares)^beta.",
    .example = "{\"op\":\"lrn\",\"input\":[1,27,27,96]}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_WINDOW,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .mixed_axes = last_axis_only,
    .infer = infer,
    .reference = reference,
    .bound = bound,
};
