#include "ops/operators/linear/attention.h"

#include <math.h>

#include "kernels/families/attention/cache.h"
#include "ops/operators/linear/cache.h"
#include "ops/operators/linear/matmul.h"

static bool is_cached(const Site *site)
{
    return site->node->op == &op_cached_attention;
}

static Attention sizes_of(const Site *site)
{
    if (is_cached(site))
        return cached_sizes(site);
    const Shape *output = &site->output->shape,
                *keys = &node_input(site->graph, site->node, INPUT_KEYS)->shape;
    const AttentionParams *params = &site->node->params.attention;
    return (Attention){(int)shape_span(output, 0, output->rank - 2),
                       row_count(output),
                       row_count(keys),
                       last_dimension(keys),
                       last_dimension(output),
                       params->causal,
                       params->scale};
}

static int widest_vector(const Site *site, int32_t length)
{
    int vector = site->device->architecture == ARCHITECTURE_CPU ? 16 : 4;
    while (length % vector != 0)
        vector /= 2;
    return vector;
}

static int depth_for(const Site *site, const Knobs *knobs)
{
    return knobs->rows ? widest_vector(site, sizes_of(site).depth) : 1;
}

static void propose_direct(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Attention a = sizes_of(site);
    int vector = widest_vector(site, a.width);
    for (int rows = 1; rows <= 4 && rows < 2 * a.queries; rows *= 2) {
        for (int columns = vector; columns <= 8 * vector && columns < 2 * a.width; columns *= 2) {
            /* The scores take registers too. */
            if (rows * (columns + 8) > MAX(device->max_tile, 12) + 8)
                continue;
            double items = a.matrices * tiles_over(a.queries, rows) * tiles_over(a.width, columns);
            double each = a.keys * ((rows + 2.0) * (a.depth + columns) + 16.0 * rows);
            if (is_mali(device) && 2 * rows * columns > device->max_tile)
                each *= 2;
            variants_add(variants, (Knobs){.rows = rows, .columns = columns, .vector = vector},
                         items * each * pow(idleness_cost(device, items), 2));
        }
    }
}

static uint64_t declared_bytes(const Knobs *knobs)
{
    return sizeof(float) *
           ((uint64_t)knobs->across * (knobs->rows + 4 * knobs->vector + 1) + knobs->rows);
}

static void propose_shared(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Attention a = sizes_of(site);
    int vector = widest_vector(site, a.width);
    for (int rows = 4;
         rows <= MIN(device->max_tile / 4, 16) && device->architecture != ARCHITECTURE_CPU;
         rows *= 2) {
        for (int items = 32; items <= MIN(device->max_group, 2 * device->preferred_group);
             items *= 2) {
            Knobs knobs = {.rows = rows, .vector = vector, .across = items};
            if (a.width / vector > items ||
                !local_memory_fits(device, declared_bytes(&knobs) + sizeof(float) * rows * a.depth))
                continue;
            double all = a.matrices * tiles_over(a.queries, rows) * items;
            double each = tiles_over(a.keys, items) *
                              ((1.3 * rows + 4) * (a.depth + a.width) + 40.0 * rows + 100) +
                          40.0 * rows + 200;
            /* Beside its sums, each row keeps a score, a total and a maximum in registers. */
            if (is_mali(device) && rows * (vector + 3) > device->max_tile && rows > 4)
                each *= 2;
            variants_add(variants, knobs,
                         all * each * pow(idleness_cost(device, all), 2) *
                             (device->local_bytes ? 1 : 1.5));
        }
    }
}

static void add_operands(Launch *launch, const Site *site, int depth, int vector)
{
    static const char *const NAMES[] = {"queries", "keys", "values", "mask"};
    const int widths[] = {depth, depth, vector, 1};
    Attention a = sizes_of(site);
    Prelude prelude = {0};
    for (int slot = 0; slot <= (site->node->params.attention.masked ? INPUT_MASK : INPUT_VALUES);
         slot++) {
        Place place = place_of(site, site->node->inputs[slot]);
        Shape all = attention_operand_shape(site->graph, site->node, slot);
        view_broadcast(&place.view, &node_input(site->graph, site->node, slot)->shape, &all);
        prelude_load(
            &prelude, NAMES[slot], &place,
            &(Frame){{0, a.matrices, row_count(&all), last_dimension(&all)}, widths[slot]});
    }
    prelude_output(&prelude, site, &(Frame){{0, a.matrices, a.queries, a.width}, vector}, false);
    launch_prelude(launch, &prelude);
}

static Place rotated_queries(Attention a)
{
    int64_t count = (int64_t)a.matrices * a.queries * a.depth;
    return (Place){argument_scratch(0, count * sizeof(float)), DTYPE_F32, view_dense(count)};
}

static void add_rotation(Recipe *recipe, const Site *site, Attention a)
{
    Launch *launch = recipe_launch(recipe, "cache.cl", "rotate_queries", site->input->dtype);
    launch_items(launch, a.depth, a.queries, a.matrices);
    launch_arguments(launch, argument_struct(a));
    Place rotated = rotated_queries(a);
    Prelude prelude = {0};
    prelude_rotation(&prelude, site);
    prelude_store(&prelude, &rotated, &(Frame){{0, a.matrices, a.queries, a.depth}, 1});
    launch_prelude(launch, &prelude);
}

/* A tile without local memory loads a query again for every few keys. */
static bool rotates_first(const Site *site, const Knobs *knobs)
{
    return is_cached(site) && knobs->rows && !knobs->across;
}

static void add_cache_operands(Launch *launch, const Site *site, const Knobs *knobs, Attention a)
{
    int depth = depth_for(site, knobs), vector = MAX(knobs->vector, 1);
    Prelude prelude = {0};
    if (rotates_first(site, knobs)) {
        Place rotated = rotated_queries(a);
        prelude_position(&prelude, site);
        prelude_load(&prelude, "queries", &rotated,
                     &(Frame){{0, a.matrices, a.queries, a.depth}, depth});
    } else {
        prelude_rotation(&prelude, site);
    }
    prelude_cache(&prelude, site, depth);
    prelude_output(&prelude, site, &(Frame){{a.tokens, a.matrices, a.group, a.width}, vector},
                   false);
    launch_prelude(launch, &prelude);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    Attention a = sizes_of(site);
    int rows = MAX(knobs->rows, 1), vector = MAX(knobs->vector, 1),
        columns = MAX(knobs->columns, 1);
    if (is_cached(site))
        a.keys = site->node->params.cache.context;
    if (rotates_first(site, knobs))
        add_rotation(recipe, site, a);
    Launch *launch =
        knobs->across
            ? recipe_launch(recipe, "attention_shared.cl", "attention_shared", site->input->dtype)
            : recipe_launch(recipe, "attention.cl", "attention", site->input->dtype);
    launch_define(launch, "V", vector);
    launch_define(launch, "ROWS", rows);
    launch_define(launch, "DEPTH", depth_for(site, knobs));
    launch_arguments(launch, argument_struct(a));
    double scoring = knobs->across ? 1 : tiles_over(a.width, columns);
    launch->work = (double)a.matrices * a.queries * a.keys * (scoring * (a.depth + 16) + a.width);
    if (knobs->across) {
        launch_define(launch, "ITEMS", knobs->across);
        launch_items(launch, knobs->across, DIV_UP(a.queries, rows), a.matrices);
        launch_group(launch, knobs->across, 1, 1);
        launch->local_bytes = declared_bytes(knobs);
        launch_arguments(launch, argument_local(sizeof(float) * rows * a.depth));
    } else {
        launch_define(launch, "VECTORS", columns / vector);
        launch_define(launch, "KEYS", !knobs->rows ? 1 : is_mali(site->device) ? 2 : 4);
        launch_items(launch, DIV_UP(a.width, columns), DIV_UP(a.queries, rows), a.matrices);
    }
    if (is_cached(site))
        add_cache_operands(launch, site, knobs, a);
    else
        add_operands(launch, site, depth_for(site, knobs), vector);
}

static const Operator *const OPS[] = {&op_attention, &op_cached_attention, NULL};

const Family family_attention_plain = {"attention_plain", OPS, .plain = true, .build = build};
const Family family_attention = {"attention", OPS, .propose = propose_direct, .build = build};
const Family family_attention_shared = {"attention_shared", OPS, .propose = propose_shared,
                                        .build = build};
