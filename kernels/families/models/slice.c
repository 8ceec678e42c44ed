#include "kernels/families/support/copy.h"
#include "kernels/family.h"

static void propose(const Site *site, Variants *variants)
{
    variants_add(variants, (Knobs){.vector = 16 / (int)dtype_size(site->input->dtype)}, 1);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Params *params = &site->node->params;
    View part = view_of_input(site, 0);
    for (int axis = 0; axis < site->input->shape.rank; axis++) {
        part.offset += params->begin.values[axis] * part.strides[axis];
        part.strides[axis] *= params->step.values[axis];
    }
    recipe_copy(recipe, &(Transfer){site->output->shape, site->output->dtype, part,
                                    view_of_output(site), knobs->vector > 0});
}

const Family family_slice_plain = {"slice_plain", FOR_OPERATORS(&op_slice), .plain = true,
                                   .build = build};
const Family family_slice = {"slice", FOR_OPERATORS(&op_slice), .propose = propose, .build = build};
