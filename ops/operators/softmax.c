#include <math.h>

#include "base/parallel.h"
#include "ops/operators/support/checks.h"
#include "ops/operators/support/span.h"

static const Field FIELDS[] = {
    {PARAM(beta, float), "Scales the input; above 0.", "1", .min = 0, .max = 1e30},
    {NULL},
};

static Quant probability_quant(DType dtype)
{
    return (Quant){1.0F / 256, dtype_min_code(dtype)};
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    float beta = node->params.beta;
    if (!(beta > 0) || isinf(beta))
        return fail_param(error, "beta", "beta is %g, and must be finite and above 0", beta);
    if (dtype_is_quantized(output->dtype))
        output->quant = probability_quant(output->dtype);
    return expect_float_or_quantized(node_input(graph, node, 0), error);
}

static bool check_quantization(const Graph *graph, const Node *node, Error *error)
{
    const Tensor *output = node_output(graph, node);
    Quant fixed = probability_quant(output->dtype), given = output->quant;
    if (fabsf(given.scale / fixed.scale - 1) > 1e-3F || given.zero_point != fixed.zero_point)
        return fail(error, ERROR_INVALID,
                    "the output must have scale 1/256 and zero_point %d, not %g and %d",
                    fixed.zero_point, given.scale, given.zero_point);
    return true;
}

typedef struct {
    const Evaluation *evaluation;
    Source input;
    int32_t classes;
    int32_t exp_table[256];
} Softmax;

/* Loads the span of a row that starts at `begin`, and gives its length. */
static int32_t load(const Softmax *softmax, int32_t row, int32_t begin, float *ret)
{
    int32_t count = MIN(softmax->classes - begin, SPAN);
    span_load(&softmax->input, row * softmax->classes + begin, 1, count, ret);
    return count;
}

static float largest_in_row(const Softmax *softmax, int32_t row)
{
    float values[SPAN], largest = -INFINITY;
    for (int32_t begin = 0; begin < softmax->classes; begin += SPAN)
        for (int32_t i = 0, count = load(softmax, row, begin, values); i < count; i++)
            largest = MAX(values[i], largest);
    return largest;
}

static void real_row(const Softmax *softmax, int32_t row)
{
    double beta = softmax->evaluation->node->params.beta, largest = largest_in_row(softmax, row);
    double sum = 0;
    float values[SPAN];
    for (int32_t begin = 0; begin < softmax->classes; begin += SPAN)
        for (int32_t i = 0, count = load(softmax, row, begin, values); i < count; i++)
            sum += exp(beta * (values[i] - largest));

    for (int32_t begin = 0; begin < softmax->classes; begin += SPAN) {
        int32_t count = load(softmax, row, begin, values);
        for (int32_t i = 0; i < count; i++)
            values[i] = (float)(exp(beta * (values[i] - largest)) / sum);
        span_store(softmax->evaluation, row * softmax->classes + begin, count, values);
    }
}

/* The multiplier that turns an exponential into a code, by Newton's method for 1 / sum. */
static Multiplier reciprocal_of(int64_t sum)
{
    /* From 512 times the largest term on, no class reaches half a code. */
    if (sum >= 1 << 28)
        return (Multiplier){0, 0};

    int leading_zeros = __builtin_clz((uint32_t)sum);
    int32_t half = (int32_t)((uint32_t)sum << leading_zeros >> 1);
    int32_t estimate = 1515870810 + high_multiply(half, -1010580540); /* 48/17 - 32/17 * half */
    for (int i = 0; i < 3; i++)
        estimate += 4 * high_multiply(estimate, (1 << 29) - high_multiply(half, estimate));
    return (Multiplier){(int32_t)MIN(2 * (int64_t)estimate, INT32_MAX), leading_zeros - 35};
}

static void code_row(const Softmax *softmax, int32_t row)
{
    float values[SPAN], largest = largest_in_row(softmax, row);
    int64_t sum = 0;
    for (int32_t begin = 0; begin < softmax->classes; begin += SPAN)
        for (int32_t i = 0, count = load(softmax, row, begin, values); i < count; i++)
            sum += rounding_shift(softmax->exp_table[(int)(largest - values[i])], 12);

    Multiplier reciprocal = reciprocal_of(sum);
    int32_t zero_point = dtype_min_code(softmax->input.dtype);
    for (int32_t begin = 0; begin < softmax->classes; begin += SPAN) {
        int32_t count = load(softmax, row, begin, values);
        for (int32_t i = 0; i < count; i++) {
            int32_t steps = rescale(softmax->exp_table[(int)(largest - values[i])], reciprocal);
            values[i] = (float)(zero_point + MIN(steps, UINT8_MAX));
        }
        span_store(softmax->evaluation, row * softmax->classes + begin, count, values);
    }
}

static void compute_rows(void *context, int64_t begin, int64_t end)
{
    const Softmax *softmax = context;
    for (int32_t row = (int32_t)begin; row < end; row++) {
        if (dtype_is_quantized(softmax->input.dtype))
            code_row(softmax, row);
        else
            real_row(softmax, row);
    }
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Tensor *input = evaluated_input(evaluation, 0);
    Softmax softmax = {evaluation, input_source(evaluation, 0), last_dimension(&input->shape)};
    if (dtype_is_quantized(input->dtype))
        softmax_exp_table(evaluation->node->params.beta, input->quant.scale, softmax.exp_table);
    parallel_for(evaluation->threads, shape_elements(&input->shape) / softmax.classes, compute_rows,
                 &softmax);
    return true;
}

const Operator op_softmax = {
    .name = "softmax",
    .summary = "exp(beta*x) over its sum along the channels, or the last axis.",
    .example = "{\"op\":\"softmax\",\"input\":[1,1001]}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .infer = infer,
    .check_quantization = check_quantization,
    .reference = reference,
};
