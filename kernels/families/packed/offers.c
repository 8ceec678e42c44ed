/* Which variants of a product on GGUF blocks suit a site, and a guess at what each costs. */
#include "kernels/families/packed/packed.h"

/* Costs are in instructions of one work-item. This is for one group of the input. */
#define PREPARING_COST 250

/* With fewer rows than this, reading the weights is most of a product's time. */
#define MANY_ROWS 16

/* Of the columns of the root and its twin. */
static int64_t all_columns(const Site *site)
{
    return (int64_t)matrix_of(site)->rows * matrix_count(site);
}

/* The bytes of the input's codes, or 0 if dot products cannot be used. Real models have outliers,
 * beside which 8 bits are coarse. So there are 16 wherever memory leaves time for the arithmetic.
 */
static int code_bytes(const Site *site)
{
    if (site->device->dot == DOT_MULTIPLY || !packed_is_quantized(matrix_of(site)->type))
        return 0;
    return input_rows(site) < MANY_ROWS ? 2 : 1;
}

/* These two are for one piece: of a column, and of one sum. */
static double unpacking_cost(const Site *site, const Knobs *knobs)
{
    int block = PACKED_TYPES[matrix_of(site)->type].weights;
    return (block > PACKED_GROUP ? 24 : 12) + knobs->vector * (knobs->rounded ? 1.5 : 5);
}

static double product_cost(const Knobs *knobs)
{
    return knobs->rounded ? knobs->rounded * knobs->vector / 2.0 + 4 : 2.0 * knobs->vector;
}

static void offer(const Site *site, Knobs knobs, double items, double each, Variants *variants)
{
    double idleness = idleness_cost(site->device, items);
    double preparing = launch_cost(site->device) +
                       PREPARING_COST * (double)shape_elements(&site->input->shape) / PACKED_GROUP;
    bool launches_twice = needs_preparing(site, &knobs) && !knobs.prepares;
    variants_add(variants, knobs,
                 items * each * idleness * idleness + (launches_twice ? preparing : 0));
}

static int registers_for(const Site *site, const Knobs *knobs)
{
    int term = knobs->rounded ? knobs->vector / 2 + 2 : knobs->vector + knobs->vector / 4 + 2;
    /* A piece of Q6_K comes from six places, and one of Q5_K from five. */
    PackedType type = matrix_of(site)->type;
    int loading = type == PACKED_Q6_K ? 4 + knobs->vector / 2 : type == PACKED_Q5_K ? 2 : 0;
    int twin = site->device->architecture == ARCHITECTURE_VALHALL ? 2 : 5;
    int addresses = knobs->rows + knobs->columns + (site_twin(site) ? twin : 0);
    return knobs->rows * knobs->columns + knobs->columns * (term + loading) +
           MAX(knobs->rounded, 1) * term + addresses;
}

/* Those that addresses leave. Mesa makes a Bifrost's dot products of single multiplications. */
static int spare_registers(const Traits *device, const Knobs *knobs)
{
    if (!is_mali(device))
        return 128;
    return device->max_tile +
           (knobs->rounded && device->architecture != ARCHITECTURE_VALHALL ? 4 : 16);
}

PreparedBytes prepared_bytes(const Knobs *knobs, uint64_t elements)
{
    return knobs->rounded ? (PreparedBytes){elements * knobs->rounded,
                                            elements / PACKED_GROUP * 2 * sizeof(float)}
                          : (PreparedBytes){elements * sizeof(float)};
}

uint64_t exchanged_bytes(const Knobs *knobs)
{
    int sums = knobs->rows * knobs->columns + 2 * knobs->prepares;
    return sizeof(float) * knobs->down * sums * (knobs->split + 1);
}

static void offer_direct(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    int32_t depth = matrix_of(site)->depth;
    bool cpu = device->architecture == ARCHITECTURE_CPU;
    int tile = knobs.rows * knobs.columns, pieces = depth / (2 * knobs.vector);
    if (tile > (cpu ? 16 : knobs.split > 1 ? 8 : device->max_tile) || knobs.split >= 2 * pieces)
        return;
    double loading = knobs.rounded ? 12.0 * knobs.rounded : 2.0 * knobs.vector;
    double each =
        tiles_over(pieces, knobs.split) * (knobs.columns * unpacking_cost(site, &knobs) +
                                           knobs.rows * loading + tile * product_cost(&knobs)) +
        10 * tile + 3 * knobs.split;
    if (knobs.prepares)
        each += PREPARING_COST * tiles_over(depth / PACKED_GROUP, knobs.split * knobs.down);
    /* With few rows memory is the limit, and only a team's loads are neighbours. */
    if (!cpu && input_rows(site) < MANY_ROWS && knobs.split < (is_mali(device) ? 4 : 16))
        each *= 3;
    int excess = registers_for(site, &knobs) - spare_registers(device, &knobs);
    if (!cpu && excess > 0)
        each *= 4 + excess / 2.0;
    offer(site, knobs,
          tiles_over(input_rows(site), knobs.rows) * tiles_over(all_columns(site), knobs.columns) *
              knobs.split,
          each, variants);
}

/* Work-groups that prepare the input are larger, so that fewer of them repeat that work. */
static void propose_teams(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    knobs.down = knobs.split > 1 ? device->preferred_group / knobs.split : 0;
    offer_direct(site, knobs, variants);
    if (knobs.split == 1 || input_rows(site) > 1 || !needs_preparing(site, &knobs))
        return;
    knobs.prepares = 1;
    knobs.down = MIN(2 * device->preferred_group, device->max_group) / knobs.split;
    PreparedBytes prepared = prepared_bytes(&knobs, matrix_of(site)->depth);
    if (local_memory_fits(device, exchanged_bytes(&knobs) + prepared.values + prepared.steps))
        offer_direct(site, knobs, variants);
}

static void propose_tiles(const Site *site, Knobs knobs, Variants *variants)
{
    const Traits *device = site->device;
    int most_lanes = device->architecture == ARCHITECTURE_CPU ? 1 : is_mali(device) ? 16 : 64;
    most_lanes = input_rows(site) > 64 ? 1 : MIN(most_lanes, device->preferred_group);
    int most_columns =
        input_rows(site) == 1 && device->architecture == ARCHITECTURE_OTHER_GPU ? 8 : 4;
    for (knobs.rows = 1; knobs.rows <= 8 && knobs.rows < 2 * input_rows(site); knobs.rows *= 2)
        for (knobs.columns = matrix_count(site); knobs.columns <= most_columns; knobs.columns *= 2)
            for (knobs.split = 1; knobs.split <= most_lanes;
                 knobs.split *= knobs.split < 16 ? 4 : 2)
                propose_teams(site, knobs, variants);
}

void propose_packed(const Site *site, Variants *variants)
{
    bool cpu = site->device->architecture == ARCHITECTURE_CPU;
    for (int run = cpu ? 16 : 4; run <= (cpu ? 16 : 8); run *= 2)
        propose_tiles(site, (Knobs){.vector = run}, variants);
    for (int run = 8; run <= 16 && code_bytes(site); run *= 2)
        propose_tiles(site, (Knobs){.vector = run, .rounded = code_bytes(site)}, variants);
}

uint64_t staged_bytes(const Knobs *knobs)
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
    /* Each of these work-items has enough independent sums to stand for two. */
    double worth = 2;
    offer(site, knobs,
          tiles_over(all_columns(site), width) * tiles_over(input_rows(site), height) * group *
              worth,
          (tiles_over(matrix->depth, 2 * knobs.vector) * piece + 10 * tile) / worth, variants);
}

void propose_packed_staged(const Site *site, Variants *variants)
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
        if (code_bytes(site) == 1)
            offer_staged(site, knobs, variants);
    }
}
