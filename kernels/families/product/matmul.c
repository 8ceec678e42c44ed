/* Products whose second operand is not repacked: it is computed, or it is to stay packed. */
#include "ops/operators/linear/matmul.h"

#include "kernels/families/product/product.h"
#include "ops/operators/linear/block_matmul.h"

static bool is_packed(const Site *site)
{
    return site->node->op == &op_block_matmul;
}

static Window window_for(const Site *site)
{
    const Shape *output = &site->output->shape;
    int32_t columns = last_dimension(output), rows = (int32_t)(shape_elements(output) / columns);
    Window w = matrix_window(site, is_packed(site) ? rows : row_count(output),
                             last_dimension(&site->input->shape), columns);
    w.batch = rows / w.in_h;
    return w;
}

static int depth_for(const Site *site, const Knobs *knobs)
{
    int32_t length = last_dimension(&site->input->shape);
    int depth = !knobs->rows ? 1 : is_packed(site) ? 8 : 4;
    while (length % depth != 0)
        depth = is_packed(site) ? 1 : depth / 2;
    return depth;
}

static void offer(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    Window w = window_for(site);
    int tile = knobs.rows * knobs.vector, depth = depth_for(site, &knobs);
    double tiles = w.batch * tiles_over(w.in_h, knobs.rows) * tiles_over(w.out_c, knobs.vector);
    double products = tile * (device->architecture == ARCHITECTURE_CPU ? 4.0 / knobs.vector : 1);
    double each = tiles_over(w.in_c, (int64_t)knobs.split * depth) * depth *
                      (products + 2 * knobs.rows + (is_packed(site) ? 5 : 2) * knobs.vector) +
                  (knobs.split > 1 ? 40 : 10) * tile;
    double idleness = idleness_cost(device, tiles * knobs.split);
    bool is_cramped = device->architecture != ARCHITECTURE_CPU && 2 * tile > device->max_tile;
    /* Penalize packed weights with little splitting: neighbouring work-items then read different
     * columns, which share no cache line. */
    bool scatters = is_packed(site) && knobs.split < 4 && w.in_h < 16 && device->local_bytes;
    variants_add(variants, knobs,
                 tiles * knobs.split * each * idleness * idleness *
                     (is_cramped || scatters ? 2 : 1));
}

static void propose(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Window w = window_for(site);
    bool cpu = device->architecture == ARCHITECTURE_CPU;
    int most_lanes = cpu ? 1 : device->local_bytes ? 64 : 16;
    for (int rows = 1; rows <= 8 && rows < 2 * w.in_h; rows *= 2)
        for (int vector = 1; vector <= (cpu ? 16 : 8) && vector < 2 * w.out_c;
             vector *= vector == 1 ? 4 : 2)
            for (int split = 1; split <= most_lanes && (split == 1 || 8 * split <= w.in_c);
                 split *= 4)
                if (rows * vector <= (split > 1 ? 16 : device->max_tile))
                    offer(site,
                          (Knobs){.rows = rows,
                                  .vector = vector,
                                  .down = split > 1 ? MAX(device->preferred_group / split, 1) : 0,
                                  .split = split},
                          variants);
}

static void add_packed(Launch *launch, Prelude *prelude, const Site *site, const Window *w,
                       int depth)
{
    static const char *const NAMES[] = {NULL, "second", "scales", "zero_points"};
    int bits = site->node->params.matrix.bits;
    launch_define(launch, "BITS", bits);
    launch_define(launch, "ALONG_DEPTH", 1);
    prelude_input(prelude, site, &(Frame){{0, 0, w->in_h, w->in_c}, depth});
    for (int slot = INPUT_WEIGHTS; slot <= INPUT_ZERO_POINTS; slot++) {
        const Tensor *operand = node_input(site->graph, site->node, slot);
        if (!operand)
            continue;
        Place place = place_of(site, site->node->inputs[slot]);
        Frame frame =
            row_frame(&operand->shape, slot == INPUT_WEIGHTS ? MAX(depth * bits / 8, 1) : 1);
        prelude_load(prelude, NAMES[slot], &place, &frame);
    }
}

static void add_matrices(Launch *launch, Prelude *prelude, const Site *site, const Window *w,
                         int depth, int vector)
{
    Shape batches = batch_shape(&site->output->shape);
    Shape all_first = matrices_shape(batches, w->in_h, w->in_c),
          all_second = matrices_shape(batches, w->in_c, w->out_c);
    prelude_input(prelude, site,
                  &(Frame){{0, w->batch, w->in_h, w->in_c},
                           depth,
                           .shape = &site->input->shape,
                           .wider = &all_first});

    Place second = place_of(site, site->node->inputs[INPUT_B]);
    view_broadcast(&second.view, &weights_of(site)->shape, &all_second);
    View transposed = second.view;
    AxisList order = order_moving_last(all_second.rank, all_second.rank - 2);
    bool along_depth = view_permute(&transposed, &all_second, &order) &&
                       view_alignment(&transposed) > 1 && w->in_c > 1;
    launch_define(launch, "ALONG_DEPTH", along_depth);
    second.view = along_depth ? transposed : second.view;
    prelude_load(prelude, "second", &second,
                 along_depth
                     ? &(Frame){{0, w->batch, w->out_c, w->in_c}, depth}
                     : &(Frame){{0, w->batch, w->in_c, w->out_c}, vector, w->out_c % vector != 0});
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Window w = window_for(site);
    int vector = MAX(knobs->vector, 1), rows = MAX(knobs->rows, 1), lanes = MAX(knobs->split, 1);
    int depth = depth_for(site, knobs);
    Launch *launch = recipe_launch(recipe, "matmul.cl", "matmul", site->input->dtype);
    launch_define(launch, "V", vector);
    launch_define(launch, "ROWS", rows);
    launch_define(launch, "DEPTH", depth);
    launch_define(launch, "SPLIT", lanes);
    launch->work = (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_struct(w), argument_int(site->node->params.matrix.block));
    Prelude prelude = {0};
    if (is_packed(site))
        add_packed(launch, &prelude, site, &w, depth);
    else
        add_matrices(launch, &prelude, site, &w, depth, vector);
    launch_finish(launch, &prelude, site,
                  &(Frame){{0, w.batch, w.in_h, w.out_c}, vector, w.out_c % vector != 0}, false);

    int64_t across = DIV_UP(w.out_c, vector), down = DIV_UP(w.in_h, rows);
    launch_items(launch, across, down, w.batch);
    launch->preferred_width = 8;
    if (lanes == 1)
        return;
    launch_items(launch, lanes, across, down * w.batch);
    launch_group(launch, lanes, knobs->down, 1);
    launch_arguments(launch, argument_local(sizeof(float) * lanes * knobs->down * rows * vector));
}

static const Operator *const OPS[] = {&op_matmul, &op_block_matmul, NULL};

const Family family_matmul_plain = {"matmul_plain", OPS, .plain = true, .build = build};
const Family family_matmul = {"matmul", OPS, .propose = propose, .build = build};
