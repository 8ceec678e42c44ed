/* Repacks a node's weights for the product kernels, once. */
#include <string.h>

#include "kernels/families/product/product.h"

uint64_t packed_weight_bytes(const Product *product)
{
    ProductSize size = product_size(product);
    return (uint64_t)size.groups * ROUND_UP(size.columns, WEIGHT_BLOCK) * size.words *
           size.word_channels * dtype_size(product->dtype);
}

Image2d packed_weight_image(const Traits *device, const Product *product)
{
    ProductSize size = product_size(product);
    int64_t columns = (int64_t)size.groups * ROUND_UP(size.columns, WEIGHT_BLOCK);
    Image2d image = image2d_of_size(device, size.word_channels > 1 ? DTYPE_I32 : product->dtype,
                                    columns / TEXEL_ELEMENTS, size.words);
    image.strip = WEIGHT_BLOCK / TEXEL_ELEMENTS;
    return image;
}

size_t packed_weight_index(const ProductSize *size, int32_t group, int32_t column, int64_t position)
{
    size_t block = (size_t)group * DIV_UP(size->columns, WEIGHT_BLOCK) + column / WEIGHT_BLOCK;
    int shift = size->word_channels == 4 ? 2 : 0;
    size_t word =
        (block * size->words + (position >> shift)) * WEIGHT_BLOCK + column % WEIGHT_BLOCK;
    return (word << shift) + (position & (size->word_channels - 1));
}

/* The node's weights as [filter][tap][channel], whatever their order in memory. */
typedef struct {
    const Tensor *tensor;
    ProductSize size;
    int32_t filters, taps, channels;
    size_t filter_stride, depth_stride;
} Filters;

static Filters filters_of(const Site *site, int32_t padded_channels)
{
    const Tensor *weights = weights_of(site);
    bool by_columns = site->node->op->weights_by_column;
    int32_t count = weights->shape.dims[by_columns];
    int32_t depth = (int32_t)(shape_elements(&weights->shape) / count);
    Window window =
        weights->shape.rank == 4 ? window_of(site) : matrix_window(site, 1, depth, count);
    int32_t channels = window.in_c / window.groups;
    window.in_c = padded_channels * window.groups;
    return (Filters){weights,
                     product_size(&(Product){weights->dtype, window}),
                     count,
                     window.kernel_h * window.kernel_w,
                     channels,
                     by_columns ? 1 : depth,
                     by_columns ? count : 1};
}

static void pack_filter(const Filters *filters, int32_t filter, void *data)
{
    const ProductSize *size = &filters->size;
    const void *source = filters->tensor->data;
    size_t element = dtype_size(filters->tensor->dtype), from = filter * filters->filter_stride;
    int64_t tap_length = (int64_t)size->chunks_per_tap * size->depth * size->word_channels;
    int32_t group = filter / size->columns, column = filter % size->columns;
    for (int32_t tap = 0; tap < filters->taps; tap++) {
        for (int32_t c = 0; c < filters->channels; c++, from += filters->depth_stride) {
            size_t to = packed_weight_index(size, group, column, tap * tap_length + c);
            if (element == 4)
                ((float *)data)[to] = ((const float *)source)[from];
            else if (element == 2)
                ((uint16_t *)data)[to] = ((const uint16_t *)source)[from];
            else
                ((uint8_t *)data)[to] = ((const uint8_t *)source)[from];
        }
    }
}

/* Padding is filled with the weights' zero point, so that it adds nothing to a sum whatever the
 * input holds there. */
static void fill_packed(const Site *site, int padded_channels, void *data)
{
    Filters filters = filters_of(site, padded_channels);
    const ProductSize *size = &filters.size;
    if (dtype_is_quantized(filters.tensor->dtype))
        memset(data, filters.tensor->quant.zero_point,
               (size_t)size->groups * ROUND_UP(size->columns, WEIGHT_BLOCK) * size->words * 4);
    for (int32_t filter = 0; filter < filters.filters; filter++)
        pack_filter(&filters, filter, data);
}

Product product_of(const Site *site, Window window)
{
    View input = site_input_view(site);
    Product product = {site->input->dtype, window, site->planar, view_alignment(&input)};
    product.weights =
        argument_constant(fill_packed, window.in_c / window.groups, packed_weight_bytes(&product));
    return product;
}
