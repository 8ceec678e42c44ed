#include "ops/operators/reductions/norm.h"

#include "kernels/families/reductions/shared_row.h"

static SharedRows rows_of(Norm norm)
{
    return (SharedRows){norm.items * norm.groups, norm.pixels * norm.width, norm.width};
}

static void propose(const Site *site, Variants *variants)
{
    propose_shared_rows(site, rows_of(norm_of(site->graph, site->node)), variants);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Norm norm = norm_of(site->graph, site->node);
    SharedRows rows = rows_of(norm);
    bool grouped = norm.pixels > 1 || norm.groups > 1;
    Launch *launch = recipe_launch(recipe, "norm.cl", "norm", site->input->dtype);
    launch_over_shared_rows(launch, site, rows, knobs);
    launch_define(launch, "GROUPED", grouped);
    launch_define(launch, "CENTRES", norm.centres);
    launch->work = 8 * (double)shape_elements(&site->input->shape);
    launch_arguments(launch, argument_int(rows.rows), argument_int(rows.length),
                     argument_int(norm.groups), argument_int(norm.width),
                     argument_float(site->node->params.norm.epsilon));

    Frame frame = {{norm.items, grouped ? norm.pixels : 0, grouped ? norm.groups : 0, norm.width},
                   MAX(knobs->vector, 1)};
    Frame channels = {{0, 0, frame.sizes[2], norm.width}, frame.width};
    Prelude prelude = {0};
    prelude_input(&prelude, site, &frame);
    for (int slot = INPUT_WEIGHTS; slot <= INPUT_BIAS; slot++) {
        if (!node_input(site->graph, site->node, slot))
            continue;
        Place place = place_of(site, site->node->inputs[slot]);
        prelude_load(&prelude, slot == INPUT_BIAS ? "bias" : "weights", &place, &channels);
    }
    prelude_output(&prelude, site, &frame, false);
    launch_prelude(launch, &prelude);
}

static const Operator *const OPS[] = {&op_layer_norm, &op_rms_norm, &op_group_norm,
                                      &op_instance_norm, NULL};

const Family family_norm_plain = {"norm_plain", OPS, .plain = true, .build = build};
const Family family_norm = {"norm", OPS, .propose = propose, .build = build};
