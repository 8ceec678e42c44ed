#include "daemon/worker/checks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/parallel.h"

static double largest_magnitude(const Tensor *tensor, const void *data)
{
    double largest = 0;
    for (int64_t i = 0, count = shape_elements(&tensor->shape); i < count; i++)
        largest = fmax(largest, fabs(element_get(tensor->dtype, data, i)));
    return largest;
}

static ShapeText position_text(const Shape *shape, int64_t index)
{
    Shape position = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        position.dims[axis] = (int32_t)(index % shape->dims[axis]);
        index /= shape->dims[axis];
    }
    return shape_text(&position);
}

static void find_wrong(Finding *finding, const Tensor *tensor, const void *expected,
                       const void *actual, Tolerance tolerance, const Comparison *comparison)
{
    double wanted = element_get(tensor->dtype, expected, comparison->first_wrong);
    double found = element_get(tensor->dtype, actual, comparison->first_wrong);
    *finding = (Finding){
        .wrong = true,
        .layer = tensor->name,
        .max_abs_error = comparison->max_abs_error,
        .tolerance =
            tolerance.absolute + (isfinite(wanted) ? tolerance.relative * fabs(wanted) : 0),
    };
    snprintf(finding->detail, sizeof finding->detail,
             "%lld of the %lld values of %s are wrong. The first, at %s, is %.9g where %.9g was "
             "expected, with a tolerance of %.3g%s",
             (long long)comparison->wrong_count, (long long)shape_elements(&tensor->shape),
             tensor->name, position_text(&tensor->shape, comparison->first_wrong).text, found,
             wanted, finding->tolerance,
             isfinite(wanted) ? "" : "; the job's data overflows, and only finite values can pass");
}

static double closeness(double error, double tolerance)
{
    return tolerance > 0 ? error / tolerance : 0;
}

void finding_compare(Finding *finding, const Tensor *tensor, const void *expected,
                     const void *actual, Tolerance tolerance)
{
    if (finding->wrong)
        return;
    Comparison comparison = compare_tensors(tensor, expected, actual, tolerance);
    if (!comparison.passed) {
        find_wrong(finding, tensor, expected, actual, tolerance, &comparison);
        return;
    }
    double allowed = tolerance.absolute;
    if (tolerance.relative > 0)
        allowed += tolerance.relative * largest_magnitude(tensor, expected);
    if (allowed > 0 && closeness(comparison.max_abs_error, allowed) >=
                           closeness(finding->max_abs_error, finding->tolerance))
        *finding = (Finding){false, tensor->name, comparison.max_abs_error, allowed};
}

static void free_all(void **pointers, int count)
{
    for (int i = 0; i < count; i++)
        free(pointers[i]);
    free(pointers);
}

static bool run_reference(Worker *worker, const Graph *graph, Outputs *ret, Error *error)
{
    void **results = must_calloc((size_t)graph->output_count, sizeof *results);
    bool ran = reference_run_graph(graph, usable_cores(), &worker->cancellation, results, error);
    if (ran && (ran = outputs_allocate(graph, ret, error)))
        for (int i = 0; i < graph->output_count; i++)
            memcpy(outputs_at(ret, graph, i), results[i],
                   tensor_bytes(&graph->tensors[graph->outputs[i]]));
    free_all(results, graph->output_count);
    return ran;
}

static bool expected_outputs(Worker *worker, const Side *side, Outputs *ret, Error *error)
{
    ret->bytes = reference_cache_load(&worker->references, &side->workload, &ret->size);
    if (ret->bytes && ret->size == side->outputs.size)
        return true;
    outputs_done(ret);

    double start_ms = monotonic_ms();
    if (!run_reference(worker, side_graph(side), ret, error))
        return false;
    reference_cache_store(&worker->references, &side->workload, ret->bytes, ret->size,
                          monotonic_ms() - start_ms);
    return true;
}

/* Only a graph's single node has a tolerance: longer ones come here when they must be exact. */
static Tolerance output_tolerance(const Graph *graph, int tensor, void *expected)
{
    if (graph->node_count != 1 || graph->nodes[0].output != tensor)
        return (Tolerance){0};
    Evaluation evaluation = {.graph = graph, .node = &graph->nodes[0], .output = expected};
    for (int slot = 0; slot < evaluation.node->input_count; slot++) {
        const Tensor *input = node_input(graph, evaluation.node, slot);
        evaluation.inputs[slot] = input ? input->data : NULL;
    }
    return node_tolerance(&evaluation);
}

bool check_outputs(Worker *worker, const Side *side, Finding *ret, Error *error)
{
    const Graph *graph = side_graph(side);
    Outputs expected = {0};
    *ret = (Finding){0};
    if (!expected_outputs(worker, side, &expected, error))
        return false;
    for (int i = 0; i < graph->output_count; i++) {
        void *wanted = outputs_at(&expected, graph, i);
        finding_compare(ret, &graph->tensors[graph->outputs[i]], wanted,
                        outputs_at(&side->outputs, graph, i),
                        output_tolerance(graph, graph->outputs[i], wanted));
    }
    outputs_done(&expected);
    return true;
}

static bool read_tensor(Plan *plan, int tensor, void **ret_data, Error *error)
{
    *ret_data = checked_alloc(tensor_bytes(&plan_graph(plan)->tensors[tensor]), error);
    return *ret_data && plan_read(plan, tensor, *ret_data, error);
}

/* The reference is given whatever the device holds, so it would follow a tensor that an overrun or
 * a shared buffer has changed since its own step. `written` has each step's checksum. */
static bool check_inputs_intact(Plan *plan, int step, const Digest *written, Finding *finding,
                                Error *error)
{
    const Graph *graph = plan_graph(plan);
    const Node *node = &graph->nodes[step];
    for (int slot = 0; slot < node->input_count && !finding->wrong; slot++) {
        int tensor = node->inputs[slot];
        int producer = tensor == NO_TENSOR ? -1 : graph_producer(graph, tensor);
        if (producer < 0 || producer == step - 1)
            continue;
        CLEANUP(free) void *data = NULL;
        if (!read_tensor(plan, tensor, &data, error))
            return false;
        Digest now = digest_of(data, tensor_bytes(&graph->tensors[tensor]));
        if (strcmp(now.hex, written[producer].hex) == 0)
            continue;
        *finding = (Finding){true, node->name, NAN};
        snprintf(finding->detail, sizeof finding->detail,
                 "its input %s was overwritten after it had been computed",
                 graph->tensors[tensor].name);
    }
    return true;
}

static bool check_step(Plan *plan, int step, Digest *written, Finding *finding, Error *error)
{
    const Graph *graph = plan_graph(plan);
    const Node *node = &graph->nodes[step];
    const Tensor *output = node_output(graph, node);
    CLEANUP(free) void *expected = NULL;
    CLEANUP(free) void *actual = NULL;
    Tolerance tolerance;
    if (!check_inputs_intact(plan, step, written, finding, error) ||
        !plan_expect_step(plan, step, &expected, &tolerance, error) ||
        !plan_run_step(plan, step, error) || !read_tensor(plan, node->output, &actual, error))
        return false;
    finding_compare(finding, output, expected, actual, tolerance);
    if (graph_last_reader(graph, node->output) > step + 1)
        written[step] = digest_of(actual, tensor_bytes(output));
    return true;
}

static bool check_same_as_timed(const Side *side, Finding *finding, Error *error)
{
    Outputs stepped = {0};
    bool read = outputs_read(side->prepared->plan, &stepped, error);
    if (read && memcmp(stepped.bytes, side->outputs.bytes, stepped.size) != 0)
        *finding = (Finding){.wrong = true,
                             .max_abs_error = NAN,
                             .detail = "every layer is right when run alone, but the timed runs "
                                       "gave other outputs"};
    outputs_done(&stepped);
    return read;
}

bool check_steps(Worker *worker, const Side *side, Finding *ret, Error *error)
{
    const Graph *graph = side_graph(side);
    CLEANUP(free) Digest *written = must_calloc((size_t)graph->node_count + 1, sizeof *written);
    *ret = (Finding){0};
    if (!side_poison(side, error))
        return false;
    for (int step = 0; step < graph->node_count; step++) {
        channel_progress(worker->channel, "verify", step, graph->node_count);
        if (!cancellation_check(&worker->cancellation, error) ||
            !check_step(side->prepared->plan, step, written, ret, error))
            return false;
        if (ret->wrong) {
            ret->layer = graph->nodes[step].name;
            return true;
        }
    }
    return check_same_as_timed(side, ret, error);
}
