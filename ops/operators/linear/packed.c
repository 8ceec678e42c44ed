/* The operators on a constant matrix of GGUF blocks, which is unpacked a span at a time. */
#include "ops/operators/linear/packed.h"

#include <inttypes.h>
#include <math.h>

#include "ops/operators/support/block_rounding.h"
#include "ops/operators/support/product.h"
#include "ops/operators/support/weighted.h"

_Static_assert(SPAN % LARGEST_PACKED_BLOCK == 0, "a span is whole blocks");

/* clang-format off */
#define MATRIX_FIELDS \
    {"n", &field_int, offsetof(Params, packed.rows), "The matrix's rows.", COUNT_RANGE}, \
    {PARAM(packed, type, choice), "How its weights are stored.", "\"q4_0\"", \
     .choices = PACKED_TYPE_CHOICES}
/* clang-format on */

static const Choice FLOAT_CHOICES[] = {{"f32", DTYPE_F32}, {"f16", DTYPE_F16}, {NULL}};

static const Field PRODUCT_FIELDS[] = {MATRIX_FIELDS, {NULL}};

static const Field GATHER_FIELDS[] = {
    MATRIX_FIELDS,
    {"k", &field_int, offsetof(Params, packed.depth), "The weights in a row.", .min = 1,
     .max = MAX_EXTENT},
    {PARAM(packed, to, choice), "The output's type.", "\"f32\"", .choices = FLOAT_CHOICES},
    {NULL},
};

static bool check_type(const PackedParams *params, Error *error)
{
    return (unsigned)params->type < PACKED_TYPE_COUNT ||
           fail_param(error, "type", "type is not one of GGUF's");
}

static bool matrix_shape(const PackedParams *params, int32_t depth, Shape *ret, Error *error)
{
    if (!check_type(params, error) || !require_param(params->rows, "n", error))
        return false;
    const PackedTraits *traits = &PACKED_TYPES[params->type];
    int32_t multiple = MAX(traits->weights, PACKED_GROUP);
    if (depth < 1 || depth > MAX_EXTENT || depth % multiple != 0)
        return fail(error, ERROR_INVALID,
                    "a row has %d weights, and for %s must have a multiple of %d, at most %d",
                    depth, traits->name, multiple, MAX_EXTENT);
    *ret = (Shape){2, {params->rows, (int32_t)packed_bytes(params->type, depth)}};
    return true;
}

static bool matrix_operand(const PackedParams *params, int32_t depth, Operand *ret, Error *error)
{
    *ret = (Operand){"weights", TENSOR_CONSTANT, ROLE_WEIGHTS, DTYPE_QASYMM8};
    return matrix_shape(params, depth, &ret->shape, error);
}

static bool product_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                            Error *error)
{
    *ret = (Operand){0};
    return slot > INPUT_WEIGHTS ||
           (expect_float(first, error) &&
            matrix_operand(&params->packed, last_dimension(&first->shape), ret, error));
}

static bool gather_operand(const Params *params, const Tensor *first, int slot, Operand *ret,
                           Error *error)
{
    (void)first, (void)slot;
    return require_param(params->packed.depth, "k", error) &&
           matrix_operand(&params->packed, params->packed.depth, ret, error);
}

int64_t packed_weight_count(const Graph *graph, const Node *node, int slot)
{
    const Tensor *weights = node_input(graph, node, slot);
    return weights ? (int64_t)weights->shape.dims[0] * node->params.packed.depth : 0;
}

static bool check_weights(const Graph *graph, const Node *node, int slot, Error *error)
{
    const Tensor *weights = node_input(graph, node, slot);
    if (weights->kind != TENSOR_CONSTANT)
        return fail(error, ERROR_INVALID, "the weights must be a constant");
    PackedParams own = node->params.packed;
    own.rows = weights->shape.dims[0];
    Shape shape;
    return matrix_shape(&own, own.depth, &shape, error) &&
           expect_optional_input(graph, node, slot, "the weights", DTYPE_QASYMM8, &shape, error);
}

static bool settle_matrix(const Graph *graph, Node *node, Error *error)
{
    PackedParams *params = &node->params.packed;
    const Tensor *first =
        require_input(graph, node, INPUT_WEIGHTS, "the weights", DTYPE_QASYMM8, error);
    if (!first || !check_type(params, error))
        return false;
    const PackedTraits *traits = &PACKED_TYPES[params->type];
    int64_t held = (int64_t)(last_dimension(&first->shape) / traits->bytes) * traits->weights;
    params->depth = params->depth ?: (int32_t)MIN(held, INT32_MAX);
    int64_t weights = 0;
    for (int slot = INPUT_WEIGHTS; slot < node->input_count; slot++) {
        if (node_input(graph, node, slot) && !check_weights(graph, node, slot, error))
            return false;
        weights += packed_weight_count(graph, node, slot);
    }
    if (packed_bytes(params->type, weights) > MAX_ELEMENTS)
        return fail(error, ERROR_TOO_LARGE,
                    "the weights have %" PRId64 " bytes together, and may have %" PRId64,
                    packed_bytes(params->type, weights), MAX_ELEMENTS);
    return settle_param(&params->rows, (int32_t)(weights / params->depth), "n", first, error);
}

static bool infer_product(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, INPUT_DATA);
    node->params.packed.depth = last_dimension(&input->shape);
    if (!expect_float(input, error) || !settle_matrix(graph, node, error))
        return false;
    output->shape.dims[output->shape.rank - 1] = node->params.packed.rows;
    return true;
}

static bool infer_gather(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const PackedParams *params = &node->params.packed;
    if (!require_input(graph, node, INPUT_DATA, "the indices", DTYPE_I32, error) ||
        !settle_matrix(graph, node, error))
        return false;
    if (params->to != DTYPE_F32 && params->to != DTYPE_F16)
        return fail_param(error, "to", "to must be f32 or f16");
    if (output->shape.rank == MAX_RANK)
        return fail(error, ERROR_UNSUPPORTED, "the output would have more than %d axes", MAX_RANK);
    output->dtype = params->to;
    output->shape.dims[output->shape.rank++] = params->depth;
    return true;
}

static int64_t macs(const Graph *graph, const Node *node)
{
    return shape_elements(&node_output(graph, node)->shape) * node->params.packed.depth;
}

static void unpack_stretch(const Evaluation *evaluation, Stretch run, float *ret)
{
    const PackedParams *params = &evaluation->node->params.packed;
    int64_t weight = (int64_t)run.index * params->depth + run.begin, held;
    int slot = INPUT_WEIGHTS;
    for (; weight >= (held = packed_weight_count(evaluation->graph, evaluation->node, slot));
         slot++)
        weight -= held;
    const uint8_t *bytes = evaluation->inputs[slot];
    packed_unpack(params->type, bytes + packed_bytes(params->type, weight), run.count, ret);
}

static void release_rows(const Evaluation *evaluation, int32_t first, int32_t count)
{
    const PackedParams *params = &evaluation->node->params.packed;
    int64_t begin = (int64_t)first * params->depth, end = begin + (int64_t)count * params->depth;
    for (int slot = INPUT_WEIGHTS; slot < evaluation->node->input_count; slot++) {
        int64_t held = packed_weight_count(evaluation->graph, evaluation->node, slot);
        int64_t from = MAX(begin, 0), to = MIN(end, held);
        if (from < to)
            tensor_release_pages(evaluated_input(evaluation, slot),
                                 packed_bytes(params->type, from),
                                 packed_bytes(params->type, to - from));
        begin -= held;
        end -= held;
    }
}

typedef struct {
    const Evaluation *evaluation;
    Source input;
    DType dtype;
    void *output;
} Multiplying;

static void load_row(const void *context, Stretch run, float *ret)
{
    const Multiplying *job = context;
    span_load(&job->input, run.index * job->evaluation->node->params.packed.depth + run.begin, 1,
              run.count, ret);
}

static void load_column(const void *context, Stretch run, float *ret)
{
    const Multiplying *job = context;
    unpack_stretch(job->evaluation, run, ret);
    for (int32_t i = 0; job->input.magnitudes.power && i < run.count; i++)
        ret[i] = job->input.magnitudes.power == 2 ? ret[i] * ret[i] : fabsf(ret[i]);
}

static void store(const void *context, Stretch run, const double *sums)
{
    const Multiplying *job = context;
    int64_t first = (int64_t)run.index * job->evaluation->node->params.packed.rows + run.begin;
    for (int32_t i = 0; i < run.count; i++)
        element_set(job->dtype, job->output, first + i, sums[i]);
    if (run.index % BLOCK_ROWS == 0)
        release_rows(job->evaluation, run.begin, run.count);
}

static void multiply(const Multiplying *job)
{
    const PackedParams *params = &job->evaluation->node->params.packed;
    int64_t rows = shape_elements(&evaluated_output(job->evaluation)->shape) / params->rows;
    product_run(&(Product){1, (int32_t)rows, params->rows, params->depth, load_row, load_column,
                           store, job},
                job->evaluation->threads);
    release_rows(job->evaluation, 0, params->rows);
}

static bool reference_product(const Evaluation *evaluation, Error *error)
{
    (void)error;
    multiply(&(Multiplying){evaluation, input_source(evaluation, INPUT_DATA),
                            stored_dtype(evaluation), evaluation->output});
    return true;
}

/* A kernel that rounds its input to codes is allowed what that rounding does to each sum, and no
 * more: the worst case for any rounding would be a third of a typical result. */
static bool bound_product(const Bounding *bounding, Error *error)
{
    const Evaluation *expected = bounding->expected;
    int32_t depth = expected->node->params.packed.depth;
    if (!rounds_to_codes(bounding->summation))
        return bound_sum(bounding, depth, error);

    const Tensor *input = evaluated_input(expected, INPUT_DATA);
    int64_t outputs = shape_elements(&evaluated_output(expected)->shape);
    uint64_t input_bytes = sizeof(float) * (uint64_t)shape_elements(&input->shape);
    CLEANUP(free) float *moves = checked_alloc(input_bytes, error);
    CLEANUP(free) float *doubts = checked_alloc(input_bytes, error);
    CLEANUP(free) float *shifts = checked_alloc(sizeof(float) * (uint64_t)outputs, error);
    if (!moves || !doubts || !shifts)
        return false;
    round_in_groups(bounding, moves, doubts);
    Bounding rounded = *bounding;
    rounded.carried[INPUT_DATA] = doubts;
    if (!bound_sum(&rounded, depth, error))
        return false;
    multiply(&(Multiplying){expected, {DTYPE_F32, moves}, DTYPE_F32, shifts});
    /* The shift is itself summed, and rounded when the result is stored. */
    for (int64_t i = 0; i < outputs; i++)
        bounding->bounds[i] += 1.01F * fabsf(shifts[i]);
    return true;
}

static bool is_twin(const Node *node, const Node *other)
{
    return node->params.packed.type == other->params.packed.type &&
           node->params.packed.rows == other->params.packed.rows;
}

static void gather_span(const void *context, Span span)
{
    const Evaluation *evaluation = context;
    int32_t rows = evaluation->node->params.packed.rows;
    int32_t index = ((const int32_t *)evaluation->inputs[INPUT_DATA])[span.row];
    index = CLAMP(index < 0 ? index + rows : index, 0, rows - 1);
    float values[SPAN];
    unpack_stretch(evaluation, (Stretch){0, index, span.begin, span.count}, values);
    span_store(evaluation, span.offset, span.count, values);
    release_rows(evaluation, index, 1);
}

static bool reference_gather(const Evaluation *evaluation, Error *error)
{
    (void)error;
    for_each_span(evaluation->threads, &evaluated_output(evaluation)->shape, gather_span,
                  evaluation);
    release_rows(evaluation, 0, evaluation->node->params.packed.rows);
    return true;
}

/* A scale times a code is exact in a float, so every device unpacks the same weights. */
static bool bound_gather(const Bounding *bounding, Error *error)
{
    (void)error;
    bound_storing(bounding);
    return true;
}

static unsigned gather_mixed_axes(const Graph *graph, const Node *node, int slot)
{
    (void)graph, (void)node;
    return slot == INPUT_WEIGHTS ? 3 : 0;
}

static int64_t gathered_bytes(const Graph *graph, const Node *node)
{
    const Tensor *rows = node_output(graph, node);
    return (int64_t)tensor_bytes(rows) +
           packed_bytes(node->params.packed.type, shape_elements(&rows->shape));
}

#define PACKED_OPERATOR                                                                            \
    .min_inputs = 2, .kind = KIND_PRODUCT, .uses = {USE_ANY, USE_PACKED}, .scale_rule = SCALE_OWN

const Operator op_packed_matmul = {
    .name = "packed_matmul",
    .summary = "Multiplies rows [...,k] by n rows of k weights, given as the bytes of their GGUF "
               "blocks. Float only.",
    .example = "{\"op\":\"packed_matmul\",\"input\":[1,1024],\"params\":{\"n\":256}}",
    PACKED_OPERATOR,
    .max_inputs = 1 + MOST_STACKED,
    .fields = PRODUCT_FIELDS,
    .operand = product_operand,
    .infer = infer_product,
    .macs = macs,
    .mixed_axes = last_axis_only,
    .reference = reference_product,
    .bound = bound_product,
    .takes_norm = true,
    .is_twin = is_twin,
};

const Operator op_packed_gather = {
    .name = "packed_gather",
    .summary = "Unpacks the rows that i32 indices name, of n rows of k weights in GGUF blocks.",
    .example = "{\"op\":\"packed_gather\",\"dtype\":\"i32\",\"input\":[16],"
               "\"params\":{\"n\":128,\"k\":256}}",
    PACKED_OPERATOR,
    .max_inputs = 2,
    .fields = GATHER_FIELDS,
    .operand = gather_operand,
    .infer = infer_gather,
    .macs = no_macs,
    .moved_bytes = gathered_bytes,
    .mixed_axes = gather_mixed_axes,
    .reference = reference_gather,
    .bound = bound_gather,
    .headless = true,
};
