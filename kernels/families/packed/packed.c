/* The launches of products and gathers on GGUF blocks. */
#include "kernels/families/packed/packed.h"

#include "kernels/families/reductions/shared_row.h"

enum { SLOT_VALUES, SLOT_STEPS };

static Argument epsilon_argument(const Site *site)
{
    const Node *norm = site_norm(site);
    return argument_float(norm ? norm->params.norm.epsilon : 0);
}

static Frame rows_frame(const Site *site, int width)
{
    return (Frame){{0, 0, input_rows(site), matrix_of(site)->depth}, width};
}

static Argument prepared_argument(const Knobs *knobs, int slot, uint64_t bytes)
{
    return knobs->prepares ? argument_local(bytes) : argument_scratch(slot, bytes);
}

static void add_prepared_input(Launch *launch, const Site *site, const Knobs *knobs)
{
    PreparedBytes bytes = prepared_bytes(knobs, shape_elements(&site->input->shape));
    launch_arguments(launch, prepared_argument(knobs, SLOT_VALUES, bytes.values));
    if (knobs->rounded)
        launch_arguments(launch, prepared_argument(knobs, SLOT_STEPS, bytes.steps));
}

static void launch_preparing(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Traits *device = site->device;
    int32_t rows = input_rows(site), depth = matrix_of(site)->depth;
    Launch *launch = recipe_launch(recipe, "prepare_rows.cl", "prepare_rows", site->input->dtype);
    launch_define(launch, "DOT", knobs->rounded > 0);
    launch_define(launch, "CODE_BYTES", knobs->rounded);
    launch_items(launch, depth / PACKED_GROUP, rows, 1);
    if (site_norm(site)) {
        int lanes = device->architecture == ARCHITECTURE_CPU ? 1 : device->preferred_group;
        Knobs shared = {.vector = 4, .split = 1 << (31 - __builtin_clz(lanes)), .down = 1};
        launch_over_streamed_rows(launch, rows, &shared);
    }
    launch->work = 8.0 * rows * depth;
    launch_arguments(launch, argument_int(rows), argument_int(depth), epsilon_argument(site));
    add_prepared_input(launch, site, knobs);
    Prelude prelude = {0};
    Frame frame = rows_frame(site, 4);
    prelude_input(&prelude, site, &frame);
    launch_prelude(launch, &prelude);
}

static void add_input(Launch *launch, const Site *site, const Knobs *knobs, Prelude *prelude)
{
    Frame frame = rows_frame(site, knobs->prepares ? 4 : knobs->vector);
    if (knobs->rounded || knobs->prepares)
        add_prepared_input(launch, site, knobs);
    if (knobs->prepares || !needs_preparing(site, knobs)) {
        prelude_input(prelude, site, &frame);
    } else if (!knobs->rounded) {
        int64_t elements = shape_elements(&site->input->shape);
        Place normalized = {argument_scratch(SLOT_VALUES, prepared_bytes(knobs, elements).values),
                            DTYPE_F32, view_dense(elements)};
        prelude_load(prelude, "input", &normalized, &frame);
    }
}

/* The kernel stores `width` outputs at a time. */
static Launch *launch_product(const Site *site, const Knobs *knobs, int width, Recipe *recipe)
{
    const PackedParams *matrix = matrix_of(site);
    int32_t rows = input_rows(site);
    if (needs_preparing(site, knobs) && !knobs->prepares)
        launch_preparing(site, knobs, recipe);
    Launch *launch =
        knobs->stage
            ? recipe_launch(recipe, "packed_staged.cl", "packed_staged", site->output->dtype)
            : recipe_launch(recipe, "packed.cl", "packed", site->output->dtype);
    define_matrix(launch, matrix->type, knobs->vector);
    launch_define(launch, "V", width);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "COLUMNS", knobs->columns);
    launch_define(launch, "DOWN", knobs->down);
    launch_define(launch, "MATRICES", matrix_count(site));
    launch_define(launch, "PREPARES", knobs->prepares);
    if (knobs->rounded) {
        launch_define(launch, "DOT", (int)site->device->dot);
        launch_define(launch, "CODE_BYTES", knobs->rounded);
        recipe->arithmetic = dot_product_name(site->device->dot);
        recipe->summation = knobs->rounded == 2 ? SUM_OF_WIDE_CODES : SUM_OF_CODES;
    }
    launch->work = matrix_count(site) * (double)node_work(site->graph, site->node).macs;
    launch_arguments(launch, argument_int(rows), argument_int(matrix->rows),
                     argument_int(matrix->depth), matrix_argument(site->node),
                     site_twin(site) ? matrix_argument(site_twin(site))
                                     : (Argument){ARGUMENT_NULL});
    if (!knobs->stage)
        launch_arguments(launch, epsilon_argument(site));
    Prelude prelude = {0};
    add_input(launch, site, knobs, &prelude);
    prelude_output(&prelude, site,
                   &(Frame){{0, 0, rows, matrix->rows}, width, matrix->rows % width}, false);
    launch_prelude(launch, &prelude);
    return launch;
}

/* A work-item has so many `outputs` in each row. With a twin, each takes two of its columns. */
static void launch_direct(const Site *site, const Knobs *knobs, int outputs, Recipe *recipe)
{
    Launch *launch = launch_product(site, knobs, knobs->split > 1 ? 1 : outputs, recipe);
    launch_define(launch, "SPLIT", knobs->split);
    int64_t across = DIV_UP(matrix_of(site)->rows, outputs);
    int64_t down = DIV_UP(input_rows(site), knobs->rows);
    if (knobs->split == 1) {
        launch_items(launch, across, down, 1);
        launch->preferred_width = 8;
        return;
    }
    launch_items(launch, knobs->split, across, down);
    launch_group(launch, knobs->split, knobs->down, 1);
    launch->local_bytes = exchanged_bytes(knobs);
}

static void build_direct(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    launch_direct(site, knobs, knobs->columns / matrix_count(site), recipe);
}

static void build_staged(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Launch *launch = launch_product(site, knobs, 1, recipe);
    launch_define(launch, "ACROSS", knobs->across);
    launch_define(launch, "STAGE", knobs->stage);
    launch_items(launch, DIV_UP(matrix_of(site)->rows, knobs->columns / matrix_count(site)),
                 DIV_UP(input_rows(site), knobs->rows), 1);
    launch_group(launch, knobs->across, knobs->down, 1);
    launch->local_bytes = staged_bytes(knobs);
}

static void build_gather(const Site *site, int run, Recipe *recipe)
{
    const PackedParams *matrix = matrix_of(site);
    int32_t count = (int32_t)shape_elements(&site->input->shape);
    Launch *launch =
        recipe_launch(recipe, "packed_gather.cl", "packed_gather", site->output->dtype);
    define_matrix(launch, matrix->type, run);
    launch_items(launch, matrix->depth / (2 * run), count, 1);
    launch_arguments(launch, argument_int(count), argument_int(matrix->rows),
                     argument_int(matrix->depth), matrix_argument(site->node));
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, 0, 0, count}, 1});
    prelude_output(&prelude, site, &(Frame){{0, 0, count, matrix->depth}, run}, false);
    launch_prelude(launch, &prelude);
}

static void build_plain(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Knobs smallest = {.rows = 1, .columns = matrix_count(site), .vector = 4, .split = 1};
    if (site->node->op == &op_packed_gather)
        build_gather(site, smallest.vector, recipe);
    else
        launch_direct(site, &smallest, 1, recipe);
}

static const Operator *const BOTH[] = {&op_packed_matmul, &op_packed_gather, NULL};
static const Operator *const PRODUCT[] = {&op_packed_matmul, NULL};

const Family family_packed_plain = {"packed_plain", BOTH, .plain = true, .build = build_plain};
const Family family_packed = {"packed", PRODUCT, .propose = propose_packed, .build = build_direct};
const Family family_packed_staged = {"packed_staged", PRODUCT, .propose = propose_packed_staged,
                                     .build = build_staged};
