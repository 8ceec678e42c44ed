/* Packs a chain's weights, biases and multipliers into one buffer. */
#include "kernels/families/chain/chain.h"
#include "kernels/families/product/product.h"

#define PARTS 2

static void fill_wide_taps(const Site *site, int setting, void *data)
{
    (void)setting;
    const Tensor *weights = weights_of(site);
    bool quantized = dtype_is_quantized(weights->dtype);
    int32_t channels = last_dimension(&weights->shape);
    for (int64_t i = 0; i < shape_elements(&weights->shape); i++)
        element_set(quantized ? DTYPE_I32 : DTYPE_F32, data,
                    i / channels * ROUND_UP(channels, 4) + i % channels,
                    element_get(weights->dtype, weights->data, i) -
                        (quantized ? weights->quant.zero_point : 0));
}

static void parts_of(const Site *site, Argument *ret)
{
    Window window = window_of(site);
    uint64_t taps = (uint64_t)window.kernel_h * window.kernel_w;
    window.in_c = ROUND_UP(window.in_c, 4);
    ret[0] = taps == 1 ? product_of(site, window).weights
                       : argument_constant(fill_wide_taps, 0, 4 * taps * window.in_c);
    ret[1] = argument_channels(site, true);
}

/* Lays out the constants and returns their size in bytes. Also sets the offsets in `links` and
 * writes the contents to `data`; either may be NULL. */
static uint64_t arrange(const Site *site, Link *links, char *data)
{
    uint64_t used = 0;
    for (int i = 0; i <= site->lead; i++) {
        Site own = site_link(site, i);
        if (!node_accumulates(own.node))
            continue;
        Argument parts[PARTS];
        parts_of(&own, parts);
        int places[PARTS];
        for (int j = 0; j < PARTS; j++) {
            places[j] = (int)(used / 16);
            if (data)
                parts[j].fill(&own, parts[j].index, data + used);
            used += ROUND_UP(parts[j].bytes, 128);
        }
        if (links) {
            links[i].weights = places[0];
            links[i].table = places[1];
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
