/* Which tiles to offer each kind of device, and a rough model of their times in clock cycles.
 * The model only orders the tuner's work and picks the untuned default. */
#include <math.h>

#include "kernels/families/product/product.h"

typedef struct {
    int rows, columns;
} TileSize;

#define LAUNCH_CYCLES 3000.0
#define LANES_PER_UNIT 128.0
#define CACHE_BYTES_PER_CYCLE 28.0 /* what each compute unit can read from the shared cache */

double pass_cost(const Traits *device, double bytes)
{
    double bytes_per_cycle = is_mali(device)                            ? 4
                             : device->architecture == ARCHITECTURE_CPU ? 4
                                                                        : 12;
    return LAUNCH_CYCLES + bytes / (bytes_per_cycle * device->compute_units);
}

static double word_cost(const Traits *device, const Product *product)
{
    if (!dtype_is_quantized(product->dtype))
        return 1;
    return device->dot == DOT_MULTIPLY ? 8 : 2;
}

static double items_of(const ProductSize *size, const Knobs *knobs)
{
    return tiles_over(size->rows, knobs->rows) * tiles_over(size->columns, knobs->columns) *
           size->groups;
}

/* Whether a tile is likely to run out of registers. Half arithmetic does not allow a larger tile,
 * since its sums are also kept in float. */
static bool is_cramped(const Traits *device, const Product *product, const Knobs *knobs)
{
    int tile = knobs->rows * knobs->columns;
    if (device->architecture == ARCHITECTURE_CPU)
        return tile > 64;
    /* Except in a pointwise product, each row also needs registers for its window's position. */
    if (knobs->rows > 2 && !product_size(product).pointwise)
        return true;
    /* On Bifrost only Arm's driver has a packed dot product. Mesa gives each code a register. */
    bool unpacks = dtype_is_quantized(product->dtype) && device->dot != DOT_ARM &&
                   device->dot != DOT_ARM_ACCUMULATE;
    if (device->architecture == ARCHITECTURE_BIFROST && (product->dtype == DTYPE_F32 || unpacks))
        return tile > device->max_tile / 4;
    return tile > device->max_tile / 2;
}

/* The cost model for Malis and CPUs: each work-item's products and loads, with a penalty if its
 * tile does not fit in registers. */
static double register_tile_cost(const Traits *device, const Product *product, const Knobs *knobs)
{
    ProductSize size = product_size(product);
    bool cpu = device->architecture == ARCHITECTURE_CPU;
    int tile = knobs->rows * knobs->columns;
    double products = tile * word_cost(device, product) * (knobs->half ? 0.6 : 1);
    double loads =
        2.0 * knobs->rows * (size.gather ? 3 : 1) + (knobs->half ? 8 : 2.0 * knobs->columns);
    double items = items_of(&size, knobs);
    double crowding = !is_cramped(device, product, knobs) ? 1 : cpu ? 1.5 : 2;
    double per_item =
        (double)size.words * (products * (cpu ? 16.0 / knobs->vector : 1) + loads) + 20.0 * tile;
    return items * per_item * crowding * idleness_cost(device, items) /
           (32.0 * device->compute_units);
}

/* The cost model for other GPUs: mainly the largest of three times, for issuing instructions,
 * reading from the cache, and waiting for loads. */
static double wide_gpu_cost(const Traits *device, const Product *product, const Knobs *knobs)
{
    ProductSize size = product_size(product);
    int across = knobs->across ? knobs->across : 8, down = knobs->down ? knobs->down : 16;
    int lanes = MAX(knobs->split, 1), tile = knobs->rows * knobs->columns;
    double taps = (double)size.words / (size.chunks_per_tap * size.depth);
    double trips = knobs->stage ? tiles_over(size.words, knobs->stage)
                                : taps * tiles_over(size.chunks_per_tap, lanes);
    double words = trips * (knobs->stage ? (double)knobs->stage / lanes : size.depth);
    double a_load = knobs->stage ? 1.2 : (size.gather ? 8.0 : 10.0 / size.depth);
    double per_item = words * (tile * word_cost(device, product) + knobs->rows * a_load +
                               knobs->columns * (knobs->stage ? 1.2 : 2.5)) +
                      trips * (knobs->stage     ? 40
                               : size.pointwise ? 4
                                                : 4 * knobs->rows) +
                      100 + (size.pointwise ? 0 : 40 * knobs->rows) + tile * (lanes > 1 ? 10 : 6);

    double groups = tiles_over(size.rows, down * knobs->rows) *
                    tiles_over(size.columns, across * knobs->columns) * size.groups;
    double rounds = ceil(groups / device->compute_units), items = across * down * lanes;
    double resident = MIN(rounds * items, 65536.0 / (32 + 1.6 * tile));
    double issue = rounds * items * per_item / LANES_PER_UNIT * (1 + 128 / resident);
    double feed = rounds * 4 * (double)size.words * (down * knobs->rows + across * knobs->columns) /
                  CACHE_BYTES_PER_CYCLE;
    double wait = rounds * items / resident * (trips * (knobs->stage ? 400 : 280) + per_item);
    double slowest = MAX(issue, MAX(feed, wait));
    return slowest + 0.25 * (issue + feed + wait - slowest);
}

static void offer(const Traits *device, const Product *product, Knobs knobs, double extra_cost,
                  Variants *variants)
{
    double cost = device->architecture == ARCHITECTURE_OTHER_GPU
                      ? wide_gpu_cost(device, product, &knobs)
                      : register_tile_cost(device, product, &knobs);
    variants_add(variants, knobs, LAUNCH_CYCLES + cost + extra_cost);
}

static void propose_for_cpu(const Traits *device, const Product *product, double extra_cost,
                            Variants *variants)
{
    static const TileSize TILES[] = {{4, 1}, {4, 2}, {8, 1}, {6, 2}, {4, 4}};
    ProductSize size = product_size(product);
    int vector = size.columns > 8 ? 16 : 4;
    for (size_t i = 0; i < COUNT_OF(TILES); i++) {
        Knobs knobs = {
            .rows = TILES[i].rows, .columns = TILES[i].columns * vector, .vector = vector};
        if (knobs.columns < size.columns + vector)
            offer(device, product, knobs, extra_cost, variants);
    }
}

static void propose_splits(const Traits *device, const Product *product, Knobs knobs,
                           double extra_cost, Variants *variants)
{
    static const TileSize SEATS[] = {{2, 4}, {4, 4}, {8, 4}, {4, 8}, {8, 8}};
    ProductSize size = product_size(product);
    for (knobs.split = 2; knobs.split <= MIN(size.chunks_per_tap, 32); knobs.split *= 2) {
        if (items_of(&size, &knobs) * knobs.split > 2048.0 * device->compute_units)
            break;
        for (size_t i = 0; i < COUNT_OF(SEATS); i++) {
            knobs.down = SEATS[i].rows;
            knobs.across = SEATS[i].columns;
            int items = knobs.down * knobs.across * knobs.split;
            if (items >= 64 && items <= 256)
                offer(device, product, knobs, extra_cost, variants);
        }
    }
}

void product_propose_direct(const Traits *device, const Product *product, double extra_cost,
                            Variants *variants)
{
    static const TileSize TILES[] = {{1, 4}, {2, 4}, {4, 4}, {2, 8}, {4, 8}, {8, 4}, {8, 8}};
    if (device->architecture == ARCHITECTURE_CPU) {
        propose_for_cpu(device, product, extra_cost, variants);
        return;
    }
    ProductSize size = product_size(product);
    for (size_t i = 0; i < COUNT_OF(TILES); i++) {
        Knobs knobs = {.rows = TILES[i].rows, .columns = TILES[i].columns, .vector = 4};
        if (knobs.rows * knobs.columns > device->max_tile || knobs.rows >= 2 * size.rows ||
            knobs.columns >= size.columns + 4)
            continue;
        offer(device, product, knobs, extra_cost, variants);
        if (device->local_bytes)
            propose_splits(device, product, knobs, extra_cost, variants);
        if (product->dtype == DTYPE_F16 && device->half_arithmetic) {
            knobs.half = 1;
            knobs.vector = knobs.columns;
            offer(device, product, knobs, extra_cost, variants);
        }
    }
}

void product_propose_staged(const Traits *device, const Product *product, double extra_cost,
                            Variants *variants)
{
    static const struct {
        int rows, columns, down, across, split, stage;
    } BLOCKS[] = {
        {8, 16, 16, 16, 1, 8}, {16, 8, 16, 16, 1, 8}, {16, 8, 8, 16, 1, 16}, {8, 16, 16, 8, 1, 16},
        {8, 16, 16, 8, 1, 8},  {16, 8, 8, 16, 1, 8},  {8, 8, 8, 8, 2, 32},   {8, 8, 16, 8, 1, 8},
        {8, 8, 8, 16, 1, 8},   {8, 8, 16, 16, 1, 16}, {8, 8, 16, 16, 1, 8},  {8, 8, 16, 8, 1, 16},
        {8, 8, 8, 16, 1, 16},  {8, 8, 16, 8, 2, 16},  {8, 8, 8, 8, 2, 16},   {8, 4, 16, 16, 1, 16},
        {8, 4, 8, 16, 1, 16},  {8, 4, 8, 16, 2, 32},  {8, 4, 16, 8, 1, 16},  {4, 4, 16, 16, 1, 16},
        {4, 4, 16, 8, 1, 16},  {4, 4, 8, 16, 2, 32},  {4, 4, 16, 8, 2, 32},  {4, 4, 8, 8, 2, 32},
        {4, 4, 8, 8, 4, 32},   {4, 4, 8, 8, 4, 64},   {8, 4, 4, 8, 8, 64},   {4, 4, 4, 8, 8, 64},
        {4, 4, 8, 4, 8, 64},   {4, 4, 4, 4, 16, 128}, {4, 4, 32, 4, 1, 16},  {2, 4, 16, 8, 1, 16},
        {2, 4, 8, 8, 4, 64},
    };
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        Knobs knobs = {.rows = BLOCKS[i].rows,
                       .columns = BLOCKS[i].columns,
                       .vector = 4,
                       .across = BLOCKS[i].across,
                       .down = BLOCKS[i].down,
                       .split = BLOCKS[i].split,
                       .stage = BLOCKS[i].stage};
        if (staged_local_bytes(&knobs) <= device->local_bytes)
            offer(device, product, knobs, extra_cost, variants);
    }
}
