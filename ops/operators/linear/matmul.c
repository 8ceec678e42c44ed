/* gemm and matmul: A [m,k] times B [k,n]. gemm scales and adds C; matmul has batches. */
#include "ops/operators/linear/matmul.h"

#include <math.h>

#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

static const Field GEMM_FIELDS[] = {
    {"n", &field_int, offsetof(Params, matrix.units), "The number of columns of B.", COUNT_RANGE},
    {PARAM(matrix, alpha, float), "Scales the product.", "1"},
    {PARAM(matrix, beta, float), "Scales C; with 0 there is no C.", "0"},
    {NULL},
};

static const Field MATMUL_FIELDS[] = {
    {"n", &field_int, offsetof(Params, matrix.units), "The number of columns of input2.",
     COUNT_RANGE},
    {NULL},
};

bool expect_matrices(const Tensor *tensor, Error *error)
{
    if (tensor->shape.rank < 2)
        return fail_at(error, ERROR_INVALID, "/input",
                       "\"%s\" must have at least 2 dimensions, and %s has %d", tensor->name,
                       shape_text(&tensor->shape).text, tensor->shape.rank);
    return expect_float_or_quantized(tensor, error);
}

Shape batch_shape(const Shape *matrices)
{
    Shape batches = *matrices;
    batches.rank -= 2;
    return batches;
}

int32_t row_count(const Shape *matrices)
{
    return matrices->dims[matrices->rank - 2];
}

Shape matrices_shape(Shape batches, int32_t rows, int32_t columns)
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
        *ret = weights_operand(first, (Shape){2, {dims[1], params->matrix.units}});
    else
        *ret = (Operand){params->matrix.beta != 0 ? "input2" : NULL,
                         TENSOR_INPUT,
                         ROLE_ACTIVATION,
                         first->dtype,
                         {2, {dims[0], params->matrix.units}}};
    return expect_rank(first, 2, "m and k", error) &&
           (!ret->name || require_param(params->matrix.units, "n", error));
}

static bool matmul_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                           Error *error)
{
    if (!expect_matrices(first, error) || !require_param(params->matrix.units, "n", error) ||
        !twin_operand(params, first, slot, ret, error))
        return false;
    const Shape *a = &first->shape;
    ret->shape = matrices_shape(batch_shape(a), last_dimension(a), params->matrix.units);
    return true;
}

static bool infer_product(const Graph *graph, Node *node, Tensor *output, Error *error)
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
    return settle_param(&node->params.matrix.units, last_dimension(&b->shape), "n", b, error);
}

static bool infer_matmul(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    node->params.matrix.alpha = 1;
    return infer_product(graph, node, output, error);
}

static bool infer_gemm(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Params *params = &node->params;
    if (!expect_rank(node_input(graph, node, INPUT_A), 2, "m and k", error) ||
        !require_weights(graph, node, 2, "[k,n]", error) ||
        !infer_product(graph, node, output, error) ||
        !expect_finite(params->matrix.alpha, "alpha", error) ||
        !expect_finite(params->matrix.beta, "beta", error))
        return false;
    if (params->matrix.beta != 0 && !node_input(graph, node, INPUT_C))
        return fail_param(error, "beta", "beta is %g, but there is no third input for it to scale",
                          params->matrix.beta);
    return expect_optional_input(graph, node, INPUT_C, "C", output->dtype, &output->shape, error);
}

static int64_t macs(const Graph *graph, const Node *node)
{
    return shape_elements(&node_output(graph, node)->shape) *
           last_dimension(&node_input(graph, node, INPUT_A)->shape);
}

static Multiplier gemm_multiplier(const Graph *graph, const Node *node, int32_t channel)
{
    return product_multiplier(graph, node, channel, false, node->params.matrix.alpha);
}

static Multiplier matmul_multiplier(const Graph *graph, const Node *node, int32_t channel)
{
    return product_multiplier(graph, node, channel, true, 1);
}

Multiplier gemm_addend_multiplier(const Graph *graph, const Node *node)
{
    const Tensor *addend = node_input(graph, node, INPUT_C);
    if (!addend)
        return (Multiplier){0, 0};
    return multiplier_from((double)node->params.matrix.beta * addend->quant.scale /
                           node_output(graph, node)->quant.scale);
}

typedef struct {
    const Evaluation *evaluation;
    Source a, b, c;
    View a_batches, b_batches; /* they count matrices */
    int32_t rows, columns, depth;
    double alpha, beta;
    Multiplier product_multiplier, addend_multiplier;
} Matrices;

static void load_row(const void *context, Stretch run, float *ret)
{
    const Matrices *m = context;
    int32_t matrix = view_offset(&m->a_batches, run.batch) * m->rows * m->depth;
    span_load(&m->a, matrix + run.index * m->depth + run.begin, 1, run.count, ret);
}

static void load_column(const void *context, Stretch run, float *ret)
{
    const Matrices *m = context;
    int32_t matrix = view_offset(&m->b_batches, run.batch) * m->depth * m->columns;
    span_load(&m->b, matrix + run.begin * m->columns + run.index, m->columns, run.count, ret);
}

static void store(const void *context, Stretch run, const double *sums)
{
    const Matrices *m = context;
    const Tensor *output = evaluated_output(m->evaluation);
    int32_t offset = (run.batch * m->rows + run.index) * m->columns + run.begin;
    float values[BLOCK_COLUMNS] = {0};
    if (m->evaluation->node->params.keeps_sums) {
        store_sums(m->evaluation, offset, run.count, sums);
        return;
    }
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
    Shape a_batches = batch_shape(a), batches = batch_shape(&output->shape);
    Shape b_batches = batch_shape(&evaluated_input(evaluation, INPUT_B)->shape);
    int power = evaluation->magnitudes.power;
    double alpha = node->params.matrix.alpha, beta = node->params.matrix.beta;
    Matrices m = {
        .evaluation = evaluation,
        .a = input_source(evaluation, INPUT_A),
        .b = input_source(evaluation, INPUT_B),
        .c = input_source(evaluation, INPUT_C),
        .a_batches = broadcast_view(&a_batches, &batches),
        .b_batches = broadcast_view(&b_batches, &batches),
        .rows = row_count(a),
        .columns = last_dimension(&output->shape),
        .depth = last_dimension(a),
        .alpha = power ? pow(fabs(alpha), power) : alpha,
        .beta = power ? pow(fabs(beta), power) : beta,
    };
    if (dtype_is_quantized(output->dtype)) {
        m.product_multiplier = node->op->multiplier(evaluation->graph, node, 0);
        m.addend_multiplier = gemm_addend_multiplier(evaluation->graph, node);
    }
    product_run(&(Product){(int32_t)shape_elements(&batches), m.rows, m.columns, m.depth, load_row,
                           load_column, store, &m},
                evaluation->threads);
    return true;
}

static bool bound(const Bounding *bounding, Error *error)
{
    return bound_sum(bounding, last_dimension(&evaluated_input(bounding->expected, INPUT_A)->shape),
                     error);
}

static unsigned mixed_axes(const Graph *graph, const Node *node, int slot)
{
    return last_axis_only(graph, node, slot) >> slot;
}

const Operator op_gemm = {
    .name = "gemm",
    .summary = "alpha*A*B + beta*C, where the input is A [m,k], the weights are B [k,n], and "
               "input2 is C [m,n].",
    .example = "{\"op\":\"gemm\",\"input\":[256,256],\"params\":{\"n\":256}}",
    .fields = GEMM_FIELDS,
    .min_inputs = 2,
    .max_inputs = 3,
    .kind = KIND_PRODUCT,
    .uses = {USE_ANY, USE_WEIGHTS, USE_ANY},
    .scale_rule = SCALE_OWN,
    .multiplier = gemm_multiplier,
    .weights_by_column = true,
    .operand = gemm_operand,
    .infer = infer_gemm,
    .macs = macs,
    .reference = reference,
    .bound = bound,
};

const Operator op_matmul = {
    .name = "matmul",
    .summary = "Multiplies matrices [...,m,k] by input2 [...,k,n], broadcasting the leading axes.",
    .example = "{\"op\":\"matmul\",\"input\":[4,64,32],\"params\":{\"n\":64}}",
    .fields = MATMUL_FIELDS,
    .min_inputs = 2,
    .max_inputs = 2,
    .kind = KIND_PRODUCT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .multiplier = matmul_multiplier,
    .weights_by_column = true,
    .mixed_axes = mixed_axes,
    .operand = matmul_operand,
    .infer = infer_matmul,
    .macs = macs,
    .reference = reference,
    .bound = bound,
};
