/* Floats times weights of 4 or 8 bits, which have a scale and a zero point for each block along the
 * sum. Of two 4-bit weights, the first is a byte's low half. */
#include "ops/operators/linear/block_matmul.h"

#include <math.h>

#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

static const Field FIELDS[] = {
    {"n", &field_int, offsetof(Params, matrix.units), "The number of outputs for each row.",
     COUNT_RANGE},
    {PARAM(matrix, bits, int), "Of each weight: 4 or 8.", "4", .min = 4, .max = 8},
    {PARAM(matrix, block, int), "How many weights share a scale; a multiple of 8.", "32", .min = 8,
     .max = MAX_EXTENT},
    {NULL},
};

static bool check_params(const MatrixParams *params, const Tensor *first, Error *error)
{
    if (params->bits != 4 && params->bits != 8)
        return fail_param(error, "bits", "bits is %d, and must be 4 or 8", params->bits);
    if (params->block < 8 || params->block > MAX_EXTENT || params->block % 8 != 0 ||
        last_dimension(&first->shape) > MAX_EXTENT)
        return fail_param(
            error, "block",
            "block is %d, and must be a multiple of 8; it and a row have at most %d weights",
            params->block, MAX_EXTENT);
    return expect_float(first, error) && require_param(params->units, "n", error);
}

static Shape operand_shape(const MatrixParams *params, const Tensor *first, int slot)
{
    int32_t blocks = DIV_UP(last_dimension(&first->shape), params->block);
    return (Shape){2,
                   {params->units,
                    slot == INPUT_WEIGHTS ? blocks * params->block / 8 * params->bits : blocks}};
}

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    static const char *const NAMES[] = {NULL, "weights", "scales", NULL};
    if (!check_params(&params->matrix, first, error))
        return false;
    *ret = (Operand){NAMES[slot], TENSOR_CONSTANT, ROLE_WEIGHTS,
                     slot == INPUT_SCALES ? first->dtype : DTYPE_QASYMM8,
                     operand_shape(&params->matrix, first, slot)};
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    static const char *const WHAT[] = {NULL, "the weights", "the scales", "the zero points"};
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    MatrixParams *params = &node->params.matrix;
    const Tensor *weights =
        require_input(graph, node, INPUT_WEIGHTS, WHAT[INPUT_WEIGHTS], DTYPE_QASYMM8, error);
    if (!weights || !settle_param(&params->units, weights->shape.dims[0], "n", weights, error) ||
        !check_params(params, input, error) ||
        !require_input(graph, node, INPUT_SCALES, WHAT[INPUT_SCALES], input->dtype, error))
        return false;
    for (int slot = INPUT_WEIGHTS; slot <= INPUT_ZERO_POINTS; slot++) {
        Shape shape = operand_shape(params, input, slot);
        if (!expect_optional_input(graph, node, slot, WHAT[slot],
                                   slot == INPUT_SCALES ? input->dtype : DTYPE_QASYMM8, &shape,
                                   error))
            return false;
    }
    params->alpha = 1;
    output->shape.dims[output->shape.rank - 1] = params->units;
    return true;
}

static int32_t depth_of(const Graph *graph, const Node *node)
{
    return last_dimension(&node_input(graph, node, INPUT_DATA)->shape);
}

static int64_t macs(const Graph *graph, const Node *node)
{
    return shape_elements(&node_output(graph, node)->shape) * depth_of(graph, node);
}

static void load_row(const void *context, Stretch run, float *ret)
{
    const Evaluation *evaluation = context;
    Source input = input_source(evaluation, INPUT_DATA);
    span_load(&input, run.index * depth_of(evaluation->graph, evaluation->node) + run.begin, 1,
              run.count, ret);
}

static void load_column(const void *context, Stretch run, float *ret)
{
    const Evaluation *evaluation = context;
    const MatrixParams *params = &evaluation->node->params.matrix;
    const Tensor *scales = evaluated_input(evaluation, INPUT_SCALES);
    const uint8_t *zero_points = evaluation->inputs[INPUT_ZERO_POINTS];
    const uint8_t *codes = evaluation->inputs[INPUT_WEIGHTS];
    codes += (size_t)run.index * last_dimension(&evaluated_input(evaluation, INPUT_WEIGHTS)->shape);
    for (int32_t k = run.begin, end = run.begin + run.count; k < end;) {
        int32_t block = run.index * last_dimension(&scales->shape) + k / params->block;
        float scale = (float)element_get(scales->dtype, evaluation->inputs[INPUT_SCALES], block);
        int zero = zero_points ? zero_points[block] : 1 << (params->bits - 1);
        for (int32_t stop = MIN(end, ROUND_UP(k + 1, params->block)); k < stop; k++)
            ret[k - run.begin] =
                (float)((params->bits == 8 ? codes[k] : codes[k / 2] >> k % 2 * 4 & 15) - zero) *
                scale;
    }
    for (int32_t i = 0; evaluation->magnitudes.power && i < run.count; i++)
        ret[i] = evaluation->magnitudes.power == 2 ? ret[i] * ret[i] : fabsf(ret[i]);
}

static void store(const void *context, Stretch run, const double *sums)
{
    const Evaluation *evaluation = context;
    for (int32_t i = 0; i < run.count; i++)
        element_set(stored_dtype(evaluation), evaluation->output,
                    (int64_t)run.index * evaluation->node->params.matrix.units + run.begin + i,
                    sums[i]);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    int32_t units = evaluation->node->params.matrix.units;
    int32_t rows = (int32_t)(shape_elements(&evaluated_output(evaluation)->shape) / units);
    product_run(&(Product){1, rows, units, depth_of(evaluation->graph, evaluation->node), load_row,
                           load_column, store, evaluation},
                evaluation->threads);
    return true;
}

static bool bound(const Bounding *bounding, Error *error)
{
    return bound_sum(bounding, depth_of(bounding->expected->graph, bounding->expected->node),
                     error);
}

const Operator op_block_matmul = {
    .name = "block_matmul",
    .summary =
        "Multiplies rows [...,k] by packed weights [n,k*bits/8], with scales [n,k/block]. Zero "
        "points of that shape may follow; without them, the middle code is 0. Float only.",
    .example = "{\"op\":\"block_matmul\",\"input\":[1,1024],\"params\":{\"n\":1024}}",
    .fields = FIELDS,
    .min_inputs = 3,
    .max_inputs = 4,
    .kind = KIND_PRODUCT,
    .uses = {USE_ANY, USE_ANY, USE_POSITIVE, USE_ANY},
    .scale_rule = SCALE_OWN,
    .operand = operand,
    .infer = infer,
    .macs = macs,
    .mixed_axes = last_axis_only,
    .reference = reference,
    .bound = bound,
};
