/* reshape, permute and concat. */
#include "kernels/families/support/copy.h"
#include "kernels/family.h"
#include "kernels/plan/placement.h"
#include "ops/quant.h"

static void build_reshape(const Site *site, bool wide, Recipe *recipe)
{
    const Tensor *input = site->input, *output = site->output;
    if (is_stored_logically(site->graph, output)) {
        View flat = view_in_order(argument_output(site), &input->shape, LAYOUT_NHWC);
        recipe_copy(recipe,
                    &(Transfer){input->shape, input->dtype, view_of_input(site, 0), flat, wide});
        return;
    }
    View flat = view_in_order(recipe_flatten_input(recipe, site), &output->shape, LAYOUT_NHWC);
    recipe_copy(recipe,
                &(Transfer){output->shape, output->dtype, flat, view_of_output(site), wide});
}

static void build_permute(const Site *site, bool wide, Recipe *recipe)
{
    View input = view_of_input(site, 0), permuted = input;
    for (int axis = 0; axis < site->output->shape.rank; axis++)
        permuted.strides[axis] = input.strides[site->node->params.perm.values[axis]];
    recipe_copy(recipe, &(Transfer){site->output->shape, site->output->dtype, permuted,
                                    view_of_output(site), wide});
}

static void fill_concat_table(const Site *site, int slot, void *data)
{
    concat_table(site->graph, site->node, slot, data);
}

static void build_concat(const Site *site, bool wide, Recipe *recipe)
{
    int axis = site->node->params.axis;
    View to = view_of_output(site);
    for (int slot = 0; slot < site->node->input_count; slot++) {
        const Tensor *part = node_input(site->graph, site->node, slot);
        Transfer transfer = {part->shape, part->dtype, view_of_input(site, slot), to, wide};
        uint8_t table[256];
        if (concat_table(site->graph, site->node, slot, table))
            transfer.table = argument_constant(fill_concat_table, slot, sizeof table);
        if (!(site->inputs_in_place >> slot & 1))
            recipe_copy(recipe, &transfer);
        to.offset += part->shape.dims[axis] * to.strides[axis];
    }
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    bool wide = knobs->vector > 0;
    if (site->node->op == &op_reshape)
        build_reshape(site, wide, recipe);
    else if (site->node->op == &op_permute)
        build_permute(site, wide, recipe);
    else
        build_concat(site, wide, recipe);
}

/* A concat that convolutions fill in part cannot be tried apart from them. */
static void propose(const Site *site, Variants *variants)
{
    if (!site->inputs_in_place)
        variants_add(variants, (Knobs){.vector = 16 / (int)dtype_size(site->input->dtype)}, 1);
}

static const Operator *const OPS[] = {&op_reshape, &op_permute, &op_concat, NULL};

const Family family_copy_plain = {"copy_plain", OPS, .plain = true, .build = build};
const Family family_copy = {"copy", OPS, .propose = propose, .build = build};
