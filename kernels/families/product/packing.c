/* Repacks a node's weights for the product kernels, once. */
#include <string.h>

#include "kernels/families/product/product.h"

uint64_t packed_weight_bytes(const Product *product)
{
    ProductSize size = product_size(product);
    return (uint64_t)size.groups * ROUND_UP(size.columns, WEIGHT_BLOCK) * size.words *
           size.word_channels * dtype_size(product->dtype);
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
    int32_t filters, taps;
    size_t filter_stride, depth_stride;
} Filters;

static Filters filters_of(const Site *site)
{
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    bool by_columns = site->node->op == &op_gemm;
    int32_t count = weights->shape.dims[by_columns];
    int32_t depth = (int32_t)(shape_elements(&weights->shape) / count);
    Window window =
        site->node->op == &op_conv2d ? window_of(site) : matrix_window(site, 1, depth, count);
    return (Filters){weights,
                     product_size(&(Product){weights->dtype, .window = window}),
                     count,
                     window.kernel_h * window.kernel_w,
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
        for (int32_t c = 0; c < size->channels; c++, from += filters->depth_stride) {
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

/* Padded weights hold the zero point, so they add nothing whatever they meet. */
static void fill_packed(const Site *site, int setting, void *data)
{
    (void)setting;
    Filters filters = filters_of(site);
    const ProductSize *size = &filters.size;
    if (dtype_is_quantized(filters.tensor->dtype))
        memset(data, filters.tensor->quant.zero_point,
               (size_t)size->groups * ROUND_UP(size->columns, WEIGHT_BLOCK) * size->words * 4);
    for (int32_t filter = 0; filter < filters.filters; filter++)
        pack_filter(&filters, filter, data);
}

/* Takes the input zero point's share of each sum off the bias. It wraps, as the sums do. */
static void fill_folded_bias(const Site *site, int table, void *data)
{
    fill_bias(site, table, data);
    Filters filters = filters_of(site);
    const Tensor *weights = filters.tensor;
    size_t depth = (size_t)filters.taps * filters.size.channels;
    for (int32_t filter = 0; filter < filters.filters; filter++) {
        const uint8_t *bytes = (const uint8_t *)weights->data + filter * filters.filter_stride;
        uint32_t total = 0;
        for (size_t i = 0; i < depth; i++)
            total += (uint32_t)(code_of_byte(weights->dtype, bytes[i * filters.depth_stride]) -
                                weights->quant.zero_point);
        ((uint32_t *)data)[channel_table_entry(site, table, filter)] -=
            total * (uint32_t)site->input->quant.zero_point;
    }
}

Product product_of(const Site *site, Window window, Layout layout)
{
    Product product = {site->input->dtype, layout, window, argument_input(site, INPUT_DATA)};
    product.weights = argument_constant(fill_packed, 0, packed_weight_bytes(&product));
    product.bias = argument_bias(site, TABLE_BLOCKED);
    if (dtype_is_quantized(product.dtype))
        product.bias.fill = fill_folded_bias;
    return product;
}
