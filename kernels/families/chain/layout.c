/* Which steps can be chained, and where a chain's tiles and patches lie. */
#include "kernels/families/chain/chain.h"
#include "kernels/families/product/product.h"

#define MAX_LANE_BITS 5
#define MAX_CHAIN_NODES                                                                            \
    24                       /* each may bring an operand, and kernels take only so many arguments \
                              */
#define MAX_MEAN_QUADS 65536 /* each work-group reads them all */
#define MAX_PATCH_SIDE 4096
#define MAX_PATCH_QUADS 32768 /* keeps `divide` in patch.cl exact */

/* Whether a window reads every input position along one axis. A chain needs that, or its tiles
 * would leave parts of an intermediate tensor uncomputed. */
static bool covers_input(int in, int out, int side, int stride, int pad)
{
    return stride <= side && pad < side && (out - 1) * stride - pad + side >= in &&
           (out - 1) * stride - pad < in;
}

static bool is_image_mean(const Site *site)
{
    const Node *node = site->node;
    const Shape *in = &site->input->shape;
    Shape means = {4, {in->dims[AXIS_N], 1, 1, in->dims[AXIS_C]}};
    if (in->rank != 4 || !shape_equal(&site->output->shape, &means) || site->planar ||
        !dtype_is_float(site->input->dtype) || in->dims[AXIS_W] > MAX_PATCH_SIDE ||
        shape_elements(in) / in->dims[AXIS_N] > 4 * MAX_MEAN_QUADS ||
        site->graph->tensors[site->step->output].dtype != site->output->dtype)
        return false;
    if (node->op != &op_avg_pool2d)
        return node->op == &op_mean;
    Window w = window_of(site);
    return w.kernel_h == w.in_h && w.kernel_w == w.in_w && w.pad_top == 0 && w.pad_left == 0 &&
           w.dilation_h == 1 && w.dilation_w == 1;
}

Window link_window(const Site *link)
{
    if (node_accumulates(link->node))
        return window_of(link);
    Window window = images_of(link);
    window.kernel_h = window.kernel_w = MEAN_SIDE;
    return window;
}

static bool is_link(const Site *site)
{
    const Node *node = site->node;
    const Tensor *stored = &site->graph->tensors[site->step->output];
    if ((node->op != &op_conv2d && node->op != &op_depthwise_conv2d) || site->planar ||
        !has_constant_weights(site) || stored->dtype != site->input->dtype ||
        node->params.keeps_sums)
        return false;
    const Tensor *bias = node_input(site->graph, node, INPUT_BIAS);
    Window w = window_of(site);
    if (bias && bias->kind != TENSOR_CONSTANT)
        return false;
    if (node->op == &op_conv2d)
        return w.groups == 1 && product_size(&(Product){site->input->dtype, w}).pointwise;
    return w.in_c == w.out_c && w.kernel_h == w.kernel_w && (w.kernel_h == 3 || w.kernel_h == 5) &&
           w.dilation_h == 1 && w.dilation_w == 1 &&
           covers_input(w.in_h, w.out_h, w.kernel_h, w.stride_h, w.pad_top) &&
           covers_input(w.in_w, w.out_w, w.kernel_w, w.stride_w, w.pad_left);
}

static bool feeds_only_the_next(const Site *link)
{
    const Node *next = &link->graph->nodes[link->step[1].root];
    int tensor = link->step->output;
    return next->inputs[INPUT_DATA] == tensor && graph_sole_reader(link->graph, tensor) &&
           shape_equal(&link->graph->tensors[tensor].shape, &link->output->shape);
}

bool chain_is_possible(const Site *site)
{
    const Traits *device = site->device;
    if (site->lead >= MAX_LINKS || device->architecture == ARCHITECTURE_CPU)
        return false;
    int nodes = 0;
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        if (!(is_link(&link) || (i == 0 && is_image_mean(&link))) ||
            (i < site->lead && !feeds_only_the_next(&link)))
            return false;
        nodes += link.step->node_count;
    }
    return nodes <= MAX_CHAIN_NODES;
}

int64_t link_pixels(const Link *link)
{
    return (int64_t)MIN(link->y.span, link->y.size) * MIN(link->x.span, link->x.size);
}

int link_depth(const ChainLayout *layout, int link)
{
    if (layout->links[link].side == MEAN_SIDE)
        return layout->chain.in_h * layout->chain.in_w;
    return link ? layout->links[link - 1].quads : layout->chain.in_quads;
}

int chain_batch(const Site *site)
{
    return (is_mali(site->device) ? 1 : 4) * (dtype_is_quantized(site->input->dtype) ? 2 : 1);
}

static Reach reach_before(Reach after, int size, int side, int stride, int pad)
{
    return (Reach){size, after.step * stride, after.lead * stride + pad,
                   (after.span - 1) * stride + side};
}

/* Works out the region of each link that one output tile depends on, from the last link backwards.
 * Splitting the channels into slices goes back only as far as the last 1x1 convolution, whose sums
 * need every channel of the links before it. */
static bool trace_tiles(const Site *site, const Knobs *knobs, ChainLayout *layout)
{
    const int32_t *out = site->output->shape.dims;
    Reach y = {out[AXIS_H], knobs->height, 0, knobs->height};
    Reach x = {out[AXIS_W], knobs->width, 0, knobs->width};
    int slice_quads = DIV_UP(DIV_UP(out[AXIS_C], 4), knobs->split);
    layout->slices = DIV_UP(DIV_UP(out[AXIS_C], 4), slice_quads);
    layout->images = out[AXIS_N];
    layout->tile_columns = DIV_UP(x.size, x.step);
    layout->chain = (Chain){.tile_rows = DIV_UP(y.size, y.step), .link_count = site->lead + 1};
    for (int i = site->lead; i >= 0; i--) {
        Site own = site_link(site, i);
        Window w = link_window(&own);
        Link *link = &layout->links[i];
        *link =
            (Link){y, x, DIV_UP(w.out_c, 4), slice_quads, .channels = w.out_c, .side = w.kernel_h};
        if (MAX(y.span, x.span) > MAX_PATCH_SIDE ||
            link_pixels(link) * slice_quads > MAX_PATCH_QUADS)
            return false;
        if (link->side > 1) {
            y = reach_before(y, w.in_h, link->side, w.stride_h, w.pad_top);
            x = reach_before(x, w.in_w, link->side, w.stride_w, w.pad_left);
        } else {
            slice_quads = DIV_UP(w.in_c, 4);
        }
        layout->chain.in_h = w.in_h;
        layout->chain.in_w = w.in_w;
        layout->chain.in_channels = w.in_c;
        layout->chain.in_quads = DIV_UP(w.in_c, 4);
    }
    return layout->slices == knobs->split;
}

/* The log2 of how many work-items share each sum. Sums are split among work-items that would
 * otherwise be idle, until one batch of loads covers each share. */
static int lane_bits_for(const Site *site, const Knobs *knobs, const Link *link, int depth)
{
    int64_t tasks = DIV_UP(link_pixels(link), knobs->rows) * link->slice_quads;
    int bits = 0;
    while (link->side <= 1 && bits < MAX_LANE_BITS && tasks << (bits + 1) <= knobs->across &&
           chain_batch(site) << bits < depth)
        bits++;
    return bits;
}

bool chain_lay_out(const Site *site, const Knobs *knobs, ChainLayout *ret)
{
    if (!trace_tiles(site, knobs, ret))
        return false;
    /* Local memory has two regions for patches, which alternate: each link reads one and writes the
     * other. */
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
    return local_memory_fits(site->device, ret->local_bytes + CHAIN_TABLE_BYTES);
}
