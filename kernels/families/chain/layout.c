/* Which nodes can be chained, and where a chain's tiles and patches lie. */
#include "kernels/families/chain/chain.h"
#include "kernels/families/product/product.h"

#define MAX_LANE_BITS 5
#define MAX_PATCH_SIDE 4096
#define MAX_PATCH_QUADS 32768 /* keeps the kernel's divisions exact */

/* Every input pixel must be read, so that the tiles cover each tensor inside the chain. */
static bool covers_input(int in, int out, int stride, int pad)
{
    return stride <= 3 && pad <= 2 && (out - 1) * stride - pad + 3 >= in &&
           (out - 1) * stride - pad < in;
}

static bool is_link(const Site *site)
{
    const Node *node = site->node;
    if ((node->op != &op_conv2d && node->op != &op_depthwise_conv2d) ||
        site->layout != LAYOUT_NHWC || !has_constant_weights(site))
        return false;
    Window w = window_of(site);
    if ((w.in_c | w.out_c | site->first_channel | site->total_channels) % 4 != 0)
        return false;
    if (node->op == &op_conv2d)
        return w.groups == 1 && product_size(&(Product){site->input->dtype, .window = w}).pointwise;
    return node->params.multiplier == 1 && !node->params.weights_chw && w.kernel_h == 3 &&
           w.kernel_w == 3 && w.dilation_h == 1 && w.dilation_w == 1 &&
           covers_input(w.in_h, w.out_h, w.stride_h, w.pad_top) &&
           covers_input(w.in_w, w.out_w, w.stride_w, w.pad_left);
}

static bool feeds_only_the_next(const Graph *graph, const Node *node)
{
    return node[1].inputs[INPUT_DATA] == node->output &&
           graph_reader_count(graph, node->output) == 1 && !graph_is_output(graph, node->output);
}

bool chain_is_possible(const Site *site)
{
    const Traits *device = site->device;
    if (site->lead >= MAX_LINKS || device->architecture == ARCHITECTURE_CPU)
        return false;
    int addends = 0;
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        if (!is_link(&link) || (i < site->lead && !feeds_only_the_next(site->graph, link.node)))
            return false;
        addends += node_input(site->graph, link.node, INPUT_RESIDUAL) != NULL;
    }
    return addends <= 1;
}

int64_t link_pixels(const Link *link)
{
    return (int64_t)MIN(link->y.span, link->y.size) * MIN(link->x.span, link->x.size);
}

int link_depth(const ChainLayout *layout, int link)
{
    return link ? layout->links[link - 1].quads : layout->chain.in_quads;
}

int chain_batch(const Site *site)
{
    return (is_mali(site->device) ? 1 : 4) * (dtype_is_quantized(site->input->dtype) ? 2 : 1);
}

static Reach reach_before(Reach after, int size, int stride, int pad)
{
    return (Reach){size, after.step * stride, after.lead * stride + pad,
                   (after.span - 1) * stride + 3};
}

/* From the last layer back. Slices of the channels reach as far as the last 1x1 convolution, whose
 * sums need every channel of the layers before it. */
static bool trace_tiles(const Site *site, const Knobs *knobs, ChainLayout *layout)
{
    const int32_t *out = site->output->shape.dims;
    Reach y = {out[AXIS_H], knobs->height, 0, knobs->height};
    Reach x = {out[AXIS_W], knobs->width, 0, knobs->width};
    int slice_quads = DIV_UP(out[AXIS_C] / 4, knobs->split);
    layout->slices = DIV_UP(out[AXIS_C] / 4, slice_quads);
    layout->images = out[AXIS_N];
    layout->tile_columns = DIV_UP(x.size, x.step);
    layout->chain = (Chain){.tile_rows = DIV_UP(y.size, y.step), .link_count = site->lead + 1};
    for (int i = site->lead; i >= 0; i--) {
        Site own = site_link(site, i);
        Window w = window_of(&own);
        Link *link = &layout->links[i];
        *link = (Link){y, x, w.out_c / 4, slice_quads, .is_depthwise = w.kernel_h == 3};
        if (MAX(y.span, x.span) > MAX_PATCH_SIDE ||
            link_pixels(link) * slice_quads > MAX_PATCH_QUADS)
            return false;
        if (link->is_depthwise) {
            y = reach_before(y, w.in_h, w.stride_h, w.pad_top);
            x = reach_before(x, w.in_w, w.stride_w, w.pad_left);
        } else {
            slice_quads = w.in_c / 4;
        }
        layout->chain.in_h = w.in_h;
        layout->chain.in_w = w.in_w;
        layout->chain.in_quads = w.in_c / 4;
    }
    return layout->slices == knobs->split;
}

/* Work-items that would be idle share the sums, until one batch of loads covers each share. */
static int lane_bits_for(const Site *site, const Knobs *knobs, const Link *link, int depth)
{
    int64_t tasks = DIV_UP(link_pixels(link), knobs->rows) * link->slice_quads;
    int bits = 0;
    while (!link->is_depthwise && bits < MAX_LANE_BITS && tasks << (bits + 1) <= knobs->across &&
           chain_batch(site) << bits < depth)
        bits++;
    return bits;
}

bool chain_lay_out(const Site *site, const Knobs *knobs, ChainLayout *ret)
{
    if (!trace_tiles(site, knobs, ret))
        return false;
    /* A layer reads one half of the memory and writes the other. */
    int64_t halves[2] = {0}, exchange = 0;
    for (int i = 0; i <= site->lead; i++) {
        Link *link = &ret->links[i];
        int depth = link_depth(ret, i);
        link->lane_bits = lane_bits_for(site, knobs, link, depth);
        link->share = ROUND_UP(DIV_UP(depth, 1 << link->lane_bits), chain_batch(site));
        if (i < site->lead)
            halves[i % 2] = MAX(halves[i % 2], link_pixels(link) * (link->slice_quads | 1));
        if (link->lane_bits)
            exchange = MAX(exchange, link_pixels(link) * link->slice_quads << link->lane_bits);
    }
    for (int i = 1; i <= site->lead; i += 2)
        ret->links[i].place = (int)halves[0];
    int64_t quad_bytes = 4 * (int64_t)dtype_size(site->input->dtype);
    ret->chain.exchange = (int)DIV_UP((halves[0] + halves[1]) * quad_bytes, 16);
    ret->local_bytes = 16 * (uint64_t)(ret->chain.exchange + exchange);
    /* Drivers keep a little for themselves. */
    return ret->local_bytes + CHAIN_TABLE_BYTES + 256 <= site->device->local_limit;
}
