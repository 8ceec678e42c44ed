#include "ops/operators/movement/gather.h"

#include "kernels/families/support/window.h"

static void propose(const Site *site, Variants *variants)
{
    if (site->node->op == &op_gather && !site->planar)
        propose_vectors(site, gathering_of(site->graph, site->node).inner, variants);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Gathering g = gathering_of(site->graph, site->node);
    bool one_by_one = site->node->op == &op_gather_elements;
    int vector = MAX(knobs->vector, 1);
    Launch *launch = recipe_launch(recipe, "gather.cl", "gather", site->input->dtype);
    launch_define(launch, "V", vector);
    launch_define(launch, "ONE_BY_ONE", one_by_one);
    launch_items(launch, g.inner / vector, g.count, g.outer);
    launch_arguments(launch, argument_int(g.outer), argument_int(g.size), argument_int(g.count),
                     argument_int(g.inner));
    Place indices = place_of(site, site->node->inputs[1]);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, g.outer, g.size, g.inner}, vector});
    prelude_load(&prelude, "indices", &indices,
                 &(Frame){{0, one_by_one ? g.outer : 0, g.count, one_by_one ? g.inner : 0}, 1});
    prelude_output(&prelude, site, &(Frame){{0, g.outer, g.count, g.inner}, vector}, false);
    launch_prelude(launch, &prelude);
}

static const Operator *const OPS[] = {&op_gather, &op_gather_elements, NULL};

const Family family_gather_plain = {"gather_plain", OPS, .plain = true, .build = build};
const Family family_gather = {"gather", OPS, .propose = propose, .build = build};
