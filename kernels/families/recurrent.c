#include "ops/operators/linear/recurrent.h"

#include "kernels/families/support/window.h"

#define MAX_STEPS 16384 /* time steps; each is a launch with its own kernel object */

static void propose_plain(const Site *site, Variants *variants)
{
    if (site->input->shape.dims[0] <= MAX_STEPS)
        variants_add(variants, (Knobs){0}, 0);
}

static void propose(const Site *site, Variants *variants)
{
    const int32_t *dims = site->input->shape.dims;
    int32_t units = site->node->params.matrix.units;
    int vector = 16, most = site->device->local_bytes ? 128 : 1;
    while (!vector_fits(site, vector, dims[2]) || units % vector != 0)
        vector /= 2;
    for (int split = 1; split <= most && dims[0] <= MAX_STEPS; split = MAX(2 * split, 32))
        variants_add(variants, (Knobs){.vector = vector, .split = split},
                     idleness_cost(site->device, (double)dims[1] * units * split) *
                         (1 + 8.0 * split / (units + dims[2])));
}

static void launch_step_operands(Launch *launch, const Site *site, int width)
{
    const int32_t *dims = site->input->shape.dims, *inputs = site->node->inputs;
    int32_t units = site->node->params.matrix.units;
    int32_t gates = gates_of(site->node->op);
    Place weights = place_of(site, inputs[INPUT_WEIGHTS]);
    Place recurrent = place_of(site, inputs[INPUT_RECURRENT]);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, dims[0], dims[1], dims[2]}, width});
    prelude_load(&prelude, "weights", &weights, &(Frame){{0, gates, units, dims[2]}, width});
    prelude_load(&prelude, "recurrent", &recurrent, &(Frame){{0, gates, units, units}, width});
    if (inputs[INPUT_BIAS] != NO_TENSOR) {
        Place bias = place_of(site, inputs[INPUT_BIAS]);
        prelude_load(&prelude, "bias", &bias,
                     &(Frame){{0, 0, units, 4},
                              4,
                              .shape = &(Shape){2, {4, units}},
                              .order = &(AxisList){2, {1, 0}}});
    }
    if (node_input(site->graph, site->node, INPUT_STATE)) {
        Place first = place_of(site, inputs[INPUT_STATE]);
        prelude_load(&prelude, "first", &first,
                     &(Frame){{0, dims[1], states_of(site->node->op), units}, width});
        prelude_load(&prelude, "own_first", &first,
                     &(Frame){{0, dims[1], states_of(site->node->op), units}, 1});
    }
    prelude_output(&prelude, site, &(Frame){{0, dims[0], dims[1], site->output->shape.dims[2]}, 1},
                   false);
    launch_prelude(launch, &prelude);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const int32_t *dims = site->input->shape.dims;
    int32_t batch = dims[1], features = dims[2], units = site->node->params.matrix.units;
    for (int32_t step = 0; step < dims[0]; step++) {
        Launch *launch =
            recipe_launch(recipe, "recurrent.cl", "recurrent_step", site->input->dtype);
        launch_define(launch, "GRU", site->node->op == &op_gru);
        launch_define(launch, "WITH_CELLS", site->node->params.matrix.with_cells);
        launch_define(launch, "WIDTH", MAX(knobs->vector, 1));
        launch_define(launch, "SPLIT", MAX(knobs->split, 1));
        launch_items(launch, units, 1, batch);
        if (knobs->split > 1) {
            launch_items(launch, knobs->split, units, batch);
            launch_group(launch, knobs->split, 1, 1);
            launch->local_bytes = 4 * sizeof(float) * knobs->split;
        }
        launch->work = 4.0 * batch * units * ((double)features + units);
        launch_arguments(launch, argument_scratch(0, 3 * sizeof(float) * (uint64_t)batch * units),
                         argument_int(batch), argument_int(features), argument_int(units),
                         argument_int(step));
        launch_step_operands(launch, site, MAX(knobs->vector, 1));
    }
}

const Family family_recurrent_plain = {"recurrent_plain", FOR_OPERATORS(&op_lstm, &op_gru),
                                       .plain = true, .propose = propose_plain, .build = build};
const Family family_recurrent = {"recurrent", FOR_OPERATORS(&op_lstm, &op_gru), .propose = propose,
                                 .build = build};
