#include "ops/operators/reductions/softmax.h"

#include "kernels/families/reductions/shared_row.h"

static SharedRows rows_of(const Site *site)
{
    Frame frame = row_frame(&site->input->shape, 1);
    return (SharedRows){frame.sizes[2], frame.sizes[3], frame.sizes[3]};
}

static void propose(const Site *site, Variants *variants)
{
    propose_shared_rows(site, rows_of(site), variants);
}

static void fill_exponentials(const Site *site, int setting, void *data)
{
    (void)setting;
    softmax_exp_table(site->node->params.softmax.beta, site->input->quant.scale, data);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    SharedRows rows = rows_of(site);
    Launch *launch = recipe_launch(recipe, "softmax.cl", "softmax", site->input->dtype);
    launch_over_shared_rows(launch, site, rows, knobs);
    launch->work = 16 * (double)shape_elements(&site->input->shape);
    launch_arguments(launch, argument_int(rows.rows), argument_int(rows.length),
                     argument_float(site->node->params.softmax.beta),
                     dtype_is_quantized(site->input->dtype)
                         ? argument_constant(fill_exponentials, 0, 256 * sizeof(int32_t))
                         : (Argument){ARGUMENT_NULL});
    Frame frame = row_frame(&site->input->shape, MAX(knobs->vector, 1));
    launch_operands(launch, site, frame, frame, false);
}

const Family family_softmax_plain = {"softmax_plain", FOR_OPERATORS(&op_softmax), .plain = true,
                                     .build = build};
const Family family_softmax = {"softmax", FOR_OPERATORS(&op_softmax), .propose = propose,
                               .build = build};
