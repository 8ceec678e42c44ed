/* The baseline kernel of the operators that have weights, which also runs transposed convolutions.
 */
#include "kernels/families/support/finish.h"

static Launch *launch_plain(const Site *site, const Window *window, const Place *weights,
                            int vector, Recipe *recipe)
{
    Launch *launch = recipe_launch(recipe, "plain.cl", "conv_plain", site->input->dtype);
    launch_over_tiles(launch, window, site->planar, 1, 1, vector);
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_struct(*window));
    Prelude prelude = {0};
    Frame input = input_frame(window, 1), output = output_frame(window, vector);
    prelude_input(&prelude, site, &input);
    prelude_weights(&prelude, weights, window, vector);
    launch_finish(launch, &prelude, site, &output, false);
    return launch;
}

static void build_conv(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Window window = window_of(site);
    Place weights = weights_by_column(site);
    launch_plain(site, &window, &weights, 1, recipe);
}

static void build_matrix(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    const int32_t *out = site->output->shape.dims;
    Window window = matrix_window(site, out[0],
                                  (int32_t)(shape_elements(&site->input->shape) / out[0]), out[1]);
    Place weights = weights_by_column(site);
    launch_plain(site, &window, &weights, 1, recipe);
}

static void propose_transposed(const Site *site, Variants *variants)
{
    const ConvParams *conv = &site->node->params.conv;
    if (!site->planar && has_constant_weights(site))
        propose_vectors(site, conv->filters / conv->groups, variants);
}

static void fill_by_column(const Site *site, int setting, void *data)
{
    (void)setting;
    const Tensor *weights = weights_of(site);
    View view = view_dense(shape_elements(&weights->shape));
    AxisList order = order_moving_last(4, 0);
    view_permute(&view, &weights->shape, &order);
    view_gather(&view, weights->dtype, weights->data, data);
}

static void build_transposed(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_of(site);
    Place weights = weights_by_column(site);
    if (knobs->vector) {
        weights.buffer = argument_constant(fill_by_column, 0, tensor_bytes(weights_of(site)));
        weights.view = view_dense(view_elements(&weights.view));
    }
    launch_define(launch_plain(site, &window, &weights, MAX(knobs->vector, 1), recipe),
                  "TRANSPOSED", 1);
}

const Family family_conv_plain = {"conv_plain", FOR_OPERATORS(&op_conv2d), CONV_DIRECT,
                                  .plain = true, .build = build_conv};
const Family family_depthwise_plain = {"depthwise_plain", FOR_OPERATORS(&op_depthwise_conv2d),
                                       .plain = true, .build = build_conv};
const Family family_matrix_plain = {"matrix_plain", FOR_OPERATORS(&op_fully_connected, &op_gemm),
                                    .plain = true, .build = build_matrix};
const Family family_transpose_conv_plain = {"transpose_conv_plain",
                                            FOR_OPERATORS(&op_transpose_conv2d), .plain = true,
                                            .build = build_transposed};
const Family family_transpose_conv = {"transpose_conv", FOR_OPERATORS(&op_transpose_conv2d),
                                      .propose = propose_transposed, .build = build_transposed};
