#include "kernels/families/chain/chain.h"

#include "kernels/families/support/epilogue.h"

static void describe_link(const Site *site, Link *link)
{
    Window w = window_of(site);
    link->has_addend = node_input(site->graph, site->node, INPUT_RESIDUAL) != NULL;
    link->stride_h = w.stride_h;
    link->stride_w = w.stride_w;
    link->pad_top = w.pad_top;
    link->pad_left = w.pad_left;
    link->in_zero = w.in_zero;
    link->weight_zero = w.weight_zero;
    link->epilogue = epilogue_of(site, TABLE_BLOCKED);
}

static void define_program(Launch *launch, const Site *site, const Knobs *knobs, Recipe *recipe)
{
    bool any_factor = false, weight_zero = false, adds = false;
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        adds |= node_input(site->graph, link.node, INPUT_RESIDUAL) != NULL;
        any_factor |= has_unusual_factor(&link);
        weight_zero |= window_of(&link).weight_zero != 0;
    }
    launch_define(launch, "V", 4);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "BATCH", chain_batch(site));
    launch_define(launch, "ADDEND", ADDEND_NONE);
    /* Elsewhere one program for both is cheaper, but an 8-bit add is most of a Mali's code. */
    launch_define(launch, "MAY_ADD", adds || !is_mali(site->device));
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
        quads +=
            (double)link_pixels(link) * link->slice_quads * (link->is_depthwise ? 9 : 4 * depth);
    }
    return 4 * quads * layout->slices * layout->tile_columns * layout->chain.tile_rows *
           layout->images;
}

static void build_until(const Site *site, const Knobs *knobs, int last, Recipe *recipe)
{
    ChainLayout layout;
    chain_lay_out(site, knobs, &layout);
    layout.chain.link_count = last + 1;
    Argument addend = {ARGUMENT_NULL}, constants = chain_constants(site, layout.links);
    for (int i = 0; i <= site->lead; i++) {
        Site link = site_link(site, i);
        describe_link(&link, &layout.links[i]);
        if (layout.links[i].has_addend)
            addend = argument_input(&link, INPUT_RESIDUAL);
    }

    Launch *launch = recipe_launch(recipe, "chain.cl", "chain", site->input->dtype);
    define_program(launch, site, knobs, recipe);
    launch_items(launch, (int64_t)layout.slices * knobs->across, layout.tile_columns,
                 (int64_t)layout.images * layout.chain.tile_rows);
    launch_group(launch, knobs->across, 1, 1);
    launch->local_bytes = CHAIN_TABLE_BYTES;
    launch->work = work_of(&layout);
    Site first = site_link(site, 0), stored = site_link(site, last);
    launch_arguments(launch, argument_input(&first, INPUT_DATA), argument_output(&stored), addend,
                     constants, argument_table(layout.links, (site->lead + 1) * sizeof(Link)),
                     argument_struct(layout.chain), argument_local(layout.local_bytes));
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    build_until(site, knobs, site->lead, recipe);
}

Recipe chain_recipe_until(const Variant *variant, const Site *site, int link)
{
    Recipe recipe = {0};
    build_until(site, &variant->knobs, link, &recipe);
    return recipe;
}

const Family family_chain = {"chain",
                             FOR_OPERATORS(&op_conv2d, &op_depthwise_conv2d),
                             CONV_DIRECT,
                             .chains = true,
                             .propose = chain_propose,
                             .build = build};
