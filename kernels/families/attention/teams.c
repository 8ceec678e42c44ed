/* Attention on a cache for the few queries of a decode step. The knob `stage` is the keys that a
 * team takes at a time, and `split` the work-groups that share a query's keys. */
#include "kernels/families/attention/cache.h"
#include "ops/operators/linear/cache.h"

#define LANE_ELEMENTS 8
#define MOST_QUERIES 16
#define MOST_PARTS 64

/* The work-items of a team. They exchange their scores four at a time. */
static int lanes_for(int depth)
{
    int lanes = 4;
    while (lanes * LANE_ELEMENTS < depth)
        lanes *= 2;
    return lanes;
}

static uint64_t declared_bytes(const Knobs *knobs, int depth)
{
    return sizeof(float) * (knobs->across * (MAX(knobs->rows * knobs->stage, LANE_ELEMENTS) + 1) +
                            knobs->rows * lanes_for(depth) * LANE_ELEMENTS);
}

static void offer_splits(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    Attention a = cached_sizes(site);
    int block = knobs.across / lanes_for(a.depth) * knobs.stage;
    int blocks = DIV_UP(site->node->params.cache.context, block);
    for (int parts = 1; parts < 2 * MIN(blocks, MOST_PARTS); parts *= 2) {
        knobs.split = MIN(parts, blocks);
        double items = a.matrices * tiles_over(a.queries, knobs.rows) * knobs.split * knobs.across;
        double key = 24 + knobs.rows * (36 + 1.25 * lanes_for(a.depth));
        /* Each block also waits for its loads and for two barriers. */
        double each = tiles_over(DIV_UP(a.keys, block), knobs.split) * (knobs.stage * key + 150) +
                      150 * knobs.rows;
        double idleness = idleness_cost(device, items);
        variants_add(variants, knobs,
                     items * each * idleness * idleness +
                         (knobs.split > 1 ? launch_cost(device) : 0));
    }
}

static void propose(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Attention a = cached_sizes(site);
    int items = is_mali(device) ? device->preferred_group : 2 * device->preferred_group;
    if (device->architecture == ARCHITECTURE_CPU || a.queries > MOST_QUERIES ||
        a.depth % LANE_ELEMENTS != 0)
        return;
    while (items > device->max_group || (items & (items - 1)))
        items--;
    for (int rows = 1; rows <= 4 && rows < 2 * a.queries && lanes_for(a.depth) <= items;
         rows *= 2) {
        for (int keys = 2; keys <= 8; keys *= 2) {
            Knobs knobs = {.rows = rows, .across = items, .stage = keys};
            /* A query's sums and scores take 16 registers, and a key with its value 8. */
            if (16 * rows + 8 * keys <= MAX(device->max_tile, 32) &&
                local_memory_fits(device, declared_bytes(&knobs, a.depth)))
                offer_splits(site, knobs, variants);
        }
    }
}

/* Each part of each query has its sums, then their largest score and their total. */
static Argument parts_argument(Attention a, const Knobs *knobs)
{
    return argument_scratch(0,
                            sizeof(float) * a.matrices * a.queries * knobs->split * (a.depth + 2));
}

static void add_results(Prelude *prelude, const Site *site, Attention a)
{
    prelude_output(prelude, site, &(Frame){{a.tokens, a.matrices, a.group, a.width}, 1}, false);
}

static void launch_join(const Site *site, const Knobs *knobs, Attention a, Recipe *recipe)
{
    Launch *launch = recipe_launch(recipe, "attention_teams.cl", "join_parts", site->input->dtype);
    launch_items(launch, a.depth, a.queries, a.matrices);
    launch_arguments(launch, argument_struct(a), argument_int(knobs->split),
                     parts_argument(a, knobs));
    Prelude prelude = {0};
    prelude_position(&prelude, site);
    add_results(&prelude, site, a);
    launch_prelude(launch, &prelude);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Attention a = cached_sizes(site);
    a.keys = site->node->params.cache.context;
    Launch *launch =
        recipe_launch(recipe, "attention_teams.cl", "attention_teams", site->input->dtype);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "KEYS", knobs->stage);
    launch_define(launch, "ITEMS", knobs->across);
    launch_define(launch, "LANES", lanes_for(a.depth));
    launch_define(launch, "SPLITS", knobs->split > 1);
    launch_items(launch, (int64_t)knobs->across * knobs->split, DIV_UP(a.queries, knobs->rows),
                 a.matrices);
    launch_group(launch, knobs->across, 1, 1);
    launch->local_bytes = declared_bytes(knobs, a.depth);
    launch->work = 8.0 * a.matrices * a.queries * a.keys * a.depth;
    launch_arguments(launch, argument_struct(a), argument_int(knobs->split),
                     knobs->split > 1 ? parts_argument(a, knobs) : (Argument){ARGUMENT_NULL});
    Prelude prelude = {0};
    prelude_rotation(&prelude, site);
    prelude_cache(&prelude, site, LANE_ELEMENTS);
    if (knobs->split == 1)
        add_results(&prelude, site, a);
    launch_prelude(launch, &prelude);
    if (knobs->split > 1)
        launch_join(site, knobs, a, recipe);
}

const Family family_attention_teams = {"attention_teams", FOR_OPERATORS(&op_cached_attention),
                                       .propose = propose, .build = build};
