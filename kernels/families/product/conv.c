/* conv2d as a product: direct, through an im2col matrix, or as an implicit GEMM in local memory. */
#include "kernels/families/product/product.h"

static Product conv_product(const Site *site)
{
    return product_of(site, window_of(site));
}

static void propose_direct(const Site *site, Variants *variants)
{
    Product product = conv_product(site);
    if (has_constant_weights(site))
        product_propose_direct(site->device, &product, 0, variants);
}

static void propose_staged(const Site *site, Variants *variants)
{
    Product product = conv_product(site);
    if (has_constant_weights(site))
        product_propose_staged(site->device, &product, 0, variants);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Product product = conv_product(site);
    product_build(site, &product, knobs, recipe);
}

static Image2d weight_image(const Site *site, const Knobs *knobs)
{
    (void)knobs;
    Product product = conv_product(site);
    return packed_weight_image(site->device, &product);
}

/* Rewrites a convolution as a product over its im2col matrix, whose rows follow the packed weights'
 * order. A pointwise convolution's input is that matrix already. False if the matrix would be too
 * large. */
static bool unfold(const Product *product, Product *ret)
{
    ProductSize size = product_size(product);
    *ret = *product;
    if (size.pointwise)
        return true;
    const Window *w = &product->window;
    int64_t length = size.words * size.word_channels * size.groups;
    if ((double)length * (double)size.rows > MAX_ELEMENTS)
        return false;
    ret->window = (Window){w->batch,   w->out_h,
                           w->out_w,   (int)length,
                           w->out_h,   w->out_w,
                           w->out_c,   1,
                           1,          1,
                           1,          1,
                           1,          .groups = w->groups,
                           w->in_zero, w->weight_zero};
    Shape shape = {4, {w->batch, w->out_h, w->out_w, (int32_t)length}};
    ret->input = (Place){argument_scratch(0, shape_elements(&shape) * dtype_size(product->dtype)),
                         product->dtype,
                         view_in_layout(&shape, product->planar ? LAYOUT_NCHW : LAYOUT_NHWC)};
    ret->alignment = view_alignment(&ret->input.view);
    return true;
}

static void propose_gemm(const Site *site, Variants *variants)
{
    Product product = conv_product(site), unfolded;
    if (!has_constant_weights(site) || !unfold(&product, &unfolded))
        return;
    double bytes = (double)unfolded.input.buffer.bytes;
    product_propose_direct(site->device, &unfolded, bytes ? pass_cost(site->device, 3 * bytes) : 1,
                           variants);
}

static void build_gemm(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Product product = conv_product(site), unfolded;
    unfold(&product, &unfolded);
    ProductSize size = product_size(&product);
    if (!size.pointwise) {
        int64_t chunks = size.words / size.depth;
        Launch *launch = recipe_launch(recipe, "im2col.cl", "im2col", product.dtype);
        launch_items(launch, site->planar ? size.rows : chunks, site->planar ? chunks : size.rows,
                     size.groups);
        launch_arguments(launch, argument_struct(product.window), unfolded.input.buffer);
        Prelude prelude = {0};
        product_input(launch, &prelude, site, &product);
        launch_prelude(launch, &prelude);
    }
    product_build(site, &unfolded, knobs, recipe);
}

const Family family_conv_direct = {"conv_direct",  FOR_OPERATORS(&op_conv2d),
                                   CONV_DIRECT,    .propose = propose_direct,
                                   .build = build, .weight_image = weight_image};
const Family family_conv_gemm = {"conv_gemm",         FOR_OPERATORS(&op_conv2d),
                                 CONV_GEMM,           .propose = propose_gemm,
                                 .build = build_gemm, .weight_image = weight_image};
const Family family_conv_staged = {"conv_staged",  FOR_OPERATORS(&op_conv2d),
                                   CONV_GEMM,      .propose = propose_staged,
                                   .build = build, .weight_image = weight_image};
