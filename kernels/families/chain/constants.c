/* Packs a chain's weights, biases and multipliers into one buffer. */
#include "kernels/families/chain/chain.h"
#include "kernels/families/product/product.h"

#define DEPTHWISE_TAPS 9
#define PARTS 3

static void fill_wide_taps(const Site *site, int setting, void *data)
{
    (void)setting;
    const Tensor *weights = node_input(site->graph, site->node, INPUT_WEIGHTS);
    bool quantized = dtype_is_quantized(weights->dtype);
    for (int64_t i = 0; i < shape_elements(&weights->shape); i++)
        element_set(quantized ? DTYPE_I32 : DTYPE_F32, data, i,
                    element_get(weights->dtype, weights->data, i) -
                        (quantized ? weights->quant.zero_point : 0));
}

static void parts_of(const Site *site, Argument *ret)
{
    Window window = window_of(site);
    if (site->node->op == &op_conv2d) {
        Product product = product_of(site, window, LAYOUT_NHWC);
        ret[0] = product.weights;
        ret[1] = product.bias;
    } else {
        ret[0] = argument_constant(fill_wide_taps, 0, 4 * (uint64_t)window.out_c * DEPTHWISE_TAPS);
        ret[1] = argument_depthwise_bias(site, TABLE_BLOCKED);
    }
    ret[2] = argument_factors(site, TABLE_BLOCKED);
}

/* Returns the size. Either of `links` and `data` may be NULL. */
static uint64_t arrange(const Site *site, Link *links, char *data)
{
    uint64_t used = 0;
    for (int i = 0; i <= site->lead; i++) {
        Site own = site_link(site, i);
        Argument parts[PARTS];
        parts_of(&own, parts);
        int places[PARTS];
        for (int j = 0; j < PARTS; j++) {
            places[j] = (int)(used / 16);
            if (data && parts[j].fill)
                parts[j].fill(&own, parts[j].index, data + used);
            used += ROUND_UP(parts[j].bytes, 128);
        }
        if (links) {
            links[i].weights = places[0];
            links[i].bias = places[1];
            links[i].factors = places[2];
        }
    }
    return used;
}

static void fill_constants(const Site *site, int lead, void *data)
{
    (void)lead;
    arrange(site, NULL, data);
}

Argument chain_constants(const Site *site, Link *links)
{
    return argument_constant(fill_constants, site->lead, arrange(site, links, NULL));
}
