#include "daemon/worker/checks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "daemon/worker/coverage.h"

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
                       const void *actual, const Comparison *comparison)
{
    double wanted = element_get(tensor->dtype, expected, comparison->first_wrong);
    double found = element_get(tensor->dtype, actual, comparison->first_wrong);
    *finding = (Finding){
        .wrong = true,
        .layer = tensor->name,
        .max_abs_error = comparison->max_abs_error,
        .tolerance = comparison->tolerance,
    };
    snprintf(finding->detail, sizeof finding->detail,
             "%lld of the %lld values of %s are wrong. The first, at %s, is %.9g where %.9g was "
             "expected, with a tolerance of %.3g%s",
             (long long)comparison->wrong_count, (long long)shape_elements(&tensor->shape),
             tensor->name, position_text(&tensor->shape, comparison->first_wrong).text, found,
             wanted, finding->tolerance,
             isnan(wanted) ? "; the job's data leads to a NaN, which never passes" : "");
}

void finding_compare(Finding *finding, const Tensor *tensor, const Expected *expected,
                     double tolerance, const void *actual)
{
    if (finding->wrong)
        return;
    Comparison found = compare_tensors(tensor, expected, tolerance, actual);
    if (!found.passed)
        find_wrong(finding, tensor, expected->values, actual, &found);
    else if (found.tolerance > 0 && found.closeness >= finding->closeness)
        *finding =
            (Finding){false, tensor->name, found.max_abs_error, found.tolerance, found.closeness};
}

static bool has_infinity(const Tensor *tensor, const void *data)
{
    int64_t count = data && dtype_is_float(tensor->dtype) ? shape_elements(&tensor->shape) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isinf(element_get(tensor->dtype, data, i)))
            return true;
    return false;
}

void check_overflow(const Side *side, Finding *finding)
{
    const Graph *graph = side_graph(side);
    const Tensor *output = NULL;
    for (int i = 0; i < graph->output_count && !finding->wrong; i++)
        if (has_infinity(&graph->tensors[graph->outputs[i]], outputs_at(&side->outputs, graph, i)))
            output = &graph->tensors[graph->outputs[i]];
    for (int i = 0; i < graph->tensor_count && output; i++)
        if (has_infinity(&graph->tensors[i], graph->tensors[i].data))
            return;
    if (!output)
        return;
    *finding = (Finding){true, output->name, .max_abs_error = INFINITY};
    snprintf(finding->detail, sizeof finding->detail,
             "%s has infinite values that no input or constant has: the job's data overflows",
             output->name);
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

bool expected_outputs(Worker *worker, const Side *side, Outputs *ret, Error *error)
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

/* A float operator on a device has bounds, which take as long as its values and are not kept. */
static bool check_only_step(const Side *side, Finding *ret, Error *error)
{
    Expected expected = {0};
    if (!plan_expect_step(side->prepared->plan, 0, ALL_ROWS, &expected, error))
        return false;
    const Graph *graph = side_graph(side);
    finding_compare(ret, node_output(graph, graph->nodes), &expected, 0, side->outputs.bytes);
    expected_done(&expected);
    return true;
}

bool check_outputs(Worker *worker, const Side *side, Finding *ret, Error *error)
{
    const Graph *graph = side_graph(side);
    Outputs expected = {0};
    *ret = (Finding){0};
    if (side_computes_floats(side) && side_is_one_operator(side))
        return check_only_step(side, ret, error);
    if (!expected_outputs(worker, side, &expected, error))
        return false;
    for (int i = 0; i < graph->output_count; i++)
        finding_compare(ret, &graph->tensors[graph->outputs[i]],
                        &(Expected){outputs_at(&expected, graph, i)}, 0,
                        outputs_at(&side->outputs, graph, i));
    outputs_done(&expected);
    return true;
}

static bool read_tensor(Plan *plan, int tensor, void **ret_data, Error *error)
{
    *ret_data = checked_alloc(tensor_bytes(&plan_graph(plan)->tensors[tensor]), error);
    return *ret_data && plan_read(plan, tensor, *ret_data, error);
}

typedef struct {
    Plan *plan;
    int step;
    RowWindow rows;
    Digest
        *written; /* by step: the checksum of its output, if a later step than the next reads it */
    Finding *finding;
    bool read;
    Error *error;
} Walk;

/* The reference is given whatever the device holds, so it would follow a tensor that an overrun or
 * a shared buffer has changed since its own step. */
static void check_intact(void *context, int tensor)
{
    Walk *walk = context;
    const Program *program = plan_program(walk->plan);
    const Tensor *input = &program->graph->tensors[tensor];
    int step = input->producer < 0 ? -1 : program->step_of[input->producer];
    if (step < 0 || step == walk->step - 1 || !walk->written[step].hex[0] || !walk->read ||
        walk->finding->wrong)
        return;
    CLEANUP(free) void *data = NULL;
    walk->read = read_tensor(walk->plan, tensor, &data, walk->error);
    if (!walk->read ||
        strcmp(digest_of(data, tensor_bytes(input)).hex, walk->written[step].hex) == 0)
        return;
    *walk->finding = (Finding){true, .max_abs_error = NAN};
    snprintf(walk->finding->detail, sizeof walk->finding->detail,
             "its input %s was overwritten after it had been computed", input->name);
}

static bool check_step(Walk *walk)
{
    const Program *program = plan_program(walk->plan);
    const Step *step = &program->steps[walk->step];
    const Tensor *output = &program->graph->tensors[step->output];
    CLEANUP(free) void *actual = NULL;
    Expected expected = {0};
    if (walk->rows.count == 0)
        return plan_run_step(walk->plan, walk->step, walk->error);
    step_each_input(program, step, check_intact, walk);
    bool checked = walk->read &&
                   plan_expect_step(walk->plan, walk->step, walk->rows, &expected, walk->error) &&
                   plan_run_step(walk->plan, walk->step, walk->error) &&
                   read_tensor(walk->plan, step->output, &actual, walk->error);
    if (checked) {
        Tensor part = tensor_rows(output, actual, walk->rows);
        finding_compare(walk->finding, &part, &expected, 0, part.data);
    }
    expected_done(&expected);
    bool only_next =
        output->reader_count == 1 && program->step_of[output->last_reader] == walk->step + 1;
    if (checked && output->reader_count > 0 && !only_next)
        walk->written[walk->step] = digest_of(actual, tensor_bytes(output));
    return checked;
}

static bool check_same_as_timed(const Side *side, Finding *finding, Error *error)
{
    Outputs stepped = {0};
    bool read = outputs_read(side->prepared->plan, &stepped, error);
    Digest decoded = {0};
    read =
        read && (!job_is_llm(side->job) || generation_digest(&side->generation, &decoded, error));
    if (read && (memcmp(stepped.bytes, side->outputs.bytes, stepped.size) != 0 ||
                 strcmp(decoded.hex, side->generation.first_step.hex) != 0))
        *finding = (Finding){.wrong = true,
                             .max_abs_error = NAN,
                             .detail = "every layer is right when run alone, but the timed runs "
                                       "gave other outputs"};
    outputs_done(&stepped);
    return read;
}

bool check_steps(Worker *worker, const Side *side, Finding *ret, Error *error)
{
    const Program *program = plan_program(side->prepared->plan);
    CLEANUP(free) Digest *written = must_calloc((size_t)program->step_count + 1, sizeof *written);
    CLEANUP(free) RowWindow *rows = rows_to_check(side->prepared->plan);
    *ret = (Finding){0};
    /* Poison would take the earlier tokens out of a language model's cache. */
    if (!job_is_llm(side->job) && !side_poison(side, error))
        return false;
    for (int step = 0; step < program->step_count; step++) {
        channel_progress(worker->channel, "verify", step, program->step_count);
        if (!cancellation_check(&worker->cancellation, error) ||
            !check_step(&(Walk){side->prepared->plan, step, rows[step], written, ret, true, error}))
            return false;
        if (ret->wrong) {
            ret->layer = program->graph->nodes[program->steps[step].root].name;
            return true;
        }
    }
    return check_same_as_timed(side, ret, error);
}
