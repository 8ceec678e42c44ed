#include "ops/operators/lrn.h"

#include <string.h>

#include "kernels/families/support/window.h"

static void fill_table(const Site *site, int setting, void *data)
{
    (void)setting;
    int32_t count;
    CLEANUP(free) Multiplier *table = lrn_table(site->graph, site->node, &count);
    memcpy(data, table, count * sizeof *table);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    const Params *params = &site->node->params;
    const Shape *shape = &site->input->shape;
    bool quantized = dtype_is_quantized(site->input->dtype);
    int32_t count = (int32_t)shape_elements(shape);
    int32_t step = site->layout == LAYOUT_NCHW ? shape->dims[AXIS_H] * shape->dims[AXIS_W] : 1;
    uint64_t entries = lrn_table_index(params->window * UINT8_MAX * UINT8_MAX) + 1;
    Bounds bounds = bounds_of(ACTIVATION_NONE, site->output->dtype, site->output->quant);

    Launch *launch = recipe_launch(recipe, "lrn.cl", "lrn", site->input->dtype);
    launch_items(launch, count, 1, 1);
    launch->work = (double)count * (params->window + 16);
    launch_arguments(launch, argument_input(site, 0), argument_output(site), argument_int(count),
                     argument_int(shape->dims[shape->rank - 1]), argument_int(step),
                     argument_int(params->window), argument_float(params->alpha),
                     argument_float(params->beta), argument_float(params->kappa),
                     argument_int(quantized ? site->input->quant.zero_point : 0),
                     argument_struct(bounds),
                     quantized ? argument_constant(fill_table, 0, entries * sizeof(Multiplier))
                               : (Argument){ARGUMENT_NULL});
}

const Family family_lrn_plain = {"lrn_plain", FOR_OPERATORS(&op_lrn), .plain = true,
                                 .build = build};
