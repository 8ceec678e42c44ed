/* A float tolerance is a model of rounding, worked out from the operands rather than from the
 * result: a sum that cancels to nearly zero, or is then clamped, was still rounded at the size of
 * its terms. Rounding errors that are independent grow with the square root of their number, and
 * the factors below cover about six standard deviations. */
#include "ops/verify.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define FLOAT_ROUNDING 0x1p-24
#define HALF_ROUNDING 0x1p-11
#define SMALLEST_HALF 0x1p-24

/* How far the transforms of F(4x4,3x3) and F(2x2,5x5) magnify rounding. */
#define WINOGRAD_GAIN 96.0
/* Allows up to 16 terms to be summed in half before they join a float accumulator. */
#define HALF_RUN_GAIN 10.0

/* The sizes in a tensor that is seen as a set of vectors: its pixels, or its filters. */
typedef struct {
    double largest;  /* magnitude of any element */
    double mean_abs; /* of the vector in which it is largest */
    double rms;      /* likewise */
    bool level;      /* all elements but the zeros have one magnitude */
} Sizes;

/* Seen as [count / interleaved, length, interleaved], with each vector along the middle axis. */
typedef struct {
    int64_t count, length, interleaved;
} Vectors;

static inline double value_at(DType dtype, const void *data, int64_t index)
{
    return dtype == DTYPE_F32 ? ((const float *)data)[index] : element_get(dtype, data, index);
}

static Sizes measure_vectors(DType dtype, const void *data, Vectors vectors)
{
    Sizes sizes = {0};
    double smallest = INFINITY;
    for (int64_t vector = 0; vector < vectors.count; vector++) {
        int64_t lane = vector % vectors.interleaved,
                first = (vector - lane) * vectors.length + lane;
        double sum = 0, squares = 0;
        for (int64_t i = 0; i < vectors.length; i++) {
            double size = fabs(value_at(dtype, data, first + i * vectors.interleaved));
            size = isfinite(size) ? size : 0;
            sum += size;
            squares += size * size;
            sizes.largest = MAX(sizes.largest, size);
            smallest = MIN(smallest, size > 0 ? size : INFINITY);
        }
        sizes.mean_abs = MAX(sizes.mean_abs, sum / (double)vectors.length);
        sizes.rms = MAX(sizes.rms, sqrt(squares / (double)vectors.length));
    }
    sizes.level = smallest >= sizes.largest;
    return sizes;
}

static int32_t row_length(const Tensor *tensor)
{
    return tensor->shape.rank > 0 ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

static Vectors rows_of(const Tensor *tensor, int64_t length)
{
    return (Vectors){shape_elements(&tensor->shape) / length, length, 1};
}

static Vectors columns_of(const Tensor *tensor, int64_t length)
{
    return (Vectors){shape_elements(&tensor->shape) / length, length, row_length(tensor)};
}

/* Over the input's last axis; all zero if the node has no such input. */
static Sizes input_sizes(const Evaluation *expected, int slot)
{
    const Tensor *tensor = node_input(expected->graph, expected->node, slot);
    if (!tensor || !expected->inputs[slot])
        return (Sizes){0};
    return measure_vectors(tensor->dtype, expected->inputs[slot],
                           rows_of(tensor, row_length(tensor)));
}

/* The error of a sum, relative to its largest partial sum. Equal terms all round the same way. */
static double summation_error(int64_t terms, bool level)
{
    return FLOAT_ROUNDING * (4 + 2 * sqrt((double)terms) + (level ? (double)terms / 2 : 0));
}

static bool has_half_output(const Evaluation *expected)
{
    return node_output(expected->graph, expected->node)->dtype == DTYPE_F16;
}

typedef struct {
    Sizes data;
    Vectors filters;
    double scale;  /* of the sum */
    double addend; /* the most that is added to it */
    bool winograd;
} DotProduct;

static Tolerance dot_product_tolerance(const Evaluation *expected, DotProduct dot)
{
    const Tensor *weights = node_input(expected->graph, expected->node, INPUT_WEIGHTS);
    Sizes filter = measure_vectors(weights->dtype, expected->inputs[INPUT_WEIGHTS], dot.filters);
    double terms = (double)dot.filters.length;
    double total = dot.scale * terms * dot.data.mean_abs * filter.mean_abs;
    double norm = dot.scale * sqrt(terms) * dot.data.rms * filter.rms;
    bool level = dot.data.level && filter.level;

    /* In any order, a partial sum is at most half of all the magnitudes plus half the result. */
    double error = summation_error(dot.filters.length, level);
    Tolerance tolerance = {error * (total / 2 + dot.addend), error / 2};
    if (dot.winograd) {
        double channels = row_length(weights);
        tolerance.absolute += WINOGRAD_GAIN * FLOAT_ROUNDING * (8 + sqrt(channels)) * norm;
    }
    if (has_half_output(expected)) {
        tolerance.absolute += HALF_ROUNDING * (HALF_RUN_GAIN * norm + 2 * dot.addend) +
                              SMALLEST_HALF * 2 * sqrt(terms);
        tolerance.relative += HALF_ROUNDING * (level ? 8 : 1);
    }
    return tolerance;
}

/* Filters are the rows of the weights: convolutions, plain or transposed, and fully_connected. */
static Tolerance filter_tolerance(const Evaluation *expected)
{
    const Tensor *weights = node_input(expected->graph, expected->node, INPUT_WEIGHTS);
    const Params *params = &expected->node->params;
    const Shape *shape = &weights->shape;
    DotProduct dot = {
        .data = input_sizes(expected, INPUT_DATA),
        .filters = rows_of(weights, shape_elements(shape) / shape->dims[0]),
        .scale = 1,
        .addend = input_sizes(expected, INPUT_BIAS).largest +
                  input_sizes(expected, INPUT_RESIDUAL).largest,
        .winograd = shape->rank == 4 && params->stride.h == 1 && params->stride.w == 1 &&
                    (shape->dims[1] > 1 || shape->dims[2] > 1),
    };
    /* A group sees only some of a pixel's channels, which may be its largest. */
    if (params->groups > 1) {
        const Tensor *input = node_input(expected->graph, expected->node, INPUT_DATA);
        dot.data = measure_vectors(input->dtype, expected->inputs[INPUT_DATA],
                                   rows_of(input, row_length(weights)));
    }
    return dot_product_tolerance(expected, dot);
}

static Tolerance depthwise_tolerance(const Evaluation *expected)
{
    const Tensor *weights = node_input(expected->graph, expected->node, INPUT_WEIGHTS);
    const Params *params = &expected->node->params;
    int64_t taps = (int64_t)params->kernel.h * params->kernel.w;
    DotProduct dot = {
        .data = input_sizes(expected, INPUT_DATA),
        .filters = params->weights_chw ? rows_of(weights, taps) : columns_of(weights, taps),
        .scale = 1,
        .addend = input_sizes(expected, INPUT_BIAS).largest,
    };
    dot.data.mean_abs = dot.data.rms = dot.data.largest;
    return dot_product_tolerance(expected, dot);
}

static Tolerance matrix_tolerance(const Evaluation *expected)
{
    const Node *node = expected->node;
    int64_t depth = row_length(node_input(expected->graph, node, INPUT_DATA));
    DotProduct dot = {
        .data = input_sizes(expected, INPUT_DATA),
        .filters = columns_of(node_input(expected->graph, node, INPUT_WEIGHTS), depth),
        .scale = node->op == &op_gemm ? fabsf(node->params.alpha) : 1,
        .addend = fabsf(node->params.beta) * input_sizes(expected, INPUT_BIAS).largest,
    };
    return dot_product_tolerance(expected, dot);
}

static Tolerance average_tolerance(const Evaluation *expected)
{
    const Params *params = &expected->node->params;
    const Tensor *input = node_input(expected->graph, expected->node, INPUT_DATA);
    const Tensor *output = node_output(expected->graph, expected->node);
    int64_t terms = MAX((int64_t)params->kernel.h * params->kernel.w,
                        shape_elements(&input->shape) / shape_elements(&output->shape));
    Sizes data = input_sizes(expected, INPUT_DATA);
    double error = summation_error(terms, data.level);
    return (Tolerance){error * data.largest / 2, error / 2};
}

static Tolerance softmax_tolerance(const Evaluation *expected)
{
    const Tensor *output = node_output(expected->graph, expected->node);
    int64_t classes = row_length(output);
    Sizes data = input_sizes(expected, INPUT_DATA);
    double peak = measure_vectors(output->dtype, expected->output, rows_of(output, 1)).largest;

    /* An exponent's absolute error is the result's relative one; past 100 the result is zero. And
     * after a dominant class, each of the others can be rounded away whole. */
    double exponent = MIN(fabsf(expected->node->params.beta) * data.largest, 100);
    return (Tolerance){0, FLOAT_ROUNDING * (32 + 16 * exponent + peak * (double)classes) +
                              summation_error(classes, data.level)};
}

/* The sampling position is a float, so its error grows with the image. */
static Tolerance interpolation_tolerance(const Evaluation *expected)
{
    const Shape *shape = &node_input(expected->graph, expected->node, INPUT_DATA)->shape;
    double largest =
        MAX(input_sizes(expected, INPUT_DATA).largest, fabsf(expected->node->params.border_value));
    double extent = (double)shape->dims[AXIS_H] + shape->dims[AXIS_W];
    return (Tolerance){FLOAT_ROUNDING * largest * (16 + 4 * extent), 0};
}

/* OpenCL allows pow 16 units in the last place. */
static Tolerance power_tolerance(const Evaluation *expected)
{
    const Params *params = &expected->node->params;
    return (Tolerance){0, 128 * FLOAT_ROUNDING +
                              fabsf(params->beta) * summation_error(params->window, true)};
}

/* Each gate is a dot product over the input and the state, and passes on at most its own error. */
static Tolerance recurrent_tolerance(const Evaluation *expected)
{
    double activations = 1, weights = 0;
    int64_t terms = 0;
    for (int slot = 0; slot < expected->node->input_count; slot++) {
        const Tensor *tensor = node_input(expected->graph, expected->node, slot);
        Sizes sizes = input_sizes(expected, slot);
        if (tensor && tensor->role == ROLE_WEIGHTS) {
            weights += sizes.mean_abs * row_length(tensor);
            terms += row_length(tensor);
        } else {
            activations = MAX(activations, sizes.largest);
        }
    }
    double absolute = (summation_error(terms, false) * weights + 64 * FLOAT_ROUNDING) * activations;
    return (Tolerance){absolute, 64 * FLOAT_ROUNDING};
}

/* A few operations, or a function such as exp, on one element of each input. */
static Tolerance elementwise_tolerance(const Evaluation *expected)
{
    double largest = 0;
    for (int slot = 0; slot < expected->node->input_count; slot++) {
        const Tensor *tensor = node_input(expected->graph, expected->node, slot);
        if (tensor && dtype_is_float(tensor->dtype))
            largest = MAX(largest, input_sizes(expected, slot).largest);
    }
    return (Tolerance){8 * FLOAT_ROUNDING * largest, 32 * FLOAT_ROUNDING};
}

typedef Tolerance ErrorModel(const Evaluation *expected);

/* Operators that only move or select values have no model, and must be exact. Those that are not
 * listed are taken as elementwise. */
static const struct {
    const Operator *op;
    ErrorModel *model;
} ERROR_MODELS[] = {
    {&op_conv2d, filter_tolerance},
    {&op_transpose_conv2d, filter_tolerance},
    {&op_fully_connected, filter_tolerance},
    {&op_depthwise_conv2d, depthwise_tolerance},
    {&op_gemm, matrix_tolerance},
    {&op_matmul, matrix_tolerance},
    {&op_avg_pool2d, average_tolerance},
    {&op_mean, average_tolerance},
    {&op_softmax, softmax_tolerance},
    {&op_resize_bilinear, interpolation_tolerance},
    {&op_lrn, power_tolerance},
    {&op_lstm, recurrent_tolerance},
    {&op_concat, NULL},
    {&op_max_pool2d, NULL},
    {&op_pad, NULL},
    {&op_permute, NULL},
    {&op_reshape, NULL},
    {&op_resize_nearest, NULL},
    {&op_slice, NULL},
};

static ErrorModel *error_model(const Operator *op)
{
    for (size_t i = 0; i < COUNT_OF(ERROR_MODELS); i++)
        if (ERROR_MODELS[i].op == op)
            return ERROR_MODELS[i].model;
    return elementwise_tolerance;
}

Tolerance node_tolerance(const Evaluation *expected)
{
    ErrorModel *model = error_model(expected->node->op);
    if (!model || !dtype_is_float(node_output(expected->graph, expected->node)->dtype))
        return (Tolerance){0};

    Tolerance tolerance = model(expected);
    tolerance.absolute += 4 * FLT_MIN; /* devices may flush subnormal floats to zero */
    if (has_half_output(expected)) {
        /* Two nearly equal floats can round to neighbouring halves. */
        tolerance.absolute += SMALLEST_HALF;
        tolerance.relative += 2 * HALF_ROUNDING;
    }
    return tolerance;
}

Comparison compare_tensors(const Tensor *tensor, const void *expected, const void *actual,
                           Tolerance tolerance)
{
    Comparison comparison = {.passed = true, .first_wrong = -1};
    if (!dtype_is_float(tensor->dtype) && memcmp(expected, actual, tensor_bytes(tensor)) == 0)
        return comparison;

    int64_t count = shape_elements(&tensor->shape);
    for (int64_t i = 0; i < count; i++) {
        double wanted = value_at(tensor->dtype, expected, i);
        double error = fabs(value_at(tensor->dtype, actual, i) - wanted);
        bool finite = isfinite(error);
        comparison.max_abs_error = finite ? MAX(comparison.max_abs_error, error) : INFINITY;
        if (finite && error <= tolerance.absolute + tolerance.relative * fabs(wanted))
            continue;
        if (comparison.wrong_count++ == 0)
            comparison.first_wrong = i;
    }
    comparison.passed = comparison.wrong_count == 0;
    return comparison;
}
