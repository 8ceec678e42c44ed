#include "kernels/tuner/trial.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/plan/backend.h"
#include "ops/data/synthesize.h"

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
    *ret = (Trial){storage, site};
    for (const Node *node = site->node - site->lead; node <= site->node; node++) {
        bool is_first = node == site->node - site->lead;
        for (int slot = is_first ? 0 : 1; slot < node->input_count; slot++) {
            const Tensor *input = node_input(site->graph, node, slot);
            CLEANUP(free) void *made = NULL;
            if (input && input->kind == TENSOR_COMPUTED &&
                !(make_stand_in(input, &made, error) &&
                  storage_write(storage, node->inputs[slot], made, error)))
                return false;
        }
    }
    return true;
}

void trial_done(Trial *trial)
{
    free(trial->expected);
    storage_release_extras(trial->storage);
}

bool trial_time(Trial *trial, const Variant *variant, GroupShape shape, double to_beat_ms,
                double *ret_ms, Error *error)
{
    Step step;
    if (!variant_bind(trial->storage, trial->site, variant, shape, &step, error))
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

static bool read_stored(void *storage, int tensor, void *ret_data, Error *error)
{
    return storage_read(storage, tensor, ret_data, error);
}

/* Ends the step. */
static bool run_poisoned(Trial *trial, const Site *site, Step *step, Error *error)
{
    uint8_t poison = dtype_is_float(site->output->dtype) ? 0xff : 0xa5;
    double ms;
    bool ran = storage_poison_tensor(trial->storage, site->node->output, poison, error) &&
               step_time(step, 1, &ms, error);
    step_done(step);
    return ran;
}

static bool compare_output(const Trial *trial, const Site *site, const Variant *variant,
                           Error *error)
{
    CLEANUP(free) void *actual = checked_alloc(tensor_bytes(site->output), error);
    if (!actual || !storage_read(trial->storage, site->node->output, actual, error))
        return false;
    const void *expected = trial->expected;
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

bool trial_check(Trial *trial, const Variant *variant, GroupShape shape, Error *error)
{
    const Site *site = trial->site;
    for (int link = 0; link <= site->lead; link++) {
        Site own = site_link(site, link);
        if (site->lead)
            free(TAKE(trial->expected));
        Step step;
        bool right =
            (trial->expected || expect_node(own.graph, own.node, read_stored, trial->storage,
                                            &trial->expected, &trial->tolerance, error)) &&
            (site->lead ? variant_bind_link(trial->storage, site, variant, link, &step, error)
                        : variant_bind(trial->storage, site, variant, shape, &step, error)) &&
            run_poisoned(trial, &own, &step, error) && compare_output(trial, &own, variant, error);
        if (!right)
            return false;
    }
    return true;
}
