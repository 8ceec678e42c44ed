#include "kernels/tuner/trial.h"

#include <inttypes.h>
#include <math.h>

#include "base/parallel.h"
#include "ops/data/synthesize.h"
#include "ops/reference.h"

#define TIMING_WINDOW_MS 4.0

/* Half of the codes around the zero point keep most sums from saturating. */
static bool make_stand_in(const Tensor *like, void **ret, Error *error)
{
    Tensor tensor = *like;
    double low = -1, high = 1;
    if (dtype_is_quantized(like->dtype)) {
        low = MAX(like->quant.zero_point - 64, dtype_min_code(like->dtype));
        high = MIN(like->quant.zero_point + 64, dtype_max_code(like->dtype));
    }
    if (!tensor_generate_range(&tensor, 1, low, high, error))
        return false;
    *ret = tensor.data;
    return true;
}

bool trial_begin(Storage *storage, const Site *site, Trial *ret, Error *error)
{
    *ret = (Trial){storage, site, {site->graph, site->node, .threads = usable_cores()}};
    const Node *node = site->node;
    for (int slot = 0; slot < node->input_count; slot++) {
        const Tensor *input = node_input(site->graph, node, slot);
        if (input && input->kind == TENSOR_COMPUTED &&
            !(make_stand_in(input, &ret->made[slot], error) &&
              storage_write(storage, node->inputs[slot], ret->made[slot], error)))
            return false;
    }
    return true;
}

void trial_done(Trial *trial)
{
    for (int slot = 0; slot < MAX_NODE_INPUTS; slot++)
        free(trial->made[slot]);
    free(trial->reference.output);
    storage_release_extras(trial->storage);
}

static bool bind(Trial *trial, const Variant *variant, GroupShape shape, Step *ret, Error *error)
{
    Recipe recipe = variant_recipe(variant, trial->site);
    bool bound = step_bind(trial->storage, trial->site, &recipe, shape, ret, error);
    recipe_done(&recipe);
    return bound;
}

bool trial_time(Trial *trial, const Variant *variant, GroupShape shape, double to_beat_ms,
                double *ret_ms, Error *error)
{
    Step step;
    if (!bind(trial, variant, shape, &step, error))
        return false;
    bool timed = step_time(&step, 1, ret_ms, error);
    if (timed && *ret_ms < 2 * to_beat_ms + 0.05) {
        double first_ms = *ret_ms;
        int repeats = (int)CLAMP(TIMING_WINDOW_MS / first_ms, 1, 16);
        timed = step_time(&step, repeats, ret_ms, error);
        if (repeats < 3)
            *ret_ms = fmin(*ret_ms, first_ms);
    }
    step_done(&step);
    return timed;
}

static bool run_reference(Trial *trial, Error *error)
{
    const Site *site = trial->site;
    Evaluation reference = trial->reference;
    /* Two inputs may share a buffer, so the device has the last word on what they hold. */
    for (int slot = 0; slot < site->node->input_count; slot++) {
        const Tensor *input = node_input(site->graph, site->node, slot);
        if (trial->made[slot] &&
            !storage_read(trial->storage, site->node->inputs[slot], trial->made[slot], error))
            return false;
        reference.inputs[slot] = trial->made[slot] ? trial->made[slot] : input ? input->data : NULL;
    }
    CLEANUP(free)
    void *output = reference.output = checked_alloc(tensor_bytes(site->output), error);
    if (!output || !reference_run_node(&reference, error))
        return false;
    trial->tolerance = node_tolerance(&reference);
    trial->reference.output = TAKE(output);
    return true;
}

static bool run_poisoned(Trial *trial, const Variant *variant, GroupShape shape, Error *error)
{
    const Site *site = trial->site;
    uint8_t poison = dtype_is_float(site->output->dtype) ? 0xff : 0xa5;
    Step step;
    if (!bind(trial, variant, shape, &step, error))
        return false;
    double ms;
    bool ran = storage_poison_tensor(trial->storage, site->node->output, poison, error) &&
               step_time(&step, 1, &ms, error);
    step_done(&step);
    return ran;
}

bool trial_check(Trial *trial, const Variant *variant, GroupShape shape, Error *error)
{
    const Site *site = trial->site;
    if (!trial->reference.output && !run_reference(trial, error))
        return false;
    CLEANUP(free) void *actual = checked_alloc(tensor_bytes(site->output), error);
    if (!actual || !run_poisoned(trial, variant, shape, error) ||
        !storage_read(trial->storage, site->node->output, actual, error))
        return false;
    const void *expected = trial->reference.output;
    Comparison comparison = compare_tensors(site->output, expected, actual, trial->tolerance);
    if (comparison.passed)
        return true;
    DType dtype = site->output->dtype;
    return fail(error, ERROR_WRONG_OUTPUT,
                "%s gives %" PRId64 " wrong values in layer %s, the first at %" PRId64
                ": %.9g for %.9g",
                variant_name(variant).text, comparison.wrong_count, site->node->name,
                comparison.first_wrong, element_get(dtype, actual, comparison.first_wrong),
                element_get(dtype, expected, comparison.first_wrong));
}
