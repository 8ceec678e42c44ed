/* Products and gathers on GGUF blocks, which stay as the file has them, so that every variant and
 * every reader of a matrix shares one copy. The knob `vector` is the kernels' RUN. */
#include "kernels/families/support/window.h"

/* Costs are in instructions of one work-item. This is what a compute unit could have done in the
 * time of the launch that rounds the input. */
#define LAUNCH_COST 6e5

enum { SLOT_CODES, SLOT_STEPS };

static const PackedParams *matrix_of(const Site *site)
{
    return &site->node->params.packed;
}

static int32_t input_rows(const Site *site)
{
    return (int32_t)(shape_elements(&site->input->shape) / matrix_of(site)->depth);
}

static bool can_round(const Site *site)
{
    return site->device->dot != DOT_MULTIPLY && packed_is_quantized(matrix_of(site)->type);
}

/* These two are for one piece: of a column, and of one sum. */
static double unpacking_cost(const Site *site, const Knobs *knobs)
{
    int block = PACKED_TYPES[matrix_of(site)->type].weights;
    return (block > PACKED_GROUP ? 24 : 12) + knobs->vector * (knobs->rounded ? 1.5 : 5);
}

static double product_cost(const Knobs *knobs)
{
    return knobs->rounded ? knobs->vector / 2.0 + 4 : 2.0 * knobs->vector;
}

static void offer(const Site *site, Knobs knobs, double items, double each, Variants *variants)
{
    double idleness = idleness_cost(site->device, items);
    double rounding =
        LAUNCH_COST * site->device->compute_units + 6.0 * input_rows(site) * matrix_of(site)->depth;
    variants_add(variants, knobs,
                 items * each * idleness * idleness + (knobs.rounded ? rounding : 0));
}

static int registers_for(const Site *site, const Knobs *knobs)
{
    int term = knobs->rounded ? knobs->vector / 2 + 2 : knobs->vector + knobs->vector / 4 + 2;
    /* A piece of Q6_K comes from six places. */
    int loading = matrix_of(site)->type == PACKED_Q6_K ? 4 + knobs->vector / 2 : 0;
    return knobs->rows * knobs->columns + knobs->columns * (term + loading) + term + knobs->rows +
           knobs->columns;
}

/* Those that addresses leave. Mesa makes a Bifrost's dot products of single multiplications. */
static int spare_registers(const Traits *device, const Knobs *knobs)
{
    if (!is_mali(device))
        return 128;
    return device->max_tile +
           (knobs->rounded && device->architecture != ARCHITECTURE_VALHALL ? 4 : 16);
}

static void offer_direct(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    const PackedParams *matrix = matrix_of(site);
    bool cpu = device->architecture == ARCHITECTURE_CPU;
    int tile = knobs.rows * knobs.columns, pieces = matrix->depth / (2 * knobs.vector);
    if (tile > (cpu ? 16 : knobs.split > 1 ? 8 : device->max_tile) || knobs.split >= 2 * pieces)
        return;
    knobs.down = knobs.split > 1 ? MAX(device->preferred_group / knobs.split, 1) : 0;
    double loading = knobs.rounded ? 12 : 2.0 * knobs.vector;
    double each =
        tiles_over(pieces, knobs.split) * (knobs.columns * unpacking_cost(site, &knobs) +
                                           knobs.rows * loading + tile * product_cost(&knobs)) +
        10 * tile + 3 * knobs.split;
    /* With few rows memory is the limit, and only a team's loads are neighbours. */
    if (!cpu && input_rows(site) < 16 && knobs.split < (is_mali(device) ? 4 : 16))
        each *= 3;
    if (!cpu && registers_for(site, &knobs) > spare_registers(device, &knobs))
        each *= 4;
    offer(site, knobs,
          tiles_over(input_rows(site), knobs.rows) * tiles_over(matrix->rows, knobs.columns) *
              knobs.split,
          each, variants);
}

static void propose_tiles(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    int most_lanes = device->architecture == ARCHITECTURE_CPU ? 1 : is_mali(device) ? 16 : 64;
    most_lanes = input_rows(site) > 64 ? 1 : MIN(most_lanes, device->preferred_group);
    for (knobs.rows = 1; knobs.rows <= 8 && knobs.rows < 2 * input_rows(site); knobs.rows *= 2)
        for (knobs.columns = 1; knobs.columns <= 4; knobs.columns *= 2)
            for (knobs.split = 1; knobs.split <= most_lanes;
                 knobs.split *= knobs.split < 16 ? 4 : 2)
                offer_direct(site, knobs, variants);
}

static void propose_direct(const Site *site, Variants *variants)
{
    bool cpu = site->device->architecture == ARCHITECTURE_CPU;
    for (int run = cpu ? 16 : 4; run <= (cpu ? 16 : 8); run *= 2)
        propose_tiles(site, (Knobs){.vector = run}, variants);
    for (int run = 8; run <= 16 && can_round(site); run *= 2)
        propose_tiles(site, (Knobs){.vector = run, .rounded = 1}, variants);
}

static uint64_t staged_bytes(const Knobs *knobs)
{
    uint64_t lines = knobs->across * knobs->columns + knobs->down * knobs->rows + 2;
    return lines * knobs->stage * (knobs->rounded ? 2 * knobs->vector + 8 : 8 * knobs->vector);
}

static void offer_staged(const Site *site, Knobs knobs, Variants *variants)
{
    const PackedParams *matrix = matrix_of(site);
    int group = knobs.across * knobs.down, tile = knobs.rows * knobs.columns;
    int width = knobs.across * knobs.columns, height = knobs.down * knobs.rows;
    if (group > site->device->max_group || staged_bytes(&knobs) > site->device->local_bytes)
        return;
    double piece = tile * product_cost(&knobs) + 6 * (knobs.rows + knobs.columns) +
                   (width * unpacking_cost(site, &knobs) + height * 16) / group;
    /* Each of these work-items has enough independent sums to stand for several. */
    double worth = tile / 16.0;
    offer(site, knobs,
          tiles_over(matrix->rows, width) * tiles_over(input_rows(site), height) * group * worth,
          (tiles_over(matrix->depth, 2 * knobs.vector) * piece + 10 * tile) / worth, variants);
}

static void propose_staged(const Site *site, Variants *variants)
{
    static const Knobs TILES[] = {
        {.rows = 4, .columns = 4, .across = 16, .down = 8},
        {.rows = 4, .columns = 4, .across = 16, .down = 16},
        {.rows = 8, .columns = 4, .across = 16, .down = 8},
        {.rows = 8, .columns = 4, .across = 16, .down = 16},
        {.rows = 8, .columns = 4, .across = 32, .down = 8},
        {.rows = 8, .columns = 8, .across = 16, .down = 8},
        {.rows = 8, .columns = 8, .across = 16, .down = 16},
    };
    for (size_t i = 0; i < COUNT_OF(TILES) && input_rows(site) >= 8; i++) {
        Knobs knobs = TILES[i];
        knobs.vector = knobs.stage = 4;
        offer_staged(site, knobs, variants);
        knobs.vector = 16;
        knobs.rounded = 1;
        if (can_round(site) && knobs.columns <= 4)
            offer_staged(site, knobs, variants);
    }
}

/* `count` is of the input's rows, or of the indices. */
static Launch *launch_on_matrix(const Site *site, Recipe *recipe, const char *file,
                                const char *kernel, int run, int32_t count)
{
    const PackedParams *matrix = matrix_of(site);
    const PackedTraits *traits = &PACKED_TYPES[matrix->type];
    Launch *launch = recipe_launch(recipe, file, kernel, site->output->dtype);
    launch_define(launch, term("PACKED_%s", traits->name).text, 1);
    launch_define(launch, "BLOCK_WEIGHTS", traits->weights);
    launch_define(launch, "BLOCK_BYTES", traits->bytes);
    launch_define(launch, "RUN", run);
    launch_arguments(launch, argument_int(count), argument_int(matrix->rows),
                     argument_int(matrix->depth),
                     argument_int((int32_t)packed_bytes(matrix->type, matrix->depth)),
                     place_of(site, site->node->inputs[INPUT_WEIGHTS]).buffer);
    return launch;
}

static void add_rounded_input(Launch *launch, const Site *site)
{
    uint64_t elements = shape_elements(&site->input->shape);
    launch_arguments(launch, argument_scratch(SLOT_CODES, elements),
                     argument_scratch(SLOT_STEPS, elements / PACKED_GROUP * 2 * sizeof(float)));
}

static void launch_rounding(const Site *site, Recipe *recipe)
{
    int32_t rows = input_rows(site), depth = matrix_of(site)->depth;
    Launch *launch = recipe_launch(recipe, "round_rows.cl", "round_rows", site->input->dtype);
    launch_items(launch, depth / PACKED_GROUP, rows, 1);
    launch_arguments(launch, argument_int(rows), argument_int(depth / PACKED_GROUP));
    add_rounded_input(launch, site);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, 0, rows, depth}, 4});
    launch_prelude(launch, &prelude);
    recipe->arithmetic = dot_product_name(site->device->dot);
    recipe->summation = SUM_OF_CODES;
}

/* The kernel stores `width` outputs at a time. */
static Launch *launch_product(const Site *site, const Knobs *knobs, const char *kernel, int width,
                              Recipe *recipe)
{
    const PackedParams *matrix = matrix_of(site);
    int32_t rows = input_rows(site);
    if (knobs->rounded)
        launch_rounding(site, recipe);
    Launch *launch = launch_on_matrix(site, recipe, knobs->stage ? "packed_staged.cl" : "packed.cl",
                                      kernel, knobs->vector, rows);
    launch_define(launch, "V", width);
    launch_define(launch, "ROWS", knobs->rows);
    launch_define(launch, "COLUMNS", knobs->columns);
    launch_define(launch, "DOWN", knobs->down);
    launch->work = (double)node_work(site->graph, site->node).macs;
    Prelude prelude = {0};
    if (knobs->rounded) {
        launch_define(launch, "DOT", (int)site->device->dot);
        add_rounded_input(launch, site);
    } else {
        prelude_input(&prelude, site, &(Frame){{0, 0, rows, matrix->depth}, knobs->vector});
    }
    prelude_output(&prelude, site,
                   &(Frame){{0, 0, rows, matrix->rows}, width, matrix->rows % width}, false);
    launch_prelude(launch, &prelude);
    return launch;
}

static void build_direct(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Launch *launch =
        launch_product(site, knobs, "packed", knobs->split > 1 ? 1 : knobs->columns, recipe);
    launch_define(launch, "SPLIT", knobs->split);
    int64_t across = DIV_UP(matrix_of(site)->rows, knobs->columns);
    int64_t down = DIV_UP(input_rows(site), knobs->rows);
    if (knobs->split == 1) {
        launch_items(launch, across, down, 1);
        launch->preferred_width = 8;
        return;
    }
    launch_items(launch, knobs->split, across, down);
    launch_group(launch, knobs->split, knobs->down, 1);
    launch->local_bytes =
        sizeof(float) * knobs->down * knobs->rows * knobs->columns * (knobs->split + 1);
}

static void build_staged(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Launch *launch = launch_product(site, knobs, "packed_staged", 1, recipe);
    launch_define(launch, "ACROSS", knobs->across);
    launch_define(launch, "STAGE", knobs->stage);
    launch_items(launch, DIV_UP(matrix_of(site)->rows, knobs->columns),
                 DIV_UP(input_rows(site), knobs->rows), 1);
    launch_group(launch, knobs->across, knobs->down, 1);
    launch->local_bytes = staged_bytes(knobs);
}

static void build_gather(const Site *site, int run, Recipe *recipe)
{
    int32_t count = (int32_t)shape_elements(&site->input->shape), depth = matrix_of(site)->depth;
    Launch *launch =
        launch_on_matrix(site, recipe, "packed_gather.cl", "packed_gather", run, count);
    launch_items(launch, depth / (2 * run), count, 1);
    Prelude prelude = {0};
    prelude_input(&prelude, site, &(Frame){{0, 0, 0, count}, 1});
    prelude_output(&prelude, site, &(Frame){{0, 0, count, depth}, run}, false);
    launch_prelude(launch, &prelude);
}

static void build_plain(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    static const Knobs SMALLEST = {.rows = 1, .columns = 1, .vector = 4, .split = 1};
    (void)knobs;
    if (site->node->op == &op_packed_gather)
        build_gather(site, SMALLEST.vector, recipe);
    else
        build_direct(site, &SMALLEST, recipe);
}

static const Operator *const BOTH[] = {&op_packed_matmul, &op_packed_gather, NULL};
static const Operator *const PRODUCT[] = {&op_packed_matmul, NULL};

const Family family_packed_plain = {"packed_plain", BOTH, .plain = true, .build = build_plain};
const Family family_packed = {"packed", PRODUCT, .propose = propose_direct, .build = build_direct};
const Family family_packed_staged = {"packed_staged", PRODUCT, .propose = propose_staged,
                                     .build = build_staged};
