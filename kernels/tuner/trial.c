#include "kernels/tuner/trial.h"

#include <inttypes.h>
#include <math.h>

#include "ops/data/synthesize.h"
#include "ops/data/whole_numbers.h"

#define TIMING_WINDOW_MS 4.0

typedef struct {
    Storage *storage;
    const Step *step;
    bool written;
    Error *error;
} StandIns;

static bool may_be_any_value(const Graph *graph, const Step *step, int tensor)
{
    for (int i = 0; i < step->node_count; i++) {
        const Node *node = &graph->nodes[step->nodes[i]];
        for (int slot = 0; slot < node->input_count; slot++)
            if (node->inputs[slot] == tensor && use_is_restricted(operator_use(node->op, slot)))
                return false;
    }
    return true;
}

/* Fills one computed input with random data. Quantized values stay within 64 codes of the zero
 * point, so that most sums do not saturate. */
static void write_stand_in(void *context, int index)
{
    StandIns *stand_ins = context;
    Storage *storage = stand_ins->storage;
    Tensor tensor = storage->graph->tensors[index];
    if (storage->graph->tensors[storage->program->stored[index].home].kind != TENSOR_COMPUTED ||
        !stand_ins->written)
        return;
    bool any = may_be_any_value(storage->graph, stand_ins->step, index);
    double low = any ? -1 : 1, high = any ? 1 : 2;
    if (!dtype_is_float(tensor.dtype))
        low = 0, high = usual_largest(tensor.dtype);
    const Node *root = &storage->graph->nodes[stand_ins->step->root];
    for (int slot = 0; slot < root->input_count; slot++)
        if (root->inputs[slot] == index && operator_use(root->op, slot) == USE_POSITION)
            low = high = root->params.cache.usual_position;
    if (dtype_is_quantized(tensor.dtype)) {
        low = MAX(tensor.quant.zero_point - 64, dtype_min_code(tensor.dtype));
        high = MIN(tensor.quant.zero_point + 64, dtype_max_code(tensor.dtype));
    }
    stand_ins->written = tensor_generate_range(&tensor, 1, low, high, stand_ins->error) &&
                         storage_write(storage, index, tensor.data, stand_ins->error);
    free(tensor.data);
}

bool trial_begin(Storage *storage, const Site *site, Trial *ret, Error *error)
{
    *ret = (Trial){storage, site};
    StandIns stand_ins = {storage, .written = true, .error = error};
    for (stand_ins.step = site->step - site->lead; stand_ins.step <= site->step; stand_ins.step++)
        step_each_input(site->program, stand_ins.step, write_stand_in, &stand_ins);
    return stand_ins.written;
}

void trial_done(Trial *trial)
{
    expected_done(&trial->expected);
    storage_release_extras(trial->storage);
}

bool trial_time(Trial *trial, const Variant *variant, GroupShape shape, double to_beat_ms,
                double *ret_ms, Error *error)
{
    BoundRecipe step;
    if (!variant_bind(trial->storage, trial->site, variant, trial->site->lead, shape, &step, error))
        return false;
    bool timed = bound_time(&step, 1, ret_ms, error);
    if (timed && *ret_ms < 2 * to_beat_ms + 0.05) {
        double first_ms = *ret_ms;
        int repeats = (int)CLAMP(TIMING_WINDOW_MS / first_ms, 1, 9);
        timed = bound_time(&step, repeats, ret_ms, error);
        if (repeats < 3)
            *ret_ms = fmin(*ret_ms, first_ms);
    }
    bound_done(&step);
    return timed;
}

static bool expect(Trial *trial, const Site *link, Summation summation, Error *error)
{
    if (trial->expected.values && trial->summation == summation && !trial->site->lead)
        return true;
    expected_done(&trial->expected);
    trial->summation = summation;
    Subgraph nodes = {link->graph, link->step->nodes, link->step->node_count, summation};
    trial->rows = affordable_rows(&nodes);
    if (!expect_rows(&nodes, trial->rows, storage_read, trial->storage, &trial->expected, error))
        return false;
    /* Random inputs can be outside a node's domain. Where the reference gives NaN, any value is
     * accepted. */
    const Tensor *output = &link->graph->tensors[link->step->output];
    int64_t count = shape_span(&output->shape, 1, output->shape.rank) * trial->rows.count;
    for (int64_t i = 0; trial->expected.bounds && i < count; i++)
        if (isnan(element_get(output->dtype, trial->expected.values, i)))
            trial->expected.bounds[i] = ANY_VALUE;
    return true;
}

static bool compare_output(const Trial *trial, const Site *link, const Variant *variant,
                           Error *error)
{
    const Tensor *output = &link->graph->tensors[link->step->output];
    CLEANUP(free) void *actual = checked_alloc(tensor_bytes(output), error);
    if (!actual || !storage_read(trial->storage, link->step->output, actual, error))
        return false;
    Tensor part = tensor_rows(output, actual, trial->rows);
    Comparison comparison = compare_tensors(&part, &trial->expected, 0, part.data);
    return comparison.passed ||
           fail(error, ERROR_WRONG_OUTPUT,
                "%s gives %" PRId64 " wrong values in layer %s, the first at %" PRId64
                ": %.9g for %.9g",
                variant_name(variant).text, comparison.wrong_count, link->node->name,
                comparison.first_wrong,
                element_get(output->dtype, part.data, comparison.first_wrong),
                element_get(output->dtype, trial->expected.values, comparison.first_wrong));
}

bool trial_check(Trial *trial, const Variant *variant, GroupShape shape, Error *error)
{
    bool right = true;
    for (int i = 0; i <= trial->site->lead && right; i++) {
        Site link = site_link(trial->site, i);
        int output = link.step->output;
        uint8_t poison = dtype_is_float(link.graph->tensors[output].dtype) ? 0xff : 0xa5;
        BoundRecipe bound;
        double ms;
        if (!variant_bind(trial->storage, trial->site, variant, i, shape, &bound, error))
            return false;
        /* A concat's output is not poisoned, since that would overwrite the inputs that are already
         * stored in it. */
        right =
            expect(trial, &link, bound.summation, error) &&
            (link.node->op->part || storage_poison_tensor(trial->storage, output, poison, error)) &&
            bound_time(&bound, 1, &ms, error) && compare_output(trial, &link, variant, error);
        bound_done(&bound);
    }
    return right;
}
