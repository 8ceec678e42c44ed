#include "kernels/families/support/window.h"

#include <math.h>

static Window with_zero_points(const Site *site, Window window)
{
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    if (dtype_is_quantized(site->input->dtype)) {
        window.in_zero = site->input->quant.zero_point;
        window.weight_zero = weights ? weights->quant.zero_point : 0;
    }
    return window;
}

Window window_of(const Site *site)
{
    const Params *params = &site->node->params;
    const int32_t *in = site->input->shape.dims, *out = site->output->shape.dims;
    return with_zero_points(site, (Window){
                                      .batch = in[AXIS_N],
                                      .in_h = in[AXIS_H],
                                      .in_w = in[AXIS_W],
                                      .in_c = in[AXIS_C],
                                      .out_h = out[AXIS_H],
                                      .out_w = out[AXIS_W],
                                      .out_c = out[AXIS_C],
                                      .kernel_h = MAX(params->kernel.h, 1),
                                      .kernel_w = MAX(params->kernel.w, 1),
                                      .stride_h = MAX(params->stride.h, 1),
                                      .stride_w = MAX(params->stride.w, 1),
                                      .dilation_h = MAX(params->dilation.h, 1),
                                      .dilation_w = MAX(params->dilation.w, 1),
                                      .pad_top = params->pad.top,
                                      .pad_left = params->pad.left,
                                      .pad_bottom = params->pad.bottom,
                                      .pad_right = params->pad.right,
                                      .groups = MAX(params->groups, 1),
                                  });
}

Window matrix_window(const Site *site, int32_t rows, int32_t depth, int32_t columns)
{
    return with_zero_points(
        site, (Window){1, rows, 1, depth, rows, 1, columns, 1, 1, 1, 1, 1, 1, .groups = 1});
}

void launch_over_tiles(Launch *launch, const Window *window, Layout layout, int tile_h, int tile_w,
                       int vector)
{
    launch_define(launch, "NCHW", layout == LAYOUT_NCHW);
    launch_define(launch, "V", vector);
    int64_t down = DIV_UP(window->out_h, tile_h), across = DIV_UP(window->out_w, tile_w);
    if (layout == LAYOUT_NCHW)
        launch_items(launch, across, down, (int64_t)window->batch * window->out_c);
    else
        launch_items(launch, window->out_c / vector, across, window->batch * down);
    launch->preferred_width = 32;
}

Bounds bounds_of(Activation activation, DType dtype, Quant quant)
{
    RealRange reals = activation_bounds(activation);
    if (!dtype_is_quantized(dtype) || quant.scale == 0)
        return (Bounds){reals.low, reals.high};
    CodeRange codes = activation_codes(activation, dtype, quant);
    return (Bounds){reals.low, reals.high, quant.zero_point, codes.low, codes.high};
}

Factor factor_of(Multiplier multiplier)
{
    return (Factor){multiplier.fraction, multiplier.exponent};
}

bool vector_fits(const Site *site, int vector, int64_t length)
{
    /* Loads of more than 128 bits halve a Mali's bandwidth. */
    return length % vector == 0 && (site->device->architecture == ARCHITECTURE_CPU ||
                                    vector * dtype_size(site->input->dtype) <= 16);
}

double tiles_over(int64_t length, int64_t size)
{
    int64_t tiles = DIV_UP(length, size);
    return (double)tiles;
}

double vector_cost(const Site *site, int vector)
{
    int ideal = site->device->architecture == ARCHITECTURE_CPU ? 16 : 4;
    return vector < ideal ? sqrt((double)ideal / vector) : 1 + 0.1 * log2((double)vector / ideal);
}

double idleness_cost(const Traits *device, double items)
{
    double wanted = device->architecture == ARCHITECTURE_CPU ? 4 : is_mali(device) ? 256 : 512;
    return sqrt(MAX(wanted * device->compute_units / items, 1));
}
