/* The operators of two broadcast inputs. An add that broadcasts nothing is the add family's. */
#include "ops/operators/elementwise/binary.h"

#include "kernels/families/models/walk.h"

static const Operator *const OPS[] = {
    [BINARY_ADD] = &op_add,         [BINARY_SUB] = &op_sub,
    [BINARY_MUL] = &op_mul,         [BINARY_DIV] = &op_div,
    [BINARY_MAXIMUM] = &op_maximum, [BINARY_MINIMUM] = &op_minimum,
    [BINARY_PRELU] = &op_prelu,     NULL,
};

static Walk walk_inputs(const Site *site)
{
    View first = broadcast_view(site, 0), second = broadcast_view(site, 1);
    return walk_output(site, &first, &second);
}

static void propose(const Site *site, Variants *variants)
{
    Walk walk = walk_inputs(site);
    bool simple_add = site->node->op == &op_add && walk.rank == 1 &&
                      walk.first_strides[0] == walk.second_strides[0];
    if (!simple_add && walk.first_strides[0] <= 1 && walk.second_strides[0] <= 1)
        propose_vectors(site, walk.sizes[0], variants);
}

static Addition scaling_of(const Site *site)
{
    const Tensor *output = site->output;
    Addition scaling = {bounds_of(site->node->params.activation, output->dtype, output->quant)};
    if (dtype_is_quantized(output->dtype)) {
        AddScaling multipliers = binary_scaling(site->graph, site->node);
        scaling.first_zero = site->input->quant.zero_point;
        scaling.second_zero = node_input(site->graph, site->node, 1)->quant.zero_point;
        scaling.first = factor_of(multipliers.first);
        scaling.second = factor_of(multipliers.second);
        scaling.sum = factor_of(multipliers.sum);
    }
    return scaling;
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    int operation = 0;
    while (OPS[operation] != site->node->op)
        operation++;
    Walk walk = walk_inputs(site);
    Addition scaling = scaling_of(site);

    Launch *launch = recipe_launch(recipe, "binary.cl", "binary", site->input->dtype);
    launch_over_walk(launch, &walk, knobs);
    launch_define(launch, "OPERATION", operation);
    launch_define(launch, "FIRST_REPEATS", knobs->vector && walk.first_strides[0] == 0);
    launch_define(launch, "SECOND_REPEATS", knobs->vector && walk.second_strides[0] == 0);
    launch_arguments(launch, argument_input(site, 0), argument_input(site, 1),
                     argument_output(site), argument_struct(walk), argument_struct(scaling));
}

const Family family_binary_plain = {"binary_plain", OPS, .plain = true, .build = build};
const Family family_binary = {"binary", OPS, .propose = propose, .build = build};
