/* Which tiles to offer a chain, and a rough model of their times in clock cycles. */
#include <math.h>

#include "kernels/families/chain/chain.h"
#include "kernels/families/support/window.h"

#define LOAD_CYCLES 350.0
#define LANES_PER_UNIT 96.0
#define CACHE_BYTES_PER_CYCLE 40.0

/* The cycles of one work-group: how long it keeps its compute unit busy, and how long it takes when
 * no other work-group hides its memory latency. */
typedef struct {
    double busy, alone;
} Cycles;

static Cycles link_cycles(const Site *site, const Knobs *knobs, const Link *link, int depth,
                          bool is_first)
{
    bool quantized = dtype_is_quantized(site->input->dtype);
    double pixels = (double)link_pixels(link), finishing = quantized ? 70 : 30;
    double taps = link->side * link->side;
    double quad_bytes = 4.0 * (double)dtype_size(site->input->dtype);
    double tasks = pixels * link->slice_quads, each = finishing + taps * (quantized ? 19 : 14.5);
    double waits = 1,
           bytes = 16 * taps * link->slice_quads + (is_first ? 2 * tasks * quad_bytes : 0);
    int lanes = 1 << link->lane_bits, share = MIN(link->share, depth);
    if (link->side == MEAN_SIDE) {
        tasks *= lanes;
        each = finishing + 16.0 * share;
        waits = tiles_over(share, 2 * chain_batch(site));
        bytes = depth * quad_bytes * link->slice_quads;
    } else if (link->side == 1) {
        tasks = ceil(pixels / knobs->rows) * link->slice_quads * lanes;
        each = 50 + knobs->rows * (20 + finishing / lanes) +
               share * (quantized ? 5 + 10 * knobs->rows : 12 + 19 * knobs->rows);
        waits = tiles_over(share, chain_batch(site)) + (lanes > 1);
        bytes = depth * quad_bytes * (4 * link->slice_quads + (is_first ? pixels : 0));
    }
    double busy = MAX(ceil(tasks / 32) * 32 * each / LANES_PER_UNIT, bytes / CACHE_BYTES_PER_CYCLE);
    double waiting = ceil(tasks / knobs->across) * (waits * LOAD_CYCLES + 2 * each);
    return (Cycles){busy, MAX(busy, waiting) + 0.4 * MIN(busy, waiting)};
}

static void offer(const Site *site, Knobs knobs, Variants *variants)
{
    ChainLayout layout;
    if (knobs.across > site->device->max_group || !chain_lay_out(site, &knobs, &layout))
        return;
    Cycles total = {100, 2 * LOAD_CYCLES};
    for (int i = 0; i <= site->lead; i++) {
        Cycles own = link_cycles(site, &knobs, &layout.links[i], link_depth(&layout, i), i == 0);
        total = (Cycles){total.busy + own.busy, total.alone + own.alone};
    }
    double groups =
        (double)layout.images * layout.chain.tile_rows * layout.tile_columns * layout.slices;
    double turns = ceil(groups / site->device->compute_units);
    double resident = 2.0 * site->device->preferred_group * 2 / knobs.across;
    double busy = turns * total.busy, waiting = ceil(turns / resident) * total.alone;
    variants_add(variants, knobs, MAX(busy, waiting) + 0.3 * MIN(busy, waiting));
}

/* Whether `side` is the shortest tile side that covers `length` in that many tiles. A longer one
 * would only waste work. */
static bool is_even_side(int side, int length)
{
    return DIV_UP(length, DIV_UP(length, side)) == side;
}

static void offer_tile(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    /* The most pixels per work-item. Mesa's Mali compiler is slow with two, and far slower with
     * four. */
    int most_rows = is_mali(device) ? 2 : 4;
    for (knobs.split = 1; knobs.split <= 128; knobs.split *= 2)
        for (knobs.rows = 2; knobs.rows <= most_rows; knobs.rows *= 2)
            for (int times = 1; times <= 2; times++) {
                knobs.across = times * device->preferred_group;
                offer(site, knobs, variants);
            }
}

void chain_propose(const Site *site, Variants *variants)
{
    const int32_t *out = site->output->shape.dims;
    if (!chain_is_possible(site))
        return;
    for (int height = 1; height <= MIN(out[AXIS_H], 16); height++) {
        for (int width = MIN(height, out[AXIS_W]); width <= MIN(out[AXIS_W], 2 * height + 2);
             width++)
            if (is_even_side(height, out[AXIS_H]) && is_even_side(width, out[AXIS_W]))
                offer_tile(site, (Knobs){.height = height, .width = width}, variants);
    }
}
