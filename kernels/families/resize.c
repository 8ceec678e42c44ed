#include "ops/operators/resize.h"

#include "kernels/families/support/window.h"

_Static_assert(sizeof(ResizeTaps) == 16, "the kernel reads taps as int4");

static void propose(const Site *site, Variants *variants)
{
    for (int vector = 1; vector <= (site->planar ? 1 : 16); vector *= 2) {
        if (!vector_fits(site, vector, site->output->shape.dims[AXIS_C]))
            continue;
        for (int pixels = 1; pixels <= 4 && pixels * vector <= 32; pixels *= 2) {
            double items = (double)shape_elements(&site->output->shape) / (vector * pixels);
            variants_add(variants, (Knobs){.rows = pixels, .vector = vector},
                         vector_cost(site, vector) * (pixels == 2 ? 1 : 1.1) *
                             idleness_cost(site->device, items));
        }
    }
}

static void fill_taps(const Site *site, int setting, void *data)
{
    (void)setting;
    ResizeTaps *taps = data;
    for (int axis = AXIS_H; axis <= AXIS_W; axis++)
        for (int32_t i = 0; i < site->output->shape.dims[axis]; i++)
            *taps++ = resize_taps(&site->node->params, site->input->dtype, axis,
                                  site->input->shape.dims[axis], i);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Params *params = &site->node->params;
    Window window = images_of(site);
    DType dtype = site->input->dtype;
    int pixels = MAX(knobs->rows, 1), vector = MAX(knobs->vector, 1);
    Launch *launch = recipe_launch(recipe, "resize.cl", "resize", dtype);
    launch_over_tiles(launch, &window, site->planar, 1, pixels, vector);
    launch_define(launch, "TILE_W", pixels);
    launch_define(launch, "CONSTANT_BORDER", params->resize.border == BORDER_CONSTANT);
    if (dtype_is_quantized(dtype))
        launch_define(launch, "WEIGHT_BITS", resize_weight_bits(dtype));
    launch->work = 4 * (double)shape_elements(&site->output->shape);
    uint64_t tap_bytes = ((uint64_t)window.out_h + window.out_w) * sizeof(ResizeTaps);
    launch_arguments(launch, argument_struct(window), argument_constant(fill_taps, 0, tap_bytes),
                     argument_float(params->resize.border_value));
    launch_operands(launch, site, input_frame(&window, vector), output_frame(&window, vector),
                    false);
}

const Family family_resize_plain = {"resize_plain", FOR_OPERATORS(&op_resize_bilinear),
                                    .plain = true, .build = build};
const Family family_resize = {"resize", FOR_OPERATORS(&op_resize_bilinear), .propose = propose,
                              .build = build};
