/* The tiled matrix product behind convolutions, fully_connected and gemm; rows.cl describes its
 * words, chunks and packed weights. */
#pragma once

#include "kernels/families/support/finish.h"

typedef struct {
    DType dtype;
    Window window;
    bool planar;
    int alignment; /* of its input's rows, in elements */
    Argument weights;

    /* If set, scratch buffers to use instead of the site's input and output. With `output`, the raw
     * sums are stored, without bias or activation. */
    Place input, output;
} Product;

/* A product's dimensions as a matrix multiplication. `columns` and `channels` are per group. */
typedef struct {
    int64_t rows, words;
    int32_t columns, channels, groups, chunks_per_tap;
    int depth, word_channels; /* words in a chunk, and channels in a word */
    bool pointwise, gather;
} ProductSize;

ProductSize product_size(const Product *product);

/* The site's own product, with its weights packed. The window may have more input channels than the
 * weights, which then count as padding. */
Product product_of(const Site *site, Window window);

/* Gives the prelude the input that load_chunk reads, and defines what that needs. */
void product_input(Launch *launch, Prelude *prelude, const Site *site, const Product *product);

uint64_t packed_weight_bytes(const Product *product);

/* The image that the packed weights would take, if the device allows one. */
Image2d packed_weight_image(const Traits *device, const Product *product);

/* The index, in the packed weights, of a column's weight at `position` along the padded sum. */
size_t packed_weight_index(const ProductSize *size, int32_t group, int32_t column,
                           int64_t position);

/* Adds the product's launch: product_staged.cl if the knobs have a `stage`, else
 * product_direct.cl. */
void product_build(const Site *site, const Product *product, const Knobs *knobs, Recipe *recipe);

uint64_t staged_local_bytes(const Knobs *knobs);

/* Both add the variants that suit the device, with costs in its clock cycles plus `extra_cost`. */
void product_propose_direct(const Traits *device, const Product *product, double extra_cost,
                            Variants *variants);
void product_propose_staged(const Traits *device, const Product *product, double extra_cost,
                            Variants *variants);

/* The estimated clock cycles of one extra launch that moves `bytes` of memory. */
double pass_cost(const Traits *device, double bytes);
