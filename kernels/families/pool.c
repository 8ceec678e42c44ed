#include "kernels/families/support/window.h"

#define MAX_UNROLLED_TAPS 49

static void propose(const Site *site, Variants *variants)
{
    Window window = window_of(site);
    double taps = (double)window.kernel_h * window.kernel_w;
    for (int vector = 1; vector <= (site->planar ? 1 : 16); vector *= 2) {
        if (!vector_fits(site, vector, window.out_c))
            continue;
        double items = (double)shape_elements(&site->output->shape) / vector;
        double cost = vector_cost(site, vector);
        variants_add(variants, (Knobs){.vector = vector},
                     cost * idleness_cost(site->device, items));
        for (int split = 8; split <= 128 && split <= taps / 2 && site->device->local_bytes;
             split *= 2)
            variants_add(variants,
                         (Knobs){.vector = vector, .across = MIN(8, 256 / split), .split = split},
                         1.2 * cost * idleness_cost(site->device, items * split));
    }
}

static void lay_out_shared(Launch *launch, const Window *window, const Knobs *knobs)
{
    launch_define(launch, "V", knobs->vector);
    launch_items(launch, window->out_c / knobs->vector, knobs->split,
                 (int64_t)window->batch * window->out_h * window->out_w);
    launch_group(launch, knobs->across, knobs->split, 1);
    launch_arguments(launch, argument_local(4 * knobs->vector * knobs->across * knobs->split));
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_of(site);
    Bounds bounds = site_bounds(site);
    Launch *launch =
        recipe_launch(recipe, "pool.cl", knobs->split ? "pool_shared" : "pool", site->input->dtype);
    launch_define(launch, "AVERAGE", site->node->op == &op_avg_pool2d);
    launch_arguments(launch, argument_struct(window), argument_struct(bounds),
                     argument_int(site->node->params.pool.count_pad));
    int vector = MAX(knobs->vector, 1);
    launch_operands(launch, site, input_frame(&window, vector), output_frame(&window, vector),
                    true);
    double taps = (double)window.kernel_h * window.kernel_w;
    launch->work = taps * (double)shape_elements(&site->output->shape);
    if (knobs->split) {
        lay_out_shared(launch, &window, knobs);
        return;
    }
    launch_over_tiles(launch, &window, site->planar, 1, 1, vector);
    if (knobs->vector && taps <= MAX_UNROLLED_TAPS) {
        launch_define(launch, "KERNEL_H", window.kernel_h);
        launch_define(launch, "KERNEL_W", window.kernel_w);
    }
}

static const Operator *const OPS[] = {&op_avg_pool2d, &op_max_pool2d, NULL};

const Family family_pool_plain = {"pool_plain", OPS, .plain = true, .build = build};
const Family family_pool = {"pool", OPS, .propose = propose, .build = build};
