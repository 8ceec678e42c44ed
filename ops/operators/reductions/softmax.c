#include "ops/operators/reductions/softmax.h"

#include <math.h>

#include "base/parallel.h"
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

static const Field FIELDS[] = {
    {PARAM(softmax, beta, float), "Scales the input; above 0.", "1", .min = 0, .max = 1e30},
    {NULL},
};

static Quant probability_quant(DType dtype)
{
    return (Quant){1.0F / 256, dtype_min_code(dtype)};
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    float beta = node->params.softmax.beta;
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

/* Uniform logits in [-1, 1] would make a softmax over many classes round to nothing. */
static double input_scale(const Graph *graph, const Node *node)
{
    double classes = last_dimension(&node_input(graph, node, 0)->shape);
    return CLAMP(classes / 8192, 1.0 / 32, 1) / node->params.softmax.beta;
}

/* exp(value) for a value of at most 0 with 26 fraction bits; the result has 31. A polynomial
 * covers the last quarter, and each higher bit contributes a constant factor. */
static int32_t fixed_point_exp(int32_t value)
{
    enum { QUARTER = 1 << 24, ONE_THIRD = 715827883, EXP_MINUS_EIGHTH = 1895147668 };
    static const int32_t EXP_OF_BIT[] = {1672461947, 1302514674, 790015084, 290630308,
                                         39332535,   720401,     242};
    if (value == 0)
        return INT32_MAX;

    int32_t remainder = (value & (QUARTER - 1)) - QUARTER;
    int32_t x = remainder * 32 + (1 << 28);
    int32_t x2 = high_multiply(x, x), x3 = high_multiply(x2, x), x4 = high_multiply(x2, x2);
    int32_t tail = rounding_shift(high_multiply(rounding_shift(x4, 2) + x3, ONE_THIRD) + x2, 1);
    int32_t result = EXP_MINUS_EIGHTH + high_multiply(EXP_MINUS_EIGHTH, x + tail);

    int32_t quarters = (remainder - value) / QUARTER;
    for (size_t bit = 0; bit < COUNT_OF(EXP_OF_BIT); bit++)
        if (quarters >> bit & 1)
            result = high_multiply(result, EXP_OF_BIT[bit]);
    return result;
}

void softmax_exp_table(float beta, float input_scale, int32_t ret_table[256])
{
    Multiplier step = multiplier_from((double)beta * input_scale * 0x1p26);
    int left = MAX(step.exponent, 0), right = MAX(-step.exponent, 0);
    int32_t reach = (31 << 26) >> left;
    for (int32_t below = 0; below < 256; below++) {
        ret_table[below] = 0;
        if (below <= reach)
            ret_table[below] = fixed_point_exp(
                rounding_shift(high_multiply(-(below << left), step.fraction), right));
    }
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
    double beta = softmax->evaluation->node->params.softmax.beta,
           largest = largest_in_row(softmax, row);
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
        softmax_exp_table(evaluation->node->params.softmax.beta, input->quant.scale,
                          softmax.exp_table);
    parallel_for(evaluation->threads, shape_elements(&input->shape) / softmax.classes, compute_rows,
                 &softmax);
    return true;
}

/* An exponent's absolute error is its result's relative one, and the sum has the mean of those.
 * After a dominant class, each of the others can be rounded away whole. */
static void bound_row(const Bounding *bounding, int32_t first, int32_t classes, double summing)
{
    const Evaluation *expected = bounding->expected;
    DType dtype = evaluated_output(expected)->dtype;
    double beta = expected->node->params.softmax.beta, largest = -INFINITY, peak = 0, mean = 0;
    for (int32_t i = first; i < first + classes; i++)
        largest = MAX(largest, element_get(dtype, expected->inputs[0], i));
    for (int32_t i = first; i < first + classes; i++) {
        double share = element_get(dtype, expected->output, i);
        double exponent = beta * (largest - element_get(dtype, expected->inputs[0], i));
        double error = 4 * FLOAT_ROUNDING * MIN(exponent, 100) +
                       (bounding->carried[0] && share > 0 ? beta * bounding->carried[0][i] : 0);
        bounding->bounds[i] = (float)error;
        mean += share * error;
        peak = MAX(peak, share);
    }
    double shared = mean + summing + FLOAT_ROUNDING * (32 + peak * classes);
    for (int32_t i = first; i < first + classes; i++)
        bounding->bounds[i] =
            (float)(element_get(dtype, expected->output, i) * expm1(bounding->bounds[i] + shared));
}

static bool bound(const Bounding *bounding, Error *error)
{
    (void)error;
    const Shape *shape = &evaluated_output(bounding->expected)->shape;
    int32_t classes = last_dimension(shape);
    double summing = summation_error(bounding->expected, classes);
    for (int64_t first = 0; first < shape_elements(shape); first += classes)
        bound_row(bounding, (int32_t)first, classes, summing);
    bound_storing(bounding);
    return true;
}

const Operator op_softmax = {
    .name = "softmax",
    .summary = "exp(beta*x) over its sum along the channels, or the last axis.",
    .example = "{\"op\":\"softmax\",\"input\":[1,1001]}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_REDUCTION,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .mixed_axes = last_axis_only,
    .infer = infer,
    .check_quantization = check_quantization,
    .reference = reference,
    .bound = bound,
    .input_scale = input_scale,
};
