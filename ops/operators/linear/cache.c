#include "ops/operators/linear/cache.h"

#include <math.h>
#include <string.h>

#include "ops/operators/support/bounds.h"
#include "ops/operators/support/checks.h"
#include "ops/reference.h"

#define CONTEXT_FIELD                                                                              \
    {                                                                                              \
        PARAM(cache, context, int), "The tokens that the cache has room for.", COUNT_RANGE         \
    }
#define INTERLEAVED_FIELD                                                                          \
    {                                                                                              \
        PARAM(cache, interleaved, bool),                                                           \
            "Whether RoPE pairs neighbouring elements, and not the two halves of a head.", "false" \
    }

static const Field APPEND_FIELDS[] = {CONTEXT_FIELD, INTERLEAVED_FIELD, {NULL}};
static const Field ATTENTION_FIELDS[] = {
    CONTEXT_FIELD,
    {PARAM(cache, heads, int), "The cache's heads, if fewer than the queries'.", COUNT_RANGE},
    INTERLEAVED_FIELD,
    {NULL},
};

static bool expect_heads(const Tensor *rows, Error *error)
{
    return expect_float(rows, error) && expect_rank(rows, 3, "[tokens,heads,depth]", error) &&
           (rows->shape.dims[2] % 2 == 0 ||
            fail_at(error, ERROR_INVALID, "/input", "RoPE needs an even depth, not %d",
                    rows->shape.dims[2]));
}

static bool operand(const Params *params, const Tensor *first, int slot, Operand *ret, Error *error)
{
    if (!expect_heads(first, error) || !require_param(params->cache.context, "context", error))
        return false;
    int32_t context = params->cache.context, depth = first->shape.dims[2];
    int32_t heads = MIN(params->cache.heads ?: first->shape.dims[1], first->shape.dims[1]);
    const Operand operands[] = {
        [INPUT_CACHE] = {"cache", .dtype = DTYPE_F16, {3, {2 * heads, context, depth}}},
        [INPUT_POSITION] = {"position", .dtype = DTYPE_I32, {1, {1}}},
        [INPUT_ROTATIONS] = {"rotations", .dtype = first->dtype, {3, {context, 2, depth}}},
        [INPUT_NEW_VALUES] = {"values", .dtype = first->dtype, first->shape},
    };
    *ret = operands[slot];
    ret->kind = TENSOR_INPUT;
    return true;
}

static bool expect_input(const Graph *graph, const Node *node, int slot, const char *what,
                         DType dtype, Shape shape, Error *error)
{
    return require_input(graph, node, slot, what, dtype, error) &&
           expect_optional_input(graph, node, slot, what, dtype, &shape, error);
}

static bool infer_attention(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    (void)output;
    const Tensor *rows = node_input(graph, node, 0),
                 *cache = require_input(graph, node, INPUT_CACHE, "the cache", DTYPE_F16, error);
    if (!cache || !expect_heads(rows, error))
        return false;
    const int32_t *own = rows->shape.dims, *held = cache->shape.dims;
    if (cache->shape.rank != 3 || held[0] % 2 || own[1] % (held[0] / 2) || held[1] < own[0] ||
        held[2] != own[2])
        return fail(error, ERROR_INVALID,
                    "the cache %s must be [2*heads,context,depth], with room for the input %s, "
                    "and heads that divide the input's",
                    shape_text(&cache->shape).text, shape_text(&rows->shape).text);
    CacheParams *params = &node->params.cache;
    return settle_param(&params->context, held[1], "context", cache, error) &&
           settle_param(&params->heads, held[0] / 2, "heads", cache, error) &&
           expect_input(graph, node, INPUT_POSITION, "the position", DTYPE_I32, (Shape){1, {1}},
                        error) &&
           expect_input(graph, node, INPUT_ROTATIONS, "the rotations", rows->dtype,
                        (Shape){3, {held[1], 2, own[2]}}, error);
}

static bool infer_append(const Graph *graph, Node *node, Tensor *output, Error *error)
{
    const Tensor *keys = node_input(graph, node, 0);
    if (!infer_attention(graph, node, output, error) ||
        !expect_input(graph, node, INPUT_NEW_VALUES, "the values", keys->dtype, keys->shape, error))
        return false;
    output->dtype = DTYPE_F16;
    output->shape = node_input(graph, node, INPUT_CACHE)->shape;
    return node->params.cache.heads == keys->shape.dims[1] ||
           fail(error, ERROR_INVALID, "the cache has %d heads, and the keys have %d",
                node->params.cache.heads, keys->shape.dims[1]);
}

Caching caching_of(const Graph *graph, const Node *node)
{
    const int32_t *rows = node_input(graph, node, 0)->shape.dims;
    const CacheParams *params = &node->params.cache;
    return (Caching){rows[0], rows[2], params->context, params->heads, rows[1] / params->heads};
}

/* One run of either operator. */
typedef struct {
    const Evaluation *evaluation;
    Caching sizes;
    int32_t position;
} Access;

static Access access_of(const Evaluation *evaluation)
{
    Caching sizes = caching_of(evaluation->graph, evaluation->node);
    int64_t position = element_get_integer(DTYPE_I32, evaluation->inputs[INPUT_POSITION], 0);
    return (Access){evaluation, sizes, (int32_t)CLAMP(position, 0, sizes.context - sizes.tokens)};
}

static double value_of(const Access *access, int slot, int64_t index)
{
    const Evaluation *evaluation = access->evaluation;
    return element_get(evaluated_input(evaluation, slot)->dtype, evaluation->inputs[slot], index);
}

/* Of the first input's elements, in row-major order. */
typedef struct {
    int64_t token, head, element;
} Seat;

static Seat seat_of(Caching c, int64_t index)
{
    int64_t row = index / c.depth, heads = (int64_t)c.heads * c.group;
    return (Seat){row / heads, row % heads, index % c.depth};
}

/* A rotated element is the sum of these. */
typedef struct {
    double own, partners;
} Terms;

static Terms rotation_terms(const Access *access, int64_t index, Seat seat)
{
    int32_t depth = access->sizes.depth;
    int64_t partner = access->evaluation->node->params.cache.interleaved
                          ? seat.element ^ 1
                          : (seat.element + depth / 2) % depth;
    int64_t cosine = (access->position + seat.token) * 2 * depth + seat.element;
    return (Terms){value_of(access, 0, index) * value_of(access, INPUT_ROTATIONS, cosine),
                   value_of(access, 0, index - seat.element + partner) *
                       value_of(access, INPUT_ROTATIONS, cosine + depth)};
}

static void append(const Evaluation *evaluation, float *bounds)
{
    Access access = access_of(evaluation);
    Caching c = access.sizes;
    int64_t to_values = (int64_t)c.heads * c.context * c.depth;
    for (int64_t i = 0; i < (int64_t)c.tokens * c.heads * c.depth; i++) {
        Seat seat = seat_of(c, i);
        Terms terms = rotation_terms(&access, i, seat);
        int64_t to =
            (seat.head * c.context + access.position + seat.token) * c.depth + seat.element;
        if (bounds) {
            bounds[to] = (float)(4 * FLOAT_ROUNDING * (fabs(terms.own) + fabs(terms.partners)));
            continue;
        }
        element_set(DTYPE_F16, evaluation->output, to, terms.own + terms.partners);
        element_set(DTYPE_F16, evaluation->output, to + to_values,
                    value_of(&access, INPUT_NEW_VALUES, i));
    }
}

static bool append_reference(const Evaluation *evaluation, Error *error)
{
    (void)error;
    if (evaluation->output != evaluation->inputs[INPUT_CACHE])
        memcpy(evaluation->output, evaluation->inputs[INPUT_CACHE],
               tensor_bytes(evaluated_output(evaluation)));
    append(evaluation, NULL);
    return true;
}

static bool append_bound(const Bounding *bounding, Error *error)
{
    (void)error;
    append(bounding->expected, bounding->bounds);
    bound_storing(bounding);
    return true;
}

static int64_t place_by_head(Caching c, Seat seat)
{
    return (seat.head * c.tokens + seat.token) * c.depth + seat.element;
}

/* A graph of one causal `attention` that means the same: the rotated queries by head, and the keys
 * and values so far. */
static bool restate(const Access *access, Graph *graph, Error *error)
{
    Caching c = access->sizes;
    int32_t seen = access->position + c.tokens;
    Node node = {"attention", &op_attention, operator_defaults(&op_attention), .input_count = 3};
    node.params.attention.causal = true;
    for (int slot = 0; slot < node.input_count; slot++) {
        Tensor operand = {
            .kind = TENSOR_INPUT,
            .dtype = DTYPE_F32,
            .shape = {4, {c.heads, slot ? 1 : c.group, slot ? seen : c.tokens, c.depth}},
        };
        if (!tensor_allocate(&operand, error) ||
            !graph_add_tensor(graph, &operand, &node.inputs[slot], error))
            return false;
        float *data = operand.data;
        Source cache = input_source(access->evaluation, INPUT_CACHE);
        for (int32_t head = 0; slot > 0 && head < c.heads; head++)
            span_load(&cache, ((slot - 1) * c.heads + head) * c.context * c.depth, 1,
                      seen * c.depth, data + head * seen * c.depth);
        for (int64_t i = 0; slot == 0 && i < shape_elements(&operand.shape); i++) {
            Seat seat = seat_of(c, i);
            Terms terms = rotation_terms(access, i, seat);
            data[place_by_head(c, seat)] = (float)(terms.own + terms.partners);
        }
    }
    return graph_add_node(graph, &node, NULL, error);
}

/* Gives the values, or else their bounds. */
static bool attend(const Evaluation *evaluation, float *bounds, Error *error)
{
    Access access = access_of(evaluation);
    int64_t count = shape_elements(&evaluated_output(evaluation)->shape);
    CLEANUP(graph_free) Graph *graph = graph_new(LAYOUT_NHWC);
    CLEANUP(free) float *by_head = checked_alloc(count * sizeof(float), error);
    if (!by_head || !restate(&access, graph, error))
        return false;
    const Tensor *operands = graph->tensors;
    Evaluation plain = {graph,
                        graph->nodes,
                        {operands[0].data, operands[1].data, operands[2].data},
                        by_head,
                        evaluation->threads};
    if (!(bounds ? op_attention.bound(&(Bounding){&plain, .bounds = by_head}, error)
                 : reference_run_node(&plain, error)))
        return false;
    for (int64_t i = 0; i < count; i++) {
        float value = by_head[place_by_head(access.sizes, seat_of(access.sizes, i))];
        if (bounds)
            bounds[i] = value;
        else
            element_set(stored_dtype(evaluation), evaluation->output, i, value);
    }
    return true;
}

static bool attention_reference(const Evaluation *evaluation, Error *error)
{
    return attend(evaluation, NULL, error);
}

static bool attention_bound(const Bounding *bounding, Error *error)
{
    if (!attend(bounding->expected, bounding->bounds, error))
        return false;
    bound_storing(bounding);
    return true;
}

static int64_t attention_macs(const Graph *graph, const Node *node)
{
    const Shape *queries = &node_input(graph, node, 0)->shape;
    return shape_elements(queries) * (2 * node->params.cache.usual_position + queries->dims[0] + 1);
}

/* The rows in and out, their rotations, and the cache as far as they reach. */
static int64_t attention_bytes(const Graph *graph, const Node *node)
{
    Caching c = caching_of(graph, node);
    const Tensor *rows = node_input(graph, node, 0);
    int64_t seen = node->params.cache.usual_position + c.tokens;
    return (int64_t)(2 * tensor_bytes(rows) + 2 * dtype_size(rows->dtype) * c.tokens * c.depth +
                     2 * dtype_size(DTYPE_F16) * c.heads * seen * c.depth);
}

static int64_t append_bytes(const Graph *graph, const Node *node)
{
    const Tensor *keys = node_input(graph, node, 0);
    return (int64_t)(2 * tensor_bytes(keys) +
                     2 * dtype_size(DTYPE_F16) * shape_elements(&keys->shape));
}

static unsigned all_axes(const Graph *graph, const Node *node, int slot)
{
    (void)graph, (void)node, (void)slot;
    return ~0U;
}

#define CACHE_OPERATOR                                                                             \
    .kind = KIND_PRODUCT, .uses = {USE_ANY, USE_ANY, USE_POSITION, USE_ANY},                       \
    .scale_rule = SCALE_OWN, .operand = operand, .headless = true

const Operator op_cache_append = {
    .name = "cache_append",
    .summary = "Rotates keys [tokens,heads,depth] by RoPE, and gives the cache with them and their "
               "values from a position on. Float only.",
    .example = "{\"op\":\"cache_append\",\"input\":[16,4,64],\"params\":{\"context\":32}}",
    .fields = APPEND_FIELDS,
    .min_inputs = 5,
    .max_inputs = 5,
    CACHE_OPERATOR,
    .infer = infer_append,
    .macs = no_macs,
    .moved_bytes = append_bytes,
    .mixed_axes = all_axes,
    .reference = append_reference,
    .bound = append_bound,
};

const Operator op_cached_attention = {
    .name = "cached_attention",
    .summary = "Rotates queries [tokens,heads,depth] by RoPE. Each attends to a cache as far as "
               "its own position. Float only.",
    .example = "{\"op\":\"cached_attention\",\"input\":[16,8,64],"
               "\"params\":{\"context\":32,\"heads\":2}}",
    .fields = ATTENTION_FIELDS,
    .min_inputs = 4,
    .max_inputs = 4,
    CACHE_OPERATOR,
    .infer = infer_attention,
    .macs = attention_macs,
    .moved_bytes = attention_bytes,
    .reference = attention_reference,
    .bound = attention_bound,
};
