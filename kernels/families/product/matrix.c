/* fully_connected and gemm: as a tiled product, or for a few rows straight from the weights. */
#include "kernels/families/product/product.h"

#define FEW_ROWS 16

/* The size from which weights are not repacked for a product of few rows. On a board, the second
 * copy would cost more in memory than it saves in time. */
#define LARGE_WEIGHT_BYTES (8u << 20)

static Window window_for(const Site *site)
{
    const Shape *output = &site->output->shape;
    int32_t columns = output->dims[output->rank - 1];
    int32_t rows = (int32_t)(shape_elements(output) / columns);
    return matrix_window(site, rows, (int32_t)(shape_elements(&site->input->shape) / rows),
                         columns);
}

static uint64_t weight_bytes(const Site *site)
{
    return tensor_bytes(weights_of(site));
}

static void propose(const Site *site, Variants *variants)
{
    Product product = product_of(site, window_for(site));
    bool wasteful = !site->node->op->weights_by_column && site->device->unified_memory &&
                    product.window.out_h < FEW_ROWS && weight_bytes(site) >= LARGE_WEIGHT_BYTES;
    if (!has_constant_weights(site) || wasteful)
        return;
    product_propose_direct(site->device, &product, 0, variants);
    product_propose_staged(site->device, &product, 0, variants);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Product product = product_of(site, window_for(site));
    product_build(site, &product, knobs, recipe);
}

static Image2d weight_image(const Site *site, const Knobs *knobs)
{
    (void)knobs;
    Product product = product_of(site, window_for(site));
    return packed_weight_image(site->device, &product);
}

/* Whether the step is a plain matrix product. That includes a 1x1 convolution of one pixel, as a
 * classifier's last layer often is. */
static bool is_matrix(const Site *site)
{
    if (weights_of(site)->shape.rank == 2)
        return true;
    Window w = window_of(site);
    return w.in_h * w.in_w == 1 && w.out_h * w.out_w == 1 && w.kernel_h * w.kernel_w == 1 &&
           w.groups == 1 && w.pad_top == 0 && w.pad_left == 0;
}

static void propose_matvec(const Site *site, Variants *variants)
{
    if (!is_matrix(site))
        return;
    Window w = window_for(site);
    bool packable = has_constant_weights(site);
    int vector = 16, most = site->device->local_bytes ? 128 : 1;
    while (!vector_fits(site, vector, w.in_c))
        vector /= 2;
    for (int rows = 1; rows <= MIN(2 * w.out_h, 4) && (w.out_h <= FEW_ROWS || !packable);
         rows *= 4) {
        double passes = tiles_over(w.out_h, rows);
        for (int split = 1; split <= most; split = MAX(2 * split, 16)) {
            double bytes = (double)weight_bytes(site) * passes * (rows > 1 ? 1.5 : 1) *
                           (split < most && split == 1 ? 4 : 1 + 8.0 * split / w.in_c);
            Knobs knobs = {.rows = rows,
                           .vector = vector,
                           .down = split > 1 ? 128 / split : 0,
                           .split = split};
            variants_add(variants, knobs,
                         pass_cost(site->device,
                                   bytes * idleness_cost(site->device, passes * w.out_c * split)));
        }
    }
}

static void build_matvec(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_for(site);
    Launch *launch = recipe_launch(recipe, "matvec.cl", "matvec", site->input->dtype);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "WIDTH", knobs->vector);
    launch_define(launch, "SPLIT", knobs->split);
    int64_t passes = DIV_UP(window.out_h, knobs->rows);
    launch_items(launch, window.out_c, 1, passes);
    if (knobs->split > 1) {
        launch_define(launch, "DOWN", knobs->down);
        launch_items(launch, knobs->split, window.out_c, passes);
        launch_group(launch, knobs->split, knobs->down, 1);
        launch->local_bytes = sizeof(float) * knobs->rows * knobs->down * (knobs->split + 1);
    }
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_struct(window));
    Place weights = place_of(site, site->node->inputs[INPUT_WEIGHTS]);
    if (knobs->image)
        weights = place_in_image(site, weights);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, 0, window.in_h, window.in_c}, knobs->vector});
    prelude_load(&prelude, "weights", &weights,
                 &(Frame){{0, 0, window.out_c, window.in_c}, knobs->vector});
    launch_finish(launch, &prelude, site, &(Frame){{0, 0, window.out_h, window.out_c}, 1}, false);
}

static Image2d matvec_weight_image(const Site *site, const Knobs *knobs)
{
    bool wasteful = site->device->unified_memory && weight_bytes(site) >= LARGE_WEIGHT_BYTES;
    return wasteful ? (Image2d){0} : unpacked_weight_image(site, knobs);
}

const Family family_matrix = {"matrix", FOR_OPERATORS(&op_fully_connected, &op_gemm),
                              .propose = propose, .build = build, .weight_image = weight_image};
const Family family_matvec = {"matvec",
                              FOR_OPERATORS(&op_fully_connected, &op_conv2d),
                              CONV_GEMM,
                              .propose = propose_matvec,
                              .build = build_matvec,
                              .weight_image = matvec_weight_image};
