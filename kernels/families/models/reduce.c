/* mean and arg_max. A mean with few outputs is split over more work-items, through partial sums in
 * global memory, which suits a device with no local memory too. */
#include "ops/operators/reduce.h"

#include "kernels/families/models/walk.h"

#define MIN_TERMS_PER_PART 4

static int64_t term_count(const Site *site)
{
    return shape_elements(&site->input->shape) / shape_elements(&site->output->shape);
}

static void propose_splits(const Site *site, Variants *variants)
{
    int64_t outputs = shape_elements(&site->output->shape), terms = term_count(site);
    for (int parts = 8; parts <= 512 && parts * MIN_TERMS_PER_PART <= terms; parts *= 8) {
        double steps = (double)terms / parts + parts;
        if (idleness_cost(site->device, (double)outputs * parts / 8) > 1)
            variants_add(variants, (Knobs){.split = parts}, steps);
    }
}

/* The output has the input's kept axes in the same order, whichever of size 1 it drops. */
static Walk walk_outputs(const Site *site, const Shape *kept)
{
    View input = view_of_input(site, 0), view = {0};
    const Shape *output = &site->output->shape;
    for (int axis = 0, from = 0; axis < output->rank; axis++) {
        if (output->dims[axis] == 1)
            continue;
        while (kept->dims[from] == 1)
            from++;
        view.strides[axis] = input.strides[from++];
    }
    return walk_output(site, &view, &view);
}

static Launch *launch_reduction(const Site *site, const char *kernel, int parts, Recipe *recipe)
{
    Reduction reduction = reduction_of(site->graph, site->node);
    View input = view_of_input(site, 0);
    Walk outputs = walk_outputs(site, &reduction.kept);
    Walk terms = walk_of(&reduction.reduced, &input, &input, &input);

    Launch *launch = recipe_launch(recipe, "reduce.cl", kernel, site->input->dtype);
    launch_define(launch, "RANK", outputs.rank);
    launch_define(launch, "TERM_RANK", terms.rank);
    launch_items(launch, outputs.count, parts, 1);
    launch->work = (double)shape_elements(&site->input->shape);
    launch_arguments(launch, input.buffer, argument_struct(outputs), argument_struct(terms));
    return launch;
}

static void build_mean(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Tensor *output = site->output;
    Argument sums = {ARGUMENT_NULL};
    if (knobs->split) {
        sums = argument_scratch(0, sizeof(int32_t) * (uint64_t)shape_elements(&output->shape) *
                                       knobs->split);
        Launch *launch = launch_reduction(site, "partial_sums", knobs->split, recipe);
        launch_arguments(launch, sums, argument_int(knobs->split));
    }

    Factor factor = {0};
    if (dtype_is_quantized(output->dtype))
        factor = factor_of(mean_multiplier(site->graph, site->node));
    Bounds bounds = bounds_of(ACTIVATION_NONE, output->dtype, output->quant);
    Launch *launch = launch_reduction(site, "mean", 1, recipe);
    launch_arguments(launch, sums, argument_int(knobs->split), argument_output(site),
                     argument_int(site->input->quant.zero_point), argument_struct(factor),
                     argument_struct(bounds));
}

static void build_arg_max(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Launch *launch = launch_reduction(site, "arg_max", 1, recipe);
    launch_arguments(launch, argument_output(site),
                     argument_int((int32_t)(dtype_size(site->output->dtype) / sizeof(int32_t))),
                     argument_int(site->node->params.last_on_tie));
}

const Family family_mean_plain = {"mean_plain", FOR_OPERATORS(&op_mean), .plain = true,
                                  .build = build_mean};
const Family family_mean = {"mean", FOR_OPERATORS(&op_mean), .propose = propose_splits,
                            .build = build_mean};
const Family family_arg_max_plain = {"arg_max_plain", FOR_OPERATORS(&op_arg_max), .plain = true,
                                     .build = build_arg_max};
