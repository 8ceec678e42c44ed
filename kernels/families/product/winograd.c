/* Winograd convolution: F(2x2,3x3), F(4x4,3x3) and F(2x2,5x5). It transforms the input, runs a
 * grouped matrix product with one group for each point of the patch, and transforms the result. The
 * product is in float whatever the tensors' type. */
#include <math.h>

#include "kernels/families/product/product.h"

#define MAX_SPAN 6

static int span_of(const Site *site, int tile)
{
    return tile + site->node->params.window.kernel.h - 1;
}

static int64_t tile_count(const Window *w, int tile)
{
    return (int64_t)w->batch * DIV_UP(w->out_h, tile) * DIV_UP(w->out_w, tile);
}

static Product middle_product(const Site *site, int tile);

/* Winograd's filter transform matrix G. Row i evaluates the filter, as a polynomial, at point i,
 * divided by that point's interpolation divisor. The last row is the point at infinity. */
static void filter_transform(int span, int taps, double ret[MAX_SPAN][MAX_SPAN])
{
    static const double POINTS[] = {0, 1, -1, 2, -2};
    static const double DIVISORS[][5] = {{1, 2, 2}, {4, -6, -6, 24, 24}};
    for (int i = 0; i < span; i++)
        for (int k = 0; k < taps; k++)
            ret[i][k] = i == span - 1 ? k == taps - 1 : pow(POINTS[i], k) / DIVISORS[span == 6][i];
}

static void transform_filter(const Site *site, int span, double transform[MAX_SPAN][MAX_SPAN],
                             int32_t filter, int32_t channel, float *ret)
{
    const Tensor *weights = weights_of(site);
    int taps = weights->shape.dims[1], channels = weights->shape.dims[3];
    double halfway[MAX_SPAN][MAX_SPAN] = {{0}};
    for (int tap = 0; tap < taps * taps; tap++) {
        int64_t index = ((int64_t)filter * taps * taps + tap) * channels + channel;
        double weight = element_get(weights->dtype, weights->data, index);
        for (int i = 0, ky = tap / taps, kx = tap % taps; i < span; i++)
            halfway[i][kx] += transform[i][ky] * weight;
    }
    for (int i = 0; i < span; i++) {
        for (int j = 0; j < span; j++) {
            double sum = 0;
            for (int kx = 0; kx < taps; kx++)
                sum += halfway[i][kx] * transform[j][kx];
            *ret++ = (float)sum;
        }
    }
}

static void fill_weights(const Site *site, int tile, void *data)
{
    Product product = middle_product(site, tile);
    ProductSize size = product_size(&product);
    int span = span_of(site, tile);
    double transform[MAX_SPAN][MAX_SPAN] = {{0}};
    filter_transform(span, site->node->params.window.kernel.h, transform);
    size_t point_stride = packed_weight_index(&size, 1, 0, 0);
    /* A block of filters at a time keeps the writes within few cache lines. */
    for (int32_t first = 0; first < size.columns; first += WEIGHT_BLOCK) {
        for (int32_t channel = 0; channel < size.channels; channel++) {
            for (int32_t filter = first; filter < MIN(first + WEIGHT_BLOCK, size.columns);
                 filter++) {
                float points[MAX_SPAN * MAX_SPAN] = {0};
                transform_filter(site, span, transform, filter, channel, points);
                float *target = (float *)data + packed_weight_index(&size, 0, filter, channel);
                for (int point = 0; point < size.groups; point++)
                    target[point * point_stride] = points[point];
            }
        }
    }
}

static Place scratch_floats(int slot, int64_t count)
{
    return (Place){argument_scratch(slot, sizeof(float) * count), DTYPE_F32, view_dense(count)};
}

static Product middle_product(const Site *site, int tile)
{
    Window w = window_of(site);
    int points = span_of(site, tile) * span_of(site, tile);
    int64_t tiles = tile_count(&w, tile);
    Product product = {DTYPE_F32,
                       matrix_window(site, (int32_t)tiles, points * w.in_c, points * w.out_c),
                       .alignment = 16};
    product.window.groups = points;
    product.input = scratch_floats(0, tiles * points * w.in_c);
    product.output = scratch_floats(1, tiles * points * w.out_c);
    product.weights = argument_constant(fill_weights, tile, packed_weight_bytes(&product));
    return product;
}

static bool applies(const Site *site, const Window *w)
{
    return dtype_is_float(site->input->dtype) && has_constant_weights(site) && w->groups == 1 &&
           w->kernel_h == w->kernel_w && (w->kernel_h == 3 || w->kernel_h == 5) &&
           w->stride_h == 1 && w->stride_w == 1 && w->dilation_h == 1 && w->dilation_w == 1;
}

static void propose(const Site *site, Variants *variants)
{
    Window w = window_of(site);
    for (int tile = 2; applies(site, &w) && span_of(site, tile) <= MAX_SPAN; tile += 2) {
        if ((double)tile_count(&w, tile) * MAX_SPAN * MAX_SPAN * MAX(w.in_c, w.out_c) >
            MAX_ELEMENTS)
            continue;
        Product product = middle_product(site, tile);
        double extra = pass_cost(site->device, 2 * (double)product.input.buffer.bytes) +
                       pass_cost(site->device, 2 * (double)product.output.buffer.bytes);
        int first = variants->count;
        product_propose_direct(site->device, &product, extra, variants);
        product_propose_staged(site->device, &product, extra, variants);
        for (int i = first; i < variants->count; i++)
            variants->items[i].knobs.tile = tile;
    }
}

/* The channels per work-item in the transforms. A patch takes up to 36 registers for each channel,
 * so only a CPU has room for vectors. */
static int transform_vector(const Site *site, int32_t channels)
{
    return site->device->architecture == ARCHITECTURE_CPU && !site->planar && channels % 8 == 0 ? 8
                                                                                                : 1;
}

static Launch *transform_launch(const Site *site, const char *kernel, const Window *window,
                                int tile, int vector, Recipe *recipe)
{
    int span = span_of(site, tile);
    Launch *launch = recipe_launch(recipe, "winograd.cl", kernel, site->input->dtype);
    launch_define(launch, "TILE", tile);
    launch_define(launch, "SPAN", span);
    launch_over_tiles(launch, window, site->planar, tile, tile, vector);
    launch->work = (double)tile_count(window, tile) * window->out_c * span * span;
    return launch;
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Product product = middle_product(site, knobs->tile);
    Window window = window_of(site), over_input = window;
    over_input.out_c = window.in_c;
    Frame input = input_frame(&window, transform_vector(site, window.in_c));
    Launch *launch =
        transform_launch(site, "winograd_input", &over_input, knobs->tile, input.width, recipe);
    launch_arguments(launch, argument_struct(over_input), product.input.buffer);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &input);
    launch_prelude(launch, &prelude);

    product_build(site, &product, knobs, recipe);

    Frame output = output_frame(&window, transform_vector(site, window.out_c));
    launch = transform_launch(site, "winograd_output", &window, knobs->tile, output.width, recipe);
    launch_arguments(launch, product.output.buffer, argument_struct(window));
    launch_finish(launch, &(Prelude){0}, site, &output, false);
    recipe->summation = SUM_BY_WINOGRAD;
}

static Image2d weight_image(const Site *site, const Knobs *knobs)
{
    Product product = middle_product(site, knobs->tile);
    return packed_weight_image(site->device, &product);
}

const Family family_conv_winograd = {"conv_winograd", FOR_OPERATORS(&op_conv2d),
                                     CONV_WINOGRAD,   .propose = propose,
                                     .build = build,  .weight_image = weight_image};
