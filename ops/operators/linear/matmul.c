/* gemm and matmul: A [m,k] times B [k,n]. gemm scales and adds C; matmul has batches. */
#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

enum { INPUT_A, INPUT_B, INPUT_C };

static const Field GEMM_FIELDS[] = {
    {"n", &field_int, offsetof(Params, units), "The number of columns of B.", COUNT_RANGE},
    {PARAM(alpha, float), "Scales the product.", "1"},
    {PARAM(beta, float), "Scales C; with 0 there is no C.", "0"},
    {NULL},
};

static const Field MATMUL_FIELDS[] = {
    {"n", &field_int, offsetof(Params, units), "The number of columns of input2.", COUNT_RANGE},
    {NULL},
};

static bool expect_matrices(const Tensor *tensor, Error *error)
{
    if (tensor->shape.rank < 2)
        return fail_at(error, ERROR_INVALID, "/input",
                       "\"%s\" must have at least 2 dimensions, and %s has %d", tensor->name,
                       shape_text(&tensor->shape).text, tensor->shape.rank);
    return expect_float_or_quantized(tensor, error);
}

static Shape batch_shape(const Shape *matrices)
{
    Shape batches = *matrices;
    batches.rank -= 2;
    return batches;
}

static int32_t row_count(const Shape *matrices)
{
    return matrices->dims[matrices->rank - 2];
}

static Shape matrices_shape(Shape batches, int32_t rows, int32_t columns)
{
    batches.dims[batches.rank++] = rows;
    batches.dims[batches.rank++] = columns;
    return batches;
}

static bool gemm_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                         Error *error)
{
    const int32_t *dims = first->shape.dims;
    if (slot == INPUT_B)
        *ret = weights_operand(first, (Shape){2, {dims[1], params->units}});
    else
        *ret = (Operand){params->beta != 0 ? "input2" : NULL,
                         TENSOR_INPUT,
                         ROLE_ACTIVATION,
                         first->dtype,
                         {2, {dims[0], params->units}}};
    return expect_rank(first, 2, "m and k", error) &&
           (!ret->name || require_param(params->units, "n", error));
}

static bool matmul_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                           Error *error)
{
    if (!expect_matrices(first, error) || !require_param(params->units, "n", error) ||
        !twin_operand(params, first, slot, ret, error))
        return false;
    const Shape *a = &first->shape;
    ret->shape = matrices_shape(batch_shape(a), last_dimension(a), params->units);
    return true;
}

static bool infer_matmul(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *a = node_input(graph, node, INPUT_A);
    const Tensor *b = require_input(graph, node, INPUT_B, "the second matrix", a->dtype, error);
    if (!b || !expect_matrices(a, error) || !expect_matrices(b, error))
        return false;

    Shape a_batches = batch_shape(&a->shape), b_batches = batch_shape(&b->shape), batches;
    if (last_dimension(&a->shape) != row_count(&b->shape) ||
        !broadcast_shapes(&a_batches, &b_batches, &batches))
        return fail(error, ERROR_INVALID,
                    "%s cannot be multiplied by %s: the shapes must be [...,m,k] and [...,k,n]",
                    shape_text(&a->shape).text, shape_text(&b->shape).text);
    output->shape = matrices_shape(batches, row_count(&a->shape), last_dimension(&b->shape));
    return settle_param(&node->params.units, last_dimension(&b->shape), "n", b, error);
}

static bool infer_gemm(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Params *params = &node->params;
    if (!expect_rank(node_input(graph, node, INPUT_A), 2, "m and k", error) ||
        !require_weights(graph, node, 2, "[k,n]", error) ||
        !infer_matmul(graph, node, output, error) ||
        !expect_finite(params->alpha, "alpha", error) ||
        !expect_finite(params->beta, "beta", error))
        return false;
    if (params->beta != 0 && !node_input(graph, node, INPUT_C))
        return fail_param(error, "beta", "beta is %g, but there is no third input for it to scale",
                          params->beta);
    return expect_optional_input(graph, node, INPUT_C, "C", output->dtype, &output->shape, error);
}

static int64_t macs(const Graph *graph, const Node *node)
{
    return shape_elements(&node_output(graph, node)->shape) *
           last_dimension(&node_input(graph, node, INPUT_A)->shape);
}

typedef struct {
    const Evaluation *evaluation;
    Source a, b, c;
    Shape batches;
    Strides a_strides, b_strides;
    int32_t rows, columns, depth;
    double alpha, beta;
    Multiplier product_multiplier, addend_multiplier;
} Matrices;

static void load_row(const void *context, Run run, float *ret)
{
    const Matrices *m = context;
    int32_t matrix = strided_offset(&m->batches, &m->a_strides, run.batch);
    span_load(&m->a, matrix + run.index * m->depth + run.begin, 1, run.count, ret);
}

static void load_column(const void *context, Run run, float *ret)
{
    const Matrices *m = context;
    int32_t matrix = strided_offset(&m->batches, &m->b_strides, run.batch);
    span_load(&m->b, matrix + run.begin * m->columns + run.index, m->columns, run.count, ret);
}

static void store(const void *context, Run run, const double *sums)
{
    const Matrices *m = context;
    const Tensor *output = evaluated_output(m->evaluation);
    int32_t offset = (run.batch * m->rows + run.index) * m->columns + run.begin;
    float values[BLOCK_COLUMNS] = {0};
    if (m->beta != 0)
        span_load(&m->c, offset, 1, run.count, values);

    bool quantized = dtype_is_quantized(output->dtype);
    CodeRange codes = {dtype_min_code(output->dtype), dtype_max_code(output->dtype)};
    for (int32_t i = 0; i < run.count; i++) {
        if (quantized) {
            int64_t steps = (int64_t)rescale(wrapped_accumulator(sums[i]), m->product_multiplier) +
                            rescale((int32_t)values[i], m->addend_multiplier);
            values[i] = (float)clamp_code(output->quant.zero_point + steps, codes);
        } else {
            values[i] = (float)(m->alpha * sums[i] + m->beta * values[i]);
        }
    }
    span_store(m->evaluation, offset, run.count, values);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    const Node *node = evaluation->node;
    const Tensor *output = evaluated_output(evaluation);
    const Shape *a = &evaluated_input(evaluation, INPUT_A)->shape;
    Matrices m = {
        .evaluation = evaluation,
        .a = input_source(evaluation, INPUT_A),
        .b = input_source(evaluation, INPUT_B),
        .c = input_source(evaluation, INPUT_C),
        .batches = batch_shape(&output->shape),
        .a_strides = broadcast_strides(a, output->shape.rank),
        .b_strides =
            broadcast_strides(&evaluated_input(evaluation, INPUT_B)->shape, output->shape.rank),
        .rows = row_count(a),
        .columns = last_dimension(&output->shape),
        .depth = last_dimension(a),
        .alpha = node->op == &op_gemm ? node->params.alpha : 1,
        .beta = node->op == &op_gemm ? node->params.beta : 0,
    };
    if (dtype_is_quantized(output->dtype)) {
        m.product_multiplier = accumulator_multiplier(evaluation->graph, node, 0);
        m.addend_multiplier = gemm_addend_multiplier(evaluation->graph, node);
    }
    product_run(&(Product){(int32_t)shape_elements(&m.batches), m.rows, m.columns, m.depth,
                           load_row, load_column, store, &m},
                evaluation->threads);
    return true;
}

const Operator op_gemm = {
    .name = "gemm",
    .summary = "alpha*A*B + beta*C, where the input is A [m,k], the weights are B [k,n], and "
               "input2 is C [m,n].",
    .example = "{\"op\":\"gemm\",\"input\":[256,256],\"params\":{\"n\":256}}",
    .fields = GEMM_FIELDS,
    .min_inputs = 2,
    .max_inputs = 3,
    .operand = gemm_operand,
    .infer = infer_gemm,
    .macs = macs,
    .reference = reference,
};

const Operator op_matmul = {
    .name = "matmul",
    .summary = "Multiplies matrices [...,m,k] by input2 [...,k,n], broadcasting the leading axes.",
    .example = "{\"op\":\"matmul\",\"input\":[4,64,32],\"params\":{\"n\":64}}",
    .fields = MATMUL_FIELDS,
    .min_inputs = 2,
    .max_inputs = 2,
    .operand = matmul_operand,
    .infer = infer_matmul,
    .macs = macs,
    .reference = reference,
};
