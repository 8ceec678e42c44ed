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

Window images_of(const Site *site)
{
    const int32_t *in = site->input->shape.dims, *out = site->output->shape.dims;
    return with_zero_points(site,
                            (Window){in[AXIS_N], in[AXIS_H], in[AXIS_W], in[AXIS_C], out[AXIS_H],
                                     out[AXIS_W], out[AXIS_C], 1, 1, 1, 1, 1, 1, .groups = 1});
}

Window window_of(const Site *site)
{
    const Sliding *sliding = &site->node->params.window;
    Window window = images_of(site);
    window.kernel_h = sliding->kernel.h;
    window.kernel_w = sliding->kernel.w;
    window.stride_h = sliding->stride.h;
    window.stride_w = sliding->stride.w;
    window.dilation_h = sliding->dilation.h;
    window.dilation_w = sliding->dilation.w;
    window.pad_top = sliding->pad.top;
    window.pad_left = sliding->pad.left;
    window.pad_bottom = sliding->pad.bottom;
    window.pad_right = sliding->pad.right;
    window.groups = node_accumulates(site->node) ? site->node->params.conv.groups : 1;
    return window;
}

Window matrix_window(const Site *site, int32_t rows, int32_t depth, int32_t columns)
{
    return with_zero_points(
        site, (Window){1, rows, 1, depth, rows, 1, columns, 1, 1, 1, 1, 1, 1, .groups = 1});
}

void launch_over_tiles(Launch *launch, const Window *window, bool planar, int tile_h, int tile_w,
                       int vector)
{
    launch_define(launch, "PLANAR", planar);
    launch_define(launch, "V", vector);
    int64_t down = DIV_UP(window->out_h, tile_h), across = DIV_UP(window->out_w, tile_w);
    if (planar)
        launch_items(launch, across, down, (int64_t)window->batch * window->out_c);
    else
        launch_items(launch, window->out_c / vector, across, window->batch * down);
    launch->preferred_width = 32;
}

void launch_over_rows(Launch *launch, const Site *site, int64_t rows, int32_t columns, int vector)
{
    launch_define(launch, "PLANAR", site->planar);
    launch_define(launch, "V", vector);
    launch_items(launch, site->planar ? rows : columns / vector,
                 site->planar ? columns / vector : rows, 1);
}

Frame input_frame(const Window *w, int width)
{
    return (Frame){{w->batch, w->in_h, w->in_w, w->in_c}, width};
}

Frame output_frame(const Window *w, int width)
{
    return (Frame){{w->batch, w->out_h, w->out_w, w->out_c}, width};
}

Frame row_frame(const Shape *shape, int width)
{
    int32_t columns = last_dimension(shape);
    return (Frame){{0, 0, (int32_t)(shape_elements(shape) / columns), columns}, width};
}

void launch_operands(Launch *launch, const Site *site, Frame input, Frame output, bool clamped)
{
    Prelude prelude = {0};
    prelude_input(&prelude, site, &input);
    prelude_output(&prelude, site, &output, clamped);
    launch_prelude(launch, &prelude);
}

Bounds bounds_of(RealRange reals, const Tensor *tensor)
{
    if (!dtype_is_quantized(tensor->dtype))
        return (Bounds){reals.low, reals.high};
    return (Bounds){reals.low, reals.high, tensor->quant.zero_point,
                    quantize_real(reals.low, tensor->dtype, tensor->quant),
                    quantize_real(reals.high, tensor->dtype, tensor->quant)};
}

Bounds site_bounds(const Site *site)
{
    RealRange reals = activation_bounds(site->node->params.activation);
    const Node *clamp = site_leading_clamp(site);
    if (clamp) {
        const MapParams *ends = &clamp->params.map;
        reals =
            (RealRange){CLAMP(reals.low, ends->a, ends->b), CLAMP(reals.high, ends->a, ends->b)};
    }
    return bounds_of(reals, site->output);
}

Factor factor_of(Multiplier multiplier)
{
    return (Factor){multiplier.fraction, multiplier.exponent};
}

int view_alignment(const View *view)
{
    int32_t sizes = view->offset | 16;
    for (int i = 0; i < view->count; i++)
        sizes |= i == view->count - 1 && view->runs[i].stride == 1 ? view->runs[i].size
                 : i == view->count - 1                            ? 1
                                                                   : view->runs[i].stride;
    return sizes & -sizes;
}

bool vector_fits(const Site *site, int vector, int64_t length)
{
    /* Loads of more than 128 bits halve a Mali's bandwidth. */
    return length % vector == 0 && (site->device->architecture == ARCHITECTURE_CPU ||
                                    vector * dtype_size(site->input->dtype) <= 16);
}

void propose_vectors(const Site *site, int64_t length, Variants *variants)
{
    for (int vector = 2; vector <= 16; vector *= 2)
        if (vector_fits(site, vector, length))
            variants_add(variants, (Knobs){.vector = vector}, vector_cost(site, vector));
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

double launch_cost(const Traits *device)
{
    return 1e6 * device->compute_units;
}
