#include "kernels/families/support/window.h"
#include "ops/operators/resize.h"

_Static_assert(sizeof(CubicTaps) == 32, "the kernel reads taps as two int4");

static void propose(const Site *site, Variants *variants)
{
    if (!site->planar)
        propose_vectors(site, site->output->shape.dims[AXIS_C], variants);
}

static void fill_taps(const Site *site, int setting, void *data)
{
    (void)setting;
    CubicTaps *taps = data;
    for (int axis = AXIS_H; axis <= AXIS_W; axis++)
        for (int32_t i = 0; i < site->output->shape.dims[axis]; i++)
            *taps++ = cubic_taps(&site->node->params, axis, site->input->shape.dims[axis], i);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = images_of(site);
    int vector = MAX(knobs->vector, 1);
    Launch *launch = recipe_launch(recipe, "bicubic.cl", "bicubic", site->input->dtype);
    launch_over_tiles(launch, &window, site->planar, 1, 1, vector);
    launch->work = 16 * (double)shape_elements(&site->output->shape);
    uint64_t tap_bytes = ((uint64_t)window.out_h + window.out_w) * sizeof(CubicTaps);
    launch_arguments(launch, argument_struct(window), argument_constant(fill_taps, 0, tap_bytes));
    launch_operands(launch, site, input_frame(&window, vector), output_frame(&window, vector),
                    false);
}

const Family family_bicubic_plain = {"bicubic_plain", FOR_OPERATORS(&op_resize_bicubic),
                                     .plain = true, .build = build};
const Family family_bicubic = {"bicubic", FOR_OPERATORS(&op_resize_bicubic), .propose = propose,
                               .build = build};
