#include "kernels/families/chain/chain.h"

#include <string.h>

#include "kernels/families/support/finish.h"

static void describe_link(const Site *site, Link *link)
{
    Window w = link_window(site);
    link->stride_h = w.stride_h;
    link->stride_w = w.stride_w;
    link->pad_top = w.pad_top;
    link->pad_left = w.pad_left;
    link->in_zero = w.in_zero;
    link->weight_zero = w.weight_zero;
    link->finishing = link->side == MEAN_SIDE
                          ? (Finish){site_bounds(site), 1 / (float)(w.in_h * w.in_w)}
                          : finish_of(site);
}

static void define_program(Launch *launch, const Site *site, const Knobs *knobs, Recipe *recipe)
{
    bool any_factor = false, weight_zero = false, ragged = false;
    /* Bit masks of the window sizes to compile in, for the first link and for the later ones.
     * Always including 1x1 and 3x3 lets more chains share a program, but a Mali's compiler is slow,
     * so there only the sizes in use are included. */
    int usual = is_mali(site->device) ? 0 : 1 << 1 | 1 << 3, sides[2] = {usual, usual};
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        Window w = link_window(&link);
        any_factor |= has_unusual_factor(&link);
        weight_zero |= w.weight_zero != 0;
        ragged |= w.out_c % 4 != 0;
        sides[i > 0] = (w.kernel_h == MEAN_SIDE ? 0 : sides[i > 0]) | 1 << w.kernel_h;
    }
    launch_define(launch, "V", 4);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "BATCH", chain_batch(site));
    launch_define(launch, "RAGGED", ragged);
    launch_define(launch, "FIRST_SIDES", sides[0]);
    launch_define(launch, "LATER_SIDES", sides[1]);
    if (!dtype_is_quantized(site->input->dtype))
        return;
    launch_define(launch, "ANY_FACTOR", any_factor);
    launch_define(launch, "WEIGHT_ZERO", weight_zero);
    launch_define(launch, "DOT", (int)site->device->dot);
    recipe->arithmetic = dot_product_name(site->device->dot);
}

static double work_of(const ChainLayout *layout)
{
    double quads = 0;
    for (int i = 0; i < layout->chain.link_count; i++) {
        const Link *link = &layout->links[i];
        int depth = link_depth(layout, i);
        quads += (double)link_pixels(link) * link->slice_quads *
                 (link->side > 1 ? link->side * link->side
                  : link->side   ? 4 * depth
                                 : depth);
    }
    return 4 * quads * layout->slices * layout->tile_columns * layout->chain.tile_rows *
           layout->images;
}

static Frame results_of(const Site *link)
{
    Window window = link_window(link);
    Frame frame = output_frame(&window, 4);
    frame.ragged = window.out_c % 4 != 0;
    return frame;
}

/* Generates apply_tail_of, which has one case for each distinct tail (epilogue) in the chain, and
 * sets each link's `tail` to its case. */
static void add_tails(Prelude *prelude, const Site *site, Link *links)
{
    char *tails[MAX_LINKS];
    int count = 0;
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        Frame frame = results_of(&link);
        CLEANUP(free) char *tail = prelude_tail(prelude, &link, &frame);
        int known = 0;
        while (tail && known < count && strcmp(tails[known], tail) != 0)
            known++;
        links[i].tail = tail ? known + 1 : 0;
        if (tail && known == count)
            tails[count++] = TAKE(tail);
    }
    buffer_add_text(&prelude->text,
                    "INLINE Values apply_tail_of(Values value, int i0, int i1, int i2, int i3, int "
                    "count, int tail, OPERAND_PARAMETERS)\n{\n#pragma OPENCL FP_CONTRACT OFF\n");
    for (int i = 0; i < count; i++) {
        buffer_format(&prelude->text, "if (tail == %d) {\n%s}\n", i + 1, tails[i]);
        free(tails[i]);
    }
    buffer_add_text(&prelude->text, "return value;\n}\n");
}

static void build_until(const Site *site, const Knobs *knobs, int last, Recipe *recipe)
{
    ChainLayout layout;
    chain_lay_out(site, knobs, &layout);
    layout.chain.link_count = last + 1;
    Argument constants = chain_constants(site, layout.links);
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        describe_link(&link, &layout.links[i]);
    }

    Site first = site_link(site, 0), stored = site_link(site, last);
    Window window = link_window(&first);
    Frame input = input_frame(&window, 4), output = results_of(&stored);
    input.ragged = window.in_c % 4 != 0;
    Place target = place_of(site, stored.step->output);
    Prelude prelude = {0};
    prelude_input(&prelude, &first, &input);
    add_tails(&prelude, site, layout.links);
    prelude_store(&prelude, &target, &output);

    Launch *launch = recipe_launch(recipe, "chain.cl", "chain", site->input->dtype);
    define_program(launch, site, knobs, recipe);
    launch_items(launch, (int64_t)layout.slices * knobs->across, layout.tile_columns,
                 (int64_t)layout.images * layout.chain.tile_rows);
    launch_group(launch, knobs->across, 1, 1);
    launch->local_bytes = CHAIN_TABLE_BYTES;
    launch->work = work_of(&layout);
    launch_arguments(launch, constants,
                     argument_table(layout.links, (site->lead + 1) * sizeof(Link)),
                     argument_struct(layout.chain), argument_local(layout.local_bytes));
    launch_prelude(launch, &prelude);
}

const Family family_chain = {"chain", FOR_OPERATORS(&op_conv2d, &op_depthwise_conv2d), CONV_DIRECT,
                             .build_until = build_until, .propose = chain_propose};
