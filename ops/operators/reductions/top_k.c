#include "ops/half.h"
#include "ops/operators/reductions/reduce.h"
#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"

#define MAX_K 16384 /* the kernel ranks the chosen by comparing each pair */

static const Field FIELDS[] = {
    {PARAM(reduce, k, int), "How many are chosen.", .min = 1, .max = MAX_K},
    {PARAM(reduce, smallest, bool), "Whether it chooses the smallest instead.", "false"},
    {PARAM(reduce, to, choice), "The type of the indices.", "\"i32\"", .choices = INDEX_TYPES},
    {NULL},
};

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *input = node_input(graph, node, 0);
    int32_t k = node->params.reduce.k;
    if (!require_param(k, "k", error))
        return false;
    if (k > last_dimension(&input->shape))
        return fail_param(error, "k", "k is %d, but the last axis has %d values", k,
                          last_dimension(&input->shape));
    if (k > MAX_K || input->dtype == DTYPE_I64)
        return fail(error, ERROR_UNSUPPORTED, "it chooses at most %d values, of at most 32 bits",
                    MAX_K);
    output->dtype = node->params.reduce.to;
    output->shape.dims[output->shape.rank - 1] = k;
    return true;
}

/* A value above its index, so that the one that comes first has the least. */
static uint64_t rank_of(const Evaluation *evaluation, int64_t place, int32_t index)
{
    DType dtype = evaluated_input(evaluation, 0)->dtype;
    double value = element_get(dtype, evaluation->inputs[0], place);
    uint32_t bits = !dtype_is_float(dtype) ? (uint32_t)(int32_t)value
                    : value == 0           ? 0
                                           : bits_of_float((float)value);
    bits ^= dtype_is_float(dtype) && bits >> 31 ? UINT32_MAX : 0x80000000U;
    return (uint64_t)(evaluation->node->params.reduce.smallest ? bits : ~bits) << 32 |
           (uint32_t)index;
}

static int least_first(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    const Shape *input = &evaluated_input(evaluation, 0)->shape;
    int32_t length = last_dimension(input), k = evaluation->node->params.reduce.k;
    CLEANUP(free) uint64_t *ranks = checked_alloc(length * sizeof *ranks, error);
    for (int64_t row = 0; ranks && row < shape_elements(input) / length; row++) {
        for (int32_t i = 0; i < length; i++)
            ranks[i] = rank_of(evaluation, row * length + i, i);
        qsort(ranks, length, sizeof *ranks, least_first);
        for (int32_t i = 0; i < k; i++)
            element_set_integer(evaluated_output(evaluation)->dtype, evaluation->output,
                                row * k + i, (uint32_t)ranks[i]);
    }
    return ranks != NULL;
}

const Operator op_top_k = {
    .name = "top_k",
    .summary = "The indices of the k largest values along the last axis, largest first. Of equal "
               "values, the earlier comes first.",
    .example = "{\"op\":\"top_k\",\"input\":[1,8400],\"params\":{\"k\":100}}",
    .fields = FIELDS,
    .min_inputs = 1,
    .max_inputs = 1,
    .kind = KIND_REDUCTION,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .macs = no_macs,
    .mixed_axes = last_axis_only,
    .infer = infer,
    .reference = reference,
    .bound = bound_by_corners,
    .headless = true,
};
