/* The baseline kernels of the operators that have weights. */
#include "kernels/families/support/epilogue.h"
#include "kernels/plan/placement.h"

static Launch *plain_launch(const Site *site, const char *kernel, const Window *window,
                            Layout layout, Recipe *recipe)
{
    Launch *launch = recipe_launch(recipe, "plain.cl", kernel, site->input->dtype);
    launch_over_tiles(launch, window, layout, 1, 1, 1);
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_input(site, INPUT_DATA), argument_input(site, INPUT_WEIGHTS),
                     argument_input(site, INPUT_BIAS), argument_int(bias_of(site) != NULL),
                     argument_struct(*window));
    launch_epilogue(launch, site, TABLE_DENSE);
    return launch;
}

static void build_conv(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Window window = window_of(site);
    int depth = window.in_c / window.groups;
    Launch *launch = plain_launch(site, "conv_plain", &window, site->layout, recipe);
    launch_arguments(launch, argument_int(window.kernel_h * window.kernel_w * depth),
                     argument_int(depth));
}

static void build_depthwise(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Window window = window_of(site);
    window.groups = window.in_c;
    bool by_channel = site->node->params.weights_chw;
    Launch *launch = plain_launch(site, "conv_plain", &window, site->layout, recipe);
    launch_arguments(launch, argument_int(by_channel ? window.kernel_h * window.kernel_w : 1),
                     argument_int(by_channel ? 1 : window.out_c));
}

static void build_matrix(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    const int32_t *in = site->input->shape.dims, *out = site->output->shape.dims;
    int32_t depth = (int32_t)(shape_elements(&site->input->shape) / out[0]);
    Window window = matrix_window(site, out[0], depth, out[1]);
    bool is_gemm = site->node->op == &op_gemm;
    int pixels = is_stored_logically(site->graph, site->input) ? 1 : in[AXIS_H] * in[AXIS_W];
    Launch *launch = plain_launch(site, "matrix_plain", &window, LAYOUT_NHWC, recipe);
    launch_arguments(launch, argument_int(is_gemm ? 1 : depth), argument_int(is_gemm ? out[1] : 1),
                     argument_int(pixels));
}

const Family family_conv_plain = {"conv_plain", FOR_OPERATORS(&op_conv2d), CONV_DIRECT,
                                  .plain = true, .build = build_conv};
const Family family_depthwise_plain = {"depthwise_plain", FOR_OPERATORS(&op_depthwise_conv2d),
                                       .plain = true, .build = build_depthwise};
const Family family_matrix_plain = {"matrix_plain", FOR_OPERATORS(&op_fully_connected, &op_gemm),
                                    .plain = true, .build = build_matrix};
