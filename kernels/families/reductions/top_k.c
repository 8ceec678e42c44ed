#include "kernels/families/support/window.h"

static void propose(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Frame input = row_frame(&site->input->shape, 1);
    /* Midgard may limit a kernel to work-groups of 64. */
    int most = MIN(device->max_group, device->architecture == ARCHITECTURE_MIDGARD ? 64 : 256);
    for (int split = 16; split <= most && device->architecture != ARCHITECTURE_CPU; split *= 4)
        variants_add(variants, (Knobs){.split = split},
                     (input.sizes[3] + 8.0 * split) *
                         idleness_cost(device, (double)input.sizes[2] * split));
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const ReduceParams *params = &site->node->params.reduce;
    Frame input = row_frame(&site->input->shape, 1);
    int32_t rows = input.sizes[2], length = input.sizes[3];
    Launch *launch = recipe_launch(recipe, "top_k.cl", "top_k", site->input->dtype);
    launch_define(launch, "SPLIT", MAX(knobs->split, 1));
    launch_define(launch, "SMALLEST", params->smallest);
    launch_items(launch, rows, 1, 1);
    if (knobs->split > 1) {
        launch_items(launch, knobs->split, rows, 1);
        launch_group(launch, knobs->split, 1, 1);
        launch->local_bytes = 64 * sizeof(int32_t);
    }
    launch->work = rows * (256.0 * length + (double)params->k * params->k);
    launch_arguments(launch, argument_int(rows), argument_int(length), argument_int(params->k),
                     argument_int(32 - __builtin_clz(length)),
                     argument_scratch(0, sizeof(uint64_t) * rows * params->k));
    launch_operands(launch, site, input, row_frame(&site->output->shape, 1), false);
}

const Family family_top_k_plain = {"top_k_plain", FOR_OPERATORS(&op_top_k), .plain = true,
                                   .build = build};
const Family family_top_k = {"top_k", FOR_OPERATORS(&op_top_k), .propose = propose, .build = build};
