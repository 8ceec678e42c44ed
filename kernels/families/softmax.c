#include "ops/operators/softmax.h"

#include "kernels/families/support/window.h"

#define MAX_HELD_VALUES 32

typedef struct {
    int32_t rows, classes;
} Rows;

static Rows rows_of(const Site *site)
{
    Frame frame = row_frame(&site->input->shape, 1);
    return (Rows){frame.sizes[2], frame.sizes[3]};
}

static void propose(const Site *site, Variants *variants)
{
    Rows rows = rows_of(site);
    int most = site->device->local_bytes ? MIN(site->device->max_group, 256) : 1;
    for (int vector = 1; vector <= (site->planar ? 1 : 16); vector *= 2) {
        bool is_narrow = vector < 4 && !site->planar && rows.classes % (2 * vector) == 0;
        if (is_narrow || !vector_fits(site, vector, rows.classes))
            continue;
        int32_t vectors = rows.classes / vector;
        for (int split = 1; split <= most && split < 2 * vectors; split *= 2) {
            double each = tiles_over(vectors, split) * vector, items = (double)rows.rows * split;
            if (split > 1 && split < most && each > 4 * MAX_HELD_VALUES)
                continue;
            double cost = items * (each * (each > MAX_HELD_VALUES ? 2 : 1) + (split > 1 ? 8 : 0));
            int down = split > 1 ? MAX(site->device->preferred_group / split, 1) : 0;
            double idleness = idleness_cost(site->device, items);
            variants_add(variants, (Knobs){.vector = vector, .down = down, .split = split},
                         cost * vector_cost(site, vector) * idleness * idleness);
        }
    }
}

static void fill_exponentials(const Site *site, int setting, void *data)
{
    (void)setting;
    softmax_exp_table(site->node->params.softmax.beta, site->input->quant.scale, data);
}

/* A power of two, so that rows of like length share a program. */
static int held_vectors(const Site *site, const Knobs *knobs, int32_t classes)
{
    if (knobs->split == 0)
        return 0;
    int held = 1, most = MIN(MAX_HELD_VALUES, site->device->max_tile);
    while (held * knobs->vector <= most && held * knobs->split * knobs->vector < classes)
        held *= 2;
    return held * knobs->vector <= most ? held : 0;
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Rows rows = rows_of(site);
    Launch *launch = recipe_launch(recipe, "softmax.cl", "softmax", site->input->dtype);
    launch_define(launch, "V", MAX(knobs->vector, 1));
    launch_define(launch, "SPLIT", MAX(knobs->split, 1));
    launch_define(launch, "HELD", held_vectors(site, knobs, rows.classes));
    launch_items(launch, rows.rows, 1, 1);
    if (knobs->split > 1) {
        launch_define(launch, "DOWN", knobs->down);
        launch_items(launch, knobs->split, rows.rows, 1);
        launch_group(launch, knobs->split, knobs->down, 1);
        launch->local_bytes = 2 * sizeof(float) * knobs->split * knobs->down;
    }
    launch->work = 16 * (double)shape_elements(&site->input->shape);
    launch_arguments(launch, argument_int(rows.rows), argument_int(rows.classes),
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
