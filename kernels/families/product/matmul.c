#include "kernels/families/support/finish.h"

static void propose(const Site *site, Variants *variants)
{
    if (!site->planar)
        propose_vectors(site, last_dimension(&site->output->shape), variants);
}

/* An operand's shape, with the output's batch axes. */
static Shape with_batches(const Shape *operand, const Shape *output)
{
    Shape wider = *output;
    wider.dims[wider.rank - 2] = operand->dims[operand->rank - 2];
    wider.dims[wider.rank - 1] = last_dimension(operand);
    return wider;
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Shape *first = &site->input->shape, *second = &weights_of(site)->shape;
    const Shape *output = &site->output->shape;
    int vector = MAX(knobs->vector, 1);
    Window w = matrix_window(site, output->dims[output->rank - 2], last_dimension(first),
                             last_dimension(output));
    w.batch = (int32_t)shape_span(output, 0, output->rank - 2);

    Launch *launch = recipe_launch(recipe, "matmul.cl", "matmul", site->input->dtype);
    launch_over_tiles(launch, &w, site->planar, 1, 1, vector);
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_struct(w));
    Shape all_first = with_batches(first, output), all_second = with_batches(second, output);
    Place columns = place_of(site, site->node->inputs[1]);
    Frame results = output_frame(&w, vector);
    Prelude prelude = {0};
    prelude_input(&prelude, site,
                  &(Frame){{0, w.batch, w.in_h, w.in_c}, 1, .shape = first, .wider = &all_first});
    prelude_load(
        &prelude, "second", &columns,
        &(Frame){{0, w.batch, w.in_c, w.out_c}, vector, .shape = second, .wider = &all_second});
    launch_finish(launch, &prelude, site, &results, false);
}

const Family family_matmul_plain = {"matmul_plain", FOR_OPERATORS(&op_matmul), .plain = true,
                                    .build = build};
const Family family_matmul = {"matmul", FOR_OPERATORS(&op_matmul), .propose = propose,
                              .build = build};
