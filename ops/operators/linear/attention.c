/* softmax(scale * Q K^T + mask) V. The scores stay in float, also where the tensors are f16. */
#include "ops/operators/linear/attention.h"

#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/operators/linear/matmul.h"
#include "ops/operators/support/weighted.h"

#define LANES 8 /* sums side by side, which the compiler makes a vector */

static const Field FIELDS[] = {
    {PARAM(attention, scale, float),
     "Multiplies the scores; 0 is one over the root of a query's length.", "0"},
    {PARAM(attention, causal, bool), "Whether a query sees no later key. The last query sees all.",
     "false"},
    {PARAM(attention, masked, bool), "Whether a mask [queries,keys] is added to the scores.",
     "false"},
    {NULL},
};

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    static const char *const NAMES[] = {NULL, "keys", "values", "mask"};
    if (!expect_matrices(first, error))
        return false;
    *ret = (Operand){NAMES[slot], TENSOR_INPUT, ROLE_ACTIVATION, first->dtype, first->shape};
    if (slot == INPUT_MASK) {
        ret->name = params->attention.masked ? ret->name : NULL;
        ret->shape = (Shape){2, {row_count(&first->shape), row_count(&first->shape)}};
    }
    return true;
}

static bool infer(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *q = node_input(graph, node, INPUT_QUERIES),
                 *mask = node_input(graph, node, INPUT_MASK);
    const Tensor *k = require_input(graph, node, INPUT_KEYS, "the keys", q->dtype, error);
    const Tensor *v =
        k ? require_input(graph, node, INPUT_VALUES, "the values", q->dtype, error) : NULL;
    if (!v || !expect_float(q, error) || !expect_matrices(q, error) || !expect_matrices(k, error) ||
        !expect_matrices(v, error) ||
        (mask && !require_input(graph, node, INPUT_MASK, "the mask", q->dtype, error)))
        return false;
    Shape batches = batch_shape(&q->shape), of_keys = batch_shape(&k->shape),
          of_values = batch_shape(&v->shape);
    if (last_dimension(&q->shape) != last_dimension(&k->shape) ||
        row_count(&k->shape) != row_count(&v->shape) ||
        !broadcast_shapes(&batches, &of_keys, &batches) ||
        !broadcast_shapes(&batches, &of_values, &batches))
        return fail(error, ERROR_INVALID,
                    "queries %s, keys %s and values %s must be [...,q,d], [...,k,d] and [...,k,e]",
                    shape_text(&q->shape).text, shape_text(&k->shape).text,
                    shape_text(&v->shape).text);
    Shape scores = matrices_shape(batches, row_count(&q->shape), row_count(&k->shape)), masked;
    if (mask &&
        !(broadcast_shapes(&scores, &mask->shape, &masked) && shape_equal(&masked, &scores)))
        return fail(error, ERROR_INVALID, "the mask %s cannot be broadcast to the scores %s",
                    shape_text(&mask->shape).text, shape_text(&scores).text);
    AttentionParams *params = &node->params.attention;
    params->masked = mask != NULL;
    params->scale =
        params->scale != 0 ? params->scale : 1 / sqrtf((float)last_dimension(&q->shape));
    output->shape = matrices_shape(batches, row_count(&q->shape), last_dimension(&v->shape));
    Shape widest = matrices_shape(batches, MAX(row_count(&q->shape), row_count(&k->shape)),
                                  MAX(last_dimension(&k->shape), last_dimension(&v->shape)));
    return expect_finite(params->scale, "scale", error) &&
           ((shape_check(&scores, error) && shape_check(&widest, error)) ||
            fail_within(error, "the scores or an operand"));
}

Shape attention_operand_shape(const Graph *graph, const Node *node, int slot)
{
    const Shape *output = &node_output(graph, node)->shape,
                *own = &node_input(graph, node, slot)->shape;
    if (slot == INPUT_MASK)
        return matrices_shape(batch_shape(output), row_count(output),
                              row_count(&node_input(graph, node, INPUT_KEYS)->shape));
    return matrices_shape(batch_shape(output), row_count(own), last_dimension(own));
}

static int64_t macs(const Graph *graph, const Node *node)
{
    const Shape *output = &node_output(graph, node)->shape,
                *keys = &node_input(graph, node, INPUT_KEYS)->shape;
    return shape_elements(output) / last_dimension(output) * row_count(keys) *
           (last_dimension(keys) + last_dimension(output));
}

typedef struct {
    const Evaluation *evaluation;
    float *bounds; /* NULL for the values themselves */
    View views[4];
    int32_t queries, keys, depth, width;
    double depth_rounding, key_rounding;
    float *key_rows, *value_rows; /* of the matrix at hand */
    int32_t matrix;
} Attending;

/* The rows of all but a mask lie one after another. */
static void load_rows(const Attending *a, int slot, int64_t position, int32_t count, float *ret)
{
    Source source = input_source(a->evaluation, slot);
    bool repeats =
        slot == INPUT_MASK && last_dimension(&evaluated_input(a->evaluation, slot)->shape) == 1;
    span_load(&source, view_offset(&a->views[slot], position), !repeats, count, ret);
}

static inline double dot(const float *x, const float *y, int32_t count, bool of_sizes)
{
    double lanes[LANES] = {0}, sum = 0;
    int32_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int j = 0; j < LANES; j++)
            lanes[j] += of_sizes ? fabs((double)x[i + j] * y[i + j]) : (double)x[i + j] * y[i + j];
    for (; i < count; i++)
        sum += of_sizes ? fabs((double)x[i] * y[i]) : (double)x[i] * y[i];
    for (int j = 0; j < LANES; j++)
        sum += lanes[j];
    return sum;
}

/* One query's row, and a number for each key. */
typedef struct {
    float *query, *scores, *results;
    double *shares, *sums;
} Row;

/* Gives the largest score. A query that sees no key has shares of 0. */
static float find_shares(const Attending *a, int32_t query, const Row *row)
{
    const AttentionParams *params = &a->evaluation->node->params.attention;
    int64_t index = (int64_t)a->matrix * a->queries + query;
    load_rows(a, INPUT_QUERIES, index * a->depth, a->depth, row->query);
    memset(row->scores, 0, a->keys * sizeof(float));
    if (params->masked)
        load_rows(a, INPUT_MASK, index * a->keys, a->keys, row->scores);
    float largest = -INFINITY;
    for (int32_t key = 0; key < a->keys; key++) {
        bool hidden = params->causal && key > query + a->keys - a->queries;
        row->scores[key] =
            hidden ? -INFINITY
                   : (float)(row->scores[key] + params->scale * dot(row->query,
                                                                    &a->key_rows[key * a->depth],
                                                                    a->depth, false));
        largest = MAX(row->scores[key], largest);
    }
    largest = largest == -INFINITY ? 0 : largest;
    double total = 0;
    for (int32_t key = 0; key < a->keys; key++)
        total += row->shares[key] = exp((double)row->scores[key] - largest);
    for (int32_t key = 0; key < a->keys && total != 0; key++)
        row->shares[key] /= total;
    return largest;
}

/* Turns each share into how far a kernel's may be from it: a score's absolute error is its
 * share's relative one, and the total has the mean of those. */
static void find_share_errors(const Attending *a, float largest, const Row *row)
{
    double scale = fabsf(a->evaluation->node->params.attention.scale), mean = 0, peak = 0;
    for (int32_t key = 0; key < a->keys; key++) {
        double error = row->shares[key] == 0
                           ? 0
                           : a->depth_rounding * scale *
                                     dot(row->query, &a->key_rows[key * a->depth], a->depth, true) +
                                 FLOAT_ROUNDING * (4 * fabsf(row->scores[key]) +
                                                   4 * ((double)largest - row->scores[key]));
        row->scores[key] = (float)MIN(error, 20);
        mean += row->shares[key] * row->scores[key];
        peak = MAX(peak, row->shares[key]);
    }
    /* After a dominant key, each of the others can be rounded away whole. */
    double shared = mean + 2 * a->key_rounding + FLOAT_ROUNDING * (48 + peak * a->keys);
    for (int32_t key = 0; key < a->keys; key++)
        row->shares[key] *= expm1(row->scores[key] + shared);
}

static void attend(void *context, int64_t begin, int64_t end)
{
    const Attending *a = context;
    CLEANUP(free) float *floats = must_calloc((size_t)a->depth + a->keys + a->width, sizeof(float));
    CLEANUP(free) double *doubles = must_calloc((size_t)a->keys + a->width, sizeof(double));
    Row row = {floats, floats + a->depth, floats + a->depth + a->keys, doubles, doubles + a->keys};
    for (int32_t query = (int32_t)begin; query < end; query++) {
        float largest = find_shares(a, query, &row);
        if (a->bounds)
            find_share_errors(a, largest, &row);
        memset(row.sums, 0, a->width * sizeof(double));
        for (int32_t key = 0; key < a->keys; key++) {
            double share = row.shares[key];
            for (int32_t i = 0; i < a->width; i++)
                row.sums[i] += share * a->value_rows[key * a->width + i];
        }
        int32_t offset = (a->matrix * a->queries + query) * a->width;
        for (int32_t i = 0; i < a->width; i++)
            (a->bounds ? a->bounds + offset : row.results)[i] = (float)row.sums[i];
        if (!a->bounds)
            span_store(a->evaluation, offset, a->width, row.results);
    }
}

static bool attend_all(const Evaluation *evaluation, float *bounds, Error *error)
{
    const Shape *output = &evaluated_output(evaluation)->shape,
                *keys = &evaluated_input(evaluation, INPUT_KEYS)->shape;
    Attending a = {evaluation, .queries = row_count(output), row_count(keys), last_dimension(keys),
                   last_dimension(output)};
    a.bounds = bounds;
    for (int slot = 0;
         slot <= (evaluation->node->params.attention.masked ? INPUT_MASK : INPUT_VALUES); slot++) {
        Shape wider = attention_operand_shape(evaluation->graph, evaluation->node, slot);
        a.views[slot] = broadcast_view(&evaluated_input(evaluation, slot)->shape, &wider);
    }
    a.depth_rounding = bounds ? summation_error(evaluation, a.depth) : 0;
    a.key_rounding = bounds ? summation_error(evaluation, a.keys) : 0;
    CLEANUP(free)
    float *rows =
        checked_alloc((uint64_t)a.keys * ((uint64_t)a.depth + a.width) * sizeof(float), error);
    if (!rows)
        return false;
    a.key_rows = rows;
    a.value_rows = rows + a.keys * a.depth;
    for (; a.matrix < shape_span(output, 0, output->rank - 2); a.matrix++) {
        load_rows(&a, INPUT_KEYS, (int64_t)a.matrix * a.keys * a.depth, a.keys * a.depth,
                  a.key_rows);
        load_rows(&a, INPUT_VALUES, (int64_t)a.matrix * a.keys * a.width, a.keys * a.width,
                  a.value_rows);
        for (int32_t i = 0; bounds && i < a.keys * a.width; i++)
            a.value_rows[i] = fabsf(a.value_rows[i]);
        parallel_for(a.queries * a.keys < 4096 ? 1 : evaluation->threads, a.queries, attend, &a);
    }
    return true;
}

static bool reference(const Evaluation *evaluation, Error *error)
{
    return attend_all(evaluation, NULL, error);
}

static bool bound(const Bounding *bounding, Error *error)
{
    if (!attend_all(bounding->expected, bounding->bounds, error))
        return false;
    bound_storing(bounding);
    return true;
}

static unsigned mixed_axes(const Graph *graph, const Node *node, int slot)
{
    unsigned last = last_axis_only(graph, node, slot);
    return slot == INPUT_KEYS || slot == INPUT_VALUES || node->params.attention.causal
               ? last | last >> 1
               : last;
}

const Operator op_attention = {
    .name = "attention",
    .summary = "softmax(scale*Q*K^T + mask)*V, for queries [...,q,d], keys [...,k,d] and values "
               "[...,k,e]. Leading axes broadcast. Float only.",
    .example = "{\"op\":\"attention\",\"input\":[1,12,128,32]}",
    .fields = FIELDS,
    .min_inputs = 3,
    .max_inputs = 4,
    .kind = KIND_PRODUCT,
    .uses = {USE_ANY},
    .scale_rule = SCALE_OWN,
    .operand = operand,
    .infer = infer,
    .macs = macs,
    .mixed_axes = mixed_axes,
    .reference = reference,
    .bound = bound,
    .headless = true,
};
