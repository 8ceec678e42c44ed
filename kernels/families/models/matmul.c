#include "kernels/families/models/walk.h"

typedef struct {
    Walk walk;
    int32_t first_step, second_step; /* along the depth */
} Operands;

static Operands operands_of(const Site *site)
{
    int columns = site->output->shape.rank - 1, rows = columns - 1;
    View first = broadcast_view(site, 0), second = broadcast_view(site, 1);
    Operands operands = {.first_step = first.strides[columns], .second_step = second.strides[rows]};
    first.strides[columns] = second.strides[rows] = 0;
    operands.walk = walk_output(site, &first, &second);
    return operands;
}

static void propose(const Site *site, Variants *variants)
{
    Operands operands = operands_of(site);
    const Walk *walk = &operands.walk;
    if (walk->first_strides[0] == 0 && walk->second_strides[0] == 1)
        propose_vectors(site, walk->sizes[0], variants);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Tensor *input = site->input, *output = site->output;
    Addition scaling = {bounds_of(ACTIVATION_NONE, output->dtype, output->quant)};
    if (dtype_is_quantized(output->dtype)) {
        scaling.first_zero = input->quant.zero_point;
        scaling.second_zero = node_input(site->graph, site->node, 1)->quant.zero_point;
        scaling.sum = factor_of(accumulator_multiplier(site->graph, site->node, 0));
    }

    Operands operands = operands_of(site);
    Launch *launch = recipe_launch(recipe, "matmul.cl", "matmul", input->dtype);
    launch_over_walk(launch, &operands.walk, knobs);
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_input(site, 0), argument_input(site, 1),
                     argument_output(site), argument_struct(operands.walk),
                     argument_int(input->shape.dims[input->shape.rank - 1]),
                     argument_int(operands.first_step), argument_int(operands.second_step),
                     argument_struct(scaling));
}

const Family family_matmul_plain = {"matmul_plain", FOR_OPERATORS(&op_matmul), .plain = true,
                                    .build = build};
const Family family_matmul = {"matmul", FOR_OPERATORS(&op_matmul), .propose = propose,
                              .build = build};
