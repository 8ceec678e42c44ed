#include "kernels/families/product/product.h"

ProductSize product_size(const Product *product)
{
    const Window *w = &product->window;
    ProductSize size = {
        .rows = (int64_t)w->batch * w->out_h * w->out_w,
        .columns = w->out_c / w->groups,
        .channels = w->in_c / w->groups,
        .groups = w->groups,
        .word_channels = dtype_is_quantized(product->dtype) ? 4 : 1,
        .pointwise = w->kernel_h == 1 && w->kernel_w == 1 && w->in_h == w->out_h &&
                     w->in_w == w->out_w && w->stride_h == 1 && w->stride_w == 1,
    };
    /* Choose the words per chunk so that padding is needed only in a tap's last word, or to round
     * RGB up to four channels. A pointwise product never gets padded chunks, since an im2col matrix
     * must keep the length that its weights were packed for. */
    bool is_rgb = size.word_channels == 1 && size.channels == 3 && !size.pointwise;
    int32_t whole_words =
        size.channels % size.word_channels == 0 ? size.channels / size.word_channels : 1;
    size.depth = is_rgb || whole_words % 4 == 0 ? 4 : whole_words % 2 == 0 ? 2 : 1;
    /* A shorter chunk that is aligned beats a longer one that has to be gathered. */
    if (!is_rgb && product->alignment >= MAX(size.word_channels, 2))
        size.depth = MIN(size.depth, product->alignment / size.word_channels);
    int chunk_channels = size.depth * size.word_channels;
    size.chunks_per_tap = DIV_UP(size.channels, chunk_channels);
    size.words = (int64_t)w->kernel_h * w->kernel_w * size.chunks_per_tap * size.depth;
    size.gather = (product->alignment | size.channels) % chunk_channels != 0;
    return size;
}

static bool is_transposed(const Knobs *knobs)
{
    return knobs->rows * knobs->columns >= 64 && knobs->split == 1;
}

uint64_t staged_local_bytes(const Knobs *knobs)
{
    int rows = knobs->down * knobs->rows, columns = knobs->across * knobs->columns;
    int padding = 4 * (is_transposed(knobs) ? knobs->stage : rows);
    int stages = 2 * ((rows + columns) * knobs->stage + padding);
    return 4 * (uint64_t)MAX(stages, knobs->split > 1 ? rows * columns * knobs->split : 0);
}

static void lay_out_staged(Launch *launch, const ProductSize *size, const Knobs *knobs)
{
    int items = knobs->across * knobs->down * knobs->split;
    launch_define(launch, "ACROSS", knobs->across);
    launch_define(launch, "DOWN", knobs->down);
    launch_define(launch, "LANES", knobs->split);
    launch_define(launch, "STAGE", knobs->stage);
    launch_define(launch, "TRANSPOSED", is_transposed(knobs));
    launch_items(launch, (int64_t)DIV_UP(size->columns, knobs->across * knobs->columns) * items,
                 DIV_UP(size->rows, knobs->down * knobs->rows), size->groups);
    launch_group(launch, items, 1, 1);
    launch->local_bytes = staged_local_bytes(knobs);
}

static void lay_out_direct(Launch *launch, const Traits *device, const ProductSize *size,
                           bool planar, const Knobs *knobs)
{
    int64_t across = DIV_UP(size->columns, knobs->columns), down = DIV_UP(size->rows, knobs->rows);
    int lanes = MAX(knobs->split, 1);
    launch_define(launch, "SPLIT", lanes > 1);
    /* On a GPU with registers to spare, unrolling by two hides memory latency behind the second
     * chunk's loads. */
    launch_define(launch, "UNROLLED",
                  device->architecture == ARCHITECTURE_OTHER_GPU && size->chunks_per_tap > 1 &&
                      knobs->rows * knobs->columns <= 32);
    launch_items(launch, planar ? down : across, planar ? across : down,
                 (int64_t)size->groups * lanes);
    launch->preferred_width = planar ? 32 : device->architecture == ARCHITECTURE_OTHER_GPU ? 8 : 4;
    if (lanes == 1)
        return;
    launch_group(launch, planar ? knobs->down : knobs->across, planar ? knobs->across : knobs->down,
                 lanes);
    launch_arguments(launch, argument_local(4 * (uint64_t)knobs->across * knobs->down * lanes *
                                            knobs->rows * knobs->columns));
}

static void define_arithmetic(Launch *launch, const Traits *device, const Product *product,
                              const Knobs *knobs, Recipe *recipe)
{
    if (dtype_is_quantized(product->dtype)) {
        launch_define(launch, "DOT", (int)device->dot);
        launch_define(launch, "WEIGHT_ZERO", product->window.weight_zero != 0);
        recipe->arithmetic = dot_product_name(device->dot);
    } else if (knobs->half) {
        launch_define(launch, "HALF_MATH", 1);
        recipe->arithmetic = "half";
        recipe->summation = SUM_IN_HALF;
    }
}

static bool has_dense_channels(const Site *site, const Product *product)
{
    View view =
        product->input.buffer.kind == ARGUMENT_NULL ? site_input_view(site) : product->input.view;
    Run inner = view.count ? view.runs[view.count - 1] : (Run){1, 1};
    return inner.stride == 1 && inner.size % product->window.in_c == 0;
}

void product_input(Launch *launch, Prelude *prelude, const Site *site, const Product *product)
{
    const Window *w = &product->window;
    ProductSize size = product_size(product);
    int width = size.depth * size.word_channels;
    Frame frame = {
        {0, 0, w->batch * w->in_h * w->in_w, w->in_c}, width, size.channels % width != 0};
    launch_define(launch, "PLANAR", product->planar);
    launch_define(launch, "DEPTH", size.depth);
    launch_define(launch, "POINTWISE", size.pointwise);
    if (product->input.buffer.kind == ARGUMENT_NULL)
        prelude_input(prelude, site, &frame);
    else
        prelude_load(prelude, "input", &product->input, &frame);
}

static void launch_operands_of(Launch *launch, const Site *site, const Product *product,
                               const Knobs *knobs)
{
    int vector = knobs->vector;
    ProductSize size = product_size(product);
    Prelude prelude = {0};
    product_input(launch, &prelude, site, product);
    Frame frame = {
        {0, 0, (int32_t)size.rows, product->window.out_c}, vector, size.columns % vector != 0};
    Argument weights = product->weights;
    if (knobs->image) {
        weights.image = packed_weight_image(site->device, product);
        launch_define(launch, "WEIGHT_IMAGE", 1);
    }
    launch_arguments(launch, weights, argument_struct(product->window), argument_int(size.channels),
                     argument_int(size.columns));
    if (frame.ragged && size.groups > 1)
        launch_define(launch, "UNALIGNED", 1);
    if (product->output.buffer.kind == ARGUMENT_NULL) {
        launch_finish(launch, &prelude, site, &frame, true);
        return;
    }
    Finish unused = {0};
    launch_define(launch, "BARE", 1);
    launch_arguments(launch, {ARGUMENT_NULL}, argument_struct(unused));
    prelude_store(&prelude, &product->output, &frame);
    launch_prelude(launch, &prelude);
}

void product_build(const Site *site, const Product *product, const Knobs *knobs, Recipe *recipe)
{
    ProductSize size = product_size(product);
    Launch *launch =
        knobs->stage ? recipe_launch(recipe, "product_staged.cl", "product_staged", product->dtype)
                     : recipe_launch(recipe, "product_direct.cl", "product_direct", product->dtype);
    launch_define(launch, "V", knobs->vector);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "VECTORS", knobs->columns / knobs->vector);
    /* DENSE_CHANNELS keeps an input pointer for each row in registers. There is no room for those
     * when the weights are read two texels at a time, unless the product is pointwise. */
    bool has_room = size.pointwise || !knobs->image || knobs->columns <= TEXEL_ELEMENTS;
    if (is_mali(site->device))
        launch_define(launch, "DENSE_CHANNELS", has_room && has_dense_channels(site, product));
    define_arithmetic(launch, site->device, product, knobs, recipe);
    launch->work =
        (double)size.rows * product->window.out_c * (double)size.words * size.word_channels;
    launch_operands_of(launch, site, product, knobs);
    if (knobs->stage)
        lay_out_staged(launch, &size, knobs);
    else
        lay_out_direct(launch, site->device, &size, product->planar, knobs);
}
