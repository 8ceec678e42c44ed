#include "kernels/families/support/finish.h"

#define MAX_TAPS 49
#define MAX_SPAN 20 /* the longest side of the input that one work-item's unrolled loops cover */

static int span_of(int tile, int stride, int kernel, int dilation)
{
    return (int)MIN((int64_t)(tile - 1) * stride + (int64_t)(kernel - 1) * dilation + 1, INT32_MAX);
}

/* Whether to keep only one row of weights in registers at a time. A Mali has 64 registers, and 3x3
 * weights for four channels would take 36. */
static bool goes_by_rows(const Site *site, const Window *w, int vector)
{
    return is_mali(site->device) && w->kernel_h * w->kernel_w * vector > 25;
}

static void propose_tile(const Site *site, const Window *w, Knobs knobs, Variants *variants)
{
    int span_h = span_of(knobs.height, w->stride_h, w->kernel_h, w->dilation_h);
    int span_w = span_of(knobs.rows, w->stride_w, w->kernel_w, w->dilation_w);
    int pixels = knobs.height * knobs.rows, taps = w->kernel_h * w->kernel_w;
    if (MAX(span_h, span_w) > MAX_SPAN ||
        (pixels > 8 && site->device->architecture == ARCHITECTURE_CPU) ||
        pixels * knobs.vector > MIN(site->device->max_tile / 2, 64) ||
        (pixels > 1 && (knobs.height > w->out_h || knobs.rows > w->out_w)))
        return;
    double items = (double)w->batch * tiles_over(w->out_h, knobs.height) *
                   tiles_over(w->out_w, knobs.rows) * w->out_c / knobs.vector;
    double loads = MIN(span_h * span_w, pixels * taps) + taps,
           registers = (pixels + taps) * knobs.vector;
    if (goes_by_rows(site, w, knobs.vector)) {
        loads = w->kernel_h * knobs.height * MIN(span_w, knobs.rows * w->kernel_w) + taps;
        registers = (pixels + w->kernel_w) * knobs.vector;
    }
    double per_item = (2 * loads + taps * pixels) * knobs.vector * (1 + registers / 400);
    /* Wider vectors cost double on a Mali, which holds each channel in a register of its own
     * whatever its type in memory. */
    if (is_mali(site->device) && knobs.vector > 4)
        per_item *= 2;
    variants_add(variants, knobs,
                 items * per_item * vector_cost(site, knobs.vector) *
                     idleness_cost(site->device, items));
}

static void propose(const Site *site, Variants *variants)
{
    static const Size2 TILES[] = {{1, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4},
                                  {4, 2}, {4, 1}, {4, 4}, {8, 2}, {8, 1}};
    Window window = window_of(site);
    if (site->node->params.conv.multiplier != 1 ||
        (int64_t)window.kernel_h * window.kernel_w > MAX_TAPS)
        return;
    for (int vector = 1; vector <= (site->planar ? 1 : 16); vector *= 2) {
        bool is_narrow = vector < 4 && !site->planar && window.out_c % (2 * vector) == 0;
        if (is_narrow || !vector_fits(site, vector, window.out_c))
            continue;
        for (size_t i = 0; i < COUNT_OF(TILES); i++)
            propose_tile(site, &window,
                         (Knobs){.height = TILES[i].h, .rows = TILES[i].w, .vector = vector},
                         variants);
    }
}

static Launch *launch_tiles(const Site *site, const Knobs *knobs, const char *file,
                            const char *kernel, Recipe *recipe)
{
    Window window = window_of(site);
    Launch *launch = recipe_launch(recipe, file, kernel, site->input->dtype);
    launch_over_tiles(launch, &window, site->planar, knobs->height, knobs->rows, knobs->vector);
    launch_define(launch, "TILE_H", knobs->height);
    launch_define(launch, "TILE_W", knobs->rows);
    launch_define(launch, "KERNEL_H", window.kernel_h);
    launch_define(launch, "KERNEL_W", window.kernel_w);
    launch_define(launch, "STRIDE_H", window.stride_h);
    launch_define(launch, "STRIDE_W", window.stride_w);
    launch_define(launch, "DILATION_H", window.dilation_h);
    launch_define(launch, "DILATION_W", window.dilation_w);
    launch->work = (double)node_work(site->graph, site->node).macs;
    return launch;
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_of(site);
    Launch *launch = launch_tiles(site, knobs, "depthwise.cl", "depthwise", recipe);
    launch_define(launch, "BY_ROWS", goes_by_rows(site, &window, knobs->vector));
    launch_arguments(launch, argument_struct(window));
    Prelude prelude = {0};
    Frame input = input_frame(&window, knobs->vector),
          output = output_frame(&window, knobs->vector);
    Place weights = weights_by_column(site);
    if (knobs->image)
        weights = place_in_image(site, weights);
    prelude_input(&prelude, site, &input);
    prelude_weights(&prelude, &weights, &window, knobs->vector);
    launch_finish(launch, &prelude, site, &output, false);
}

/* For 8-bit 3x3 layers, offers the dot-product kernel with each of the depthwise family's
 * four-channel tiles. */
static void propose_dot(const Site *site, Variants *variants)
{
    Window w = window_of(site);
    View input = site_input_view(site);
    if (!dtype_is_quantized(site->input->dtype) || !has_constant_weights(site) ||
        view_alignment(&input) < 4 || site->device->architecture == ARCHITECTURE_CPU ||
        w.kernel_h != 3 || w.kernel_w != 3 || w.dilation_h != 1 || w.dilation_w != 1)
        return;
    Variants tiles = {0};
    propose(site, &tiles);
    /* With a dot-product instruction, each costs just more than the same tile in the depthwise
     * family. So the tuner tries it early, but it is not the default, since it has not been
     * measured on a Mali. */
    double factor = site->device->dot == DOT_MULTIPLY ? 4 : 1.01;
    for (int i = 0; i < tiles.count; i++)
        if (tiles.items[i].knobs.vector == 4)
            variants_add(variants, tiles.items[i].knobs, factor * tiles.items[i].cost);
    free(tiles.items);
}

static void fill_tap_rows(const Site *site, int setting, void *data)
{
    (void)setting;
    const uint8_t *weights = weights_of(site)->data;
    size_t channels = site->output->shape.dims[AXIS_C];
    for (size_t tap = 0; tap < 9; tap++)
        for (size_t c = 0; c < channels; c++)
            ((uint8_t *)data)[4 * (tap / 3 * channels + c) + tap % 3] = weights[tap * channels + c];
}

static Image2d tap_row_image(const Site *site, const Knobs *knobs)
{
    (void)knobs;
    return image2d_of_size(site->device, DTYPE_I32,
                           site->output->shape.dims[AXIS_C] / TEXEL_ELEMENTS, 3);
}

static void build_dot(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window window = window_of(site);
    Launch *launch = launch_tiles(site, knobs, "depthwise_dot.cl", "depthwise_dot", recipe);
    launch_define(launch, "DOT", (int)site->device->dot);
    launch_define(launch, "WEIGHT_ZERO", window.weight_zero != 0);
    recipe->arithmetic = dot_product_name(site->device->dot);
    Argument weights = argument_constant(fill_tap_rows, 0, 12 * (uint64_t)window.out_c);
    if (knobs->image) {
        weights.image = tap_row_image(site, knobs);
        launch_define(launch, "WEIGHT_IMAGE", 1);
    }
    launch_arguments(launch, weights, argument_struct(window));
    Prelude prelude = {0};
    Frame input = input_frame(&window, 4), output = output_frame(&window, 4);
    prelude_input(&prelude, site, &input);
    launch_finish(launch, &prelude, site, &output, true);
}

const Family family_depthwise_dot = {"depthwise_dot", FOR_OPERATORS(&op_depthwise_conv2d),
                                     .propose = propose_dot, .build = build_dot,
                                     .weight_image = tap_row_image};
const Family family_depthwise = {"depthwise", FOR_OPERATORS(&op_depthwise_conv2d),
                                 .propose = propose, .build = build,
                                 .weight_image = unpacked_weight_image};
