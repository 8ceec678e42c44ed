#include "ops/verify.h"

#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "ops/reference.h"

void expected_done(Expected *expected)
{
    free(expected->values);
    free(expected->bounds);
    *expected = (Expected){0};
}

static bool rounds(const Graph *graph, const Node *node)
{
    return dtype_is_float(node_output(graph, node)->dtype) && node->op->kind != KIND_MOVEMENT;
}

bool *exact_tensors(const Graph *graph)
{
    bool *exact = must_calloc(graph->tensor_count, sizeof *exact);
    for (int i = 0; i < graph->tensor_count; i++)
        exact[i] = graph->tensors[i].kind != TENSOR_COMPUTED;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        exact[node->output] = !rounds(graph, node);
        for (int slot = 0; slot < node->input_count; slot++)
            exact[node->output] &= node->inputs[slot] == NO_TENSOR || exact[node->inputs[slot]];
    }
    return exact;
}

/* The tensors of a subgraph that were read or computed so far. */
typedef struct {
    int tensor;
    Expected held;
} Known;

typedef struct {
    const Subgraph *subgraph;
    TensorReader *read;
    void *context;
    Known *known;
    int known_count;
} Expecting;

static bool find_or_read(Expecting *expecting, int tensor, Expected *ret, Error *error)
{
    const Tensor *wanted = &expecting->subgraph->graph->tensors[tensor];
    *ret = (Expected){wanted->data};
    if (wanted->kind != TENSOR_COMPUTED)
        return true;
    for (int i = 0; i < expecting->known_count; i++) {
        if (expecting->known[i].tensor == tensor) {
            *ret = expecting->known[i].held;
            return true;
        }
    }
    ret->values = checked_alloc(tensor_bytes(wanted), error);
    *APPEND(expecting->known, expecting->known_count) = (Known){tensor, *ret};
    return ret->values && expecting->read(expecting->context, tensor, ret->values, error);
}

static void forget_inputs_of(Expecting *expecting, int node)
{
    for (int i = 0; i < expecting->known_count; i++)
        if (graph_last_reader(expecting->subgraph->graph, expecting->known[i].tensor) == node)
            expected_done(&expecting->known[i].held);
}

static bool expect_node(Expecting *expecting, int index, Error *error)
{
    const Graph *graph = expecting->subgraph->graph;
    const Node *node = &graph->nodes[index];
    const Tensor *output = node_output(graph, node);
    Evaluation evaluation = {graph, node, .threads = usable_cores()};
    Bounding bounding = {&evaluation, .summation = expecting->subgraph->summation};
    bool inexact = rounds(graph, node);
    for (int slot = 0; slot < node->input_count; slot++) {
        Expected input = {0};
        if (node->inputs[slot] != NO_TENSOR &&
            !find_or_read(expecting, node->inputs[slot], &input, error))
            return false;
        evaluation.inputs[slot] = input.values;
        bounding.carried[slot] = input.bounds;
        inexact |= input.bounds != NULL;
    }

    Known *result = APPEND(expecting->known, expecting->known_count);
    result->tensor = node->output;
    result->held.values = evaluation.output = checked_alloc(tensor_bytes(output), error);
    if (!evaluation.output || !reference_run_node(&evaluation, error))
        return false;
    if (inexact) {
        result->held.bounds = bounding.bounds =
            checked_alloc(shape_elements(&output->shape) * sizeof(float), error);
        if (!bounding.bounds || !node->op->bound(&bounding, error))
            return false;
    }
    forget_inputs_of(expecting, index);
    return true;
}

bool expect_nodes(const Subgraph *subgraph, TensorReader *read, void *context, Expected *ret,
                  Error *error)
{
    Expecting expecting = {subgraph, read, context};
    bool evaluated = true;
    for (int i = 0; i < subgraph->count && evaluated; i++)
        evaluated = expect_node(&expecting, subgraph->nodes[i], error);
    if (evaluated && expecting.known_count)
        *ret = expecting.known[--expecting.known_count].held;
    for (int i = 0; i < expecting.known_count; i++)
        expected_done(&expecting.known[i].held);
    free(expecting.known);
    return evaluated;
}

static inline double value_at(DType dtype, const void *data, int64_t index)
{
    return dtype == DTYPE_F32 ? ((const float *)data)[index] : element_get(dtype, data, index);
}

/* A double does not tell all 64-bit integers apart. */
static double distance_of_i64(const int64_t *a, const int64_t *b, int64_t index)
{
    return (double)((uint64_t)MAX(a[index], b[index]) - (uint64_t)MIN(a[index], b[index]));
}

Comparison compare_tensors(const Tensor *tensor, const Expected *expected, double tolerance,
                           const void *actual)
{
    Comparison comparison = {.passed = true, .first_wrong = -1, .tolerance = tolerance};
    if (!dtype_is_float(tensor->dtype) &&
        memcmp(expected->values, actual, tensor_bytes(tensor)) == 0)
        return comparison;

    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++) {
        double wanted = value_at(tensor->dtype, expected->values, i);
        double found = value_at(tensor->dtype, actual, i);
        double error = found == wanted ? 0 : fabs(found - wanted);
        if (tensor->dtype == DTYPE_I64)
            error = distance_of_i64(expected->values, actual, i);
        double bound = expected->bounds ? expected->bounds[i] : tolerance;
        if (bound == ANY_VALUE || (isinf(bound) && !isnan(error)))
            continue;
        bool is_largest = error > comparison.max_abs_error ||
                          (error == comparison.max_abs_error && bound > comparison.tolerance);
        comparison.max_abs_error = isnan(error) ? INFINITY : MAX(comparison.max_abs_error, error);
        if (!(error <= bound)) {
            if (comparison.wrong_count++ > 0)
                continue;
            comparison.first_wrong = i;
            comparison.tolerance = bound;
        } else if (comparison.wrong_count == 0) {
            comparison.tolerance = is_largest ? bound : comparison.tolerance;
            comparison.closeness = MAX(comparison.closeness, error > 0 ? error / bound : 0);
        }
    }
    comparison.passed = comparison.wrong_count == 0;
    return comparison;
}
