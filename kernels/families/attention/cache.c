#include "kernels/families/attention/cache.h"

#include <math.h>

#include "ops/operators/linear/cache.h"

Attention cached_sizes(const Site *site)
{
    Caching c = caching_of(site->graph, site->node);
    const CacheParams *params = &site->node->params.cache;
    return (Attention){
        .matrices = c.heads,
        .queries = c.tokens * c.group,
        .keys = params->usual_position + DIV_UP(c.tokens, 2),
        .depth = c.depth,
        .width = c.depth,
        .causal = true,
        .scale = 1 / sqrtf((float)c.depth),
        .tokens = c.tokens,
        .group = c.group,
        .twice_group = divisor_of(2 * (int64_t)c.group),
        .interleaved = params->interleaved,
    };
}

static void load_input(Prelude *prelude, const Site *site, const char *name, int slot, Frame frame)
{
    Place place = place_of(site, site->node->inputs[slot]);
    prelude_load(prelude, name, &place, &frame);
}

static Frame rows_frame(Caching c)
{
    return (Frame){{c.tokens, c.heads, c.group, c.depth}, 1};
}

void prelude_position(Prelude *prelude, const Site *site)
{
    load_input(prelude, site, "position", INPUT_POSITION, (Frame){{0, 0, 0, 1}, 1});
}

void prelude_rotation(Prelude *prelude, const Site *site)
{
    Caching c = caching_of(site->graph, site->node);
    prelude_position(prelude, site);
    load_input(prelude, site, "rows", 0, rows_frame(c));
    load_input(prelude, site, "rotations", INPUT_ROTATIONS, (Frame){{0, c.context, 2, c.depth}, 1});
}

void prelude_cache(Prelude *prelude, const Site *site, int width)
{
    Caching c = caching_of(site->graph, site->node);
    load_input(prelude, site, "cache", INPUT_CACHE,
               (Frame){{2, c.heads, c.context, c.depth}, width});
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Caching c = caching_of(site->graph, site->node);
    bool in_place =
        site->program->stored[site->step->output].home == site->node->inputs[INPUT_CACHE];
    Frame cache = {{2, c.heads, c.context, c.depth}, 1};
    Launch *launch = recipe_launch(recipe, "cache.cl", "cache_append", site->input->dtype);
    launch_items(launch, c.depth, c.heads, in_place ? c.tokens : c.context);
    launch_arguments(launch, argument_int(c.tokens), argument_int(c.heads), argument_int(c.depth),
                     argument_int(c.context), argument_int(site->node->params.cache.interleaved));
    Prelude prelude = {0};
    prelude_rotation(&prelude, site);
    load_input(&prelude, site, "values", INPUT_NEW_VALUES, rows_frame(c));
    if (!in_place)
        prelude_cache(&prelude, site, 1);
    prelude_output(&prelude, site, &cache, false);
    launch_prelude(launch, &prelude);
}

const Family family_cache_append_plain = {"cache_append_plain", FOR_OPERATORS(&op_cache_append),
                                          .plain = true, .build = build};
