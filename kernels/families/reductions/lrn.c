#include "ops/operators/reductions/lrn.h"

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
    const LrnParams *lrn = &site->node->params.lrn;
    Frame frame = row_frame(&site->input->shape, 1);
    int32_t rows = frame.sizes[2], channels = frame.sizes[3];
    bool quantized = dtype_is_quantized(site->input->dtype);
    uint64_t entries = lrn_table_index(lrn->window * UINT8_MAX * UINT8_MAX) + 1;
    Bounds bounds = bounds_of(activation_bounds(ACTIVATION_NONE), site->output);

    Launch *launch = recipe_launch(recipe, "lrn.cl", "lrn", site->input->dtype);
    launch_over_rows(launch, site, rows, channels, 1);
    launch->work = (double)rows * channels * (lrn->window + 16);
    launch_arguments(
        launch, argument_int(rows), argument_int(channels), argument_int(lrn->window),
        argument_float(lrn->alpha), argument_float(lrn->beta), argument_float(lrn->kappa),
        argument_int(quantized ? site->input->quant.zero_point : 0), argument_struct(bounds),
        quantized ? argument_constant(fill_table, 0, entries * sizeof(Multiplier))
                  : (Argument){ARGUMENT_NULL});
    launch_operands(launch, site, frame, frame, false);
}

const Family family_lrn_plain = {"lrn_plain", FOR_OPERATORS(&op_lrn), .plain = true,
                                 .build = build};
