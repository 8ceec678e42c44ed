#include "kernels/families/models/walk.h"
#include "kernels/families/support/epilogue.h"

static void propose(const Site *site, Variants *variants)
{
    const Params *params = &site->node->params;
    if (site->layout == LAYOUT_NHWC && has_constant_weights(site))
        propose_vectors(site, params->filters / params->groups, variants);
}

/* Moves the filters to the last axis. */
static void fill_weights(const Site *site, int setting, void *data)
{
    (void)setting;
    Tensor weights = *node_input(site->graph, site->node, INPUT_WEIGHTS);
    int32_t filters = weights.shape.dims[0];
    weights.shape =
        (Shape){4, {1, 1, filters, (int32_t)(shape_elements(&weights.shape) / filters)}};
    tensor_to_layout(&weights, LAYOUT_NCHW, weights.data, data);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_of(site);
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    int32_t terms = (int32_t)(shape_elements(&weights->shape) / window.out_c);
    bool repacked = knobs->vector > 0;

    Launch *launch = recipe_launch(recipe, "transpose_conv.cl", "transpose_conv", weights->dtype);
    launch_over_tiles(launch, &window, site->layout, 1, 1, MAX(knobs->vector, 1));
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_input(site, INPUT_DATA),
                     repacked ? argument_constant(fill_weights, 0, tensor_bytes(weights))
                              : argument_input(site, INPUT_WEIGHTS),
                     argument_input(site, INPUT_BIAS), argument_int(bias_of(site) != NULL),
                     argument_struct(window), argument_int(repacked ? 1 : terms),
                     argument_int(repacked ? window.out_c : 1));
    launch_epilogue(launch, site, TABLE_DENSE);
}

const Family family_transpose_conv_plain = {
    "transpose_conv_plain", FOR_OPERATORS(&op_transpose_conv2d), .plain = true, .build = build};
const Family family_transpose_conv = {"transpose_conv", FOR_OPERATORS(&op_transpose_conv2d),
                                      .propose = propose, .build = build};
