/* `add` of two tensors that are stored alike; broadcasting is the binary family's. */
#include "kernels/families/support/epilogue.h"

static bool is_elementwise(const Site *site)
{
    const Tensor *second = node_input(site->graph, site->node, 1);
    DType dtype = site->input->dtype;
    return (dtype_is_float(dtype) || dtype_is_quantized(dtype)) &&
           shape_equal(&site->input->shape, &second->shape) &&
           tensor_layout(site->graph, second) == site->layout &&
           tensor_layout(site->graph, site->output) == site->layout;
}

static void propose_plain(const Site *site, Variants *variants)
{
    if (is_elementwise(site))
        variants_add(variants, (Knobs){0}, -1);
}

static void propose(const Site *site, Variants *variants)
{
    int64_t count = shape_elements(&site->output->shape);
    for (int vector = 2; vector <= 16 && is_elementwise(site); vector *= 2)
        if (vector_fits(site, vector, count))
            variants_add(variants, (Knobs){.vector = vector}, vector_cost(site, vector));
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    int vector = MAX(knobs->vector, 1);
    int32_t vectors = (int32_t)(shape_elements(&site->output->shape) / vector);
    Addition addition = addition_of(site->input->dtype, site->input->quant,
                                    node_input(site->graph, site->node, 1)->quant,
                                    site->output->quant, site->node->params.activation);
    Launch *launch = recipe_launch(recipe, "add.cl", "add", site->input->dtype);
    launch_define(launch, "V", vector);
    launch_items(launch, vectors, 1, 1);
    launch_arguments(launch, argument_input(site, 0), argument_input(site, 1),
                     argument_output(site), argument_int(vectors), argument_struct(addition));
}

const Family family_add_plain = {"add_plain", FOR_OPERATORS(&op_add), .plain = true,
                                 .propose = propose_plain, .build = build};
const Family family_add = {"add", FOR_OPERATORS(&op_add), .propose = propose, .build = build};
