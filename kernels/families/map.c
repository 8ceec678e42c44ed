/* Steps with no operator-specific kernel: those with only element-wise nodes, and copies that could
 * not be replaced by a view. */
#include "kernels/families/support/window.h"
#include "ops/operators/movement/concat.h"

/* The axes sorted by stride, largest first. Iterating in this order makes neighbouring work-items
 * write neighbouring memory. */
static AxisList stored_order(const View *view, const Shape *shape)
{
    AxisList order = order_identity(shape->rank);
    int32_t strides[MAX_RANK];
    if (!view_strides(view, shape, strides))
        return order;
    for (int axis = 0; axis < shape->rank; axis++) {
        int place = axis;
        for (; place > 0 && strides[order.values[place - 1]] < strides[axis]; place--)
            order.values[place] = order.values[place - 1];
        order.values[place] = axis;
    }
    return order;
}

/* Copies `from` if there is one, and otherwise computes the site's nodes. */
static void launch_map(const Site *site, const Place *from, const Place *to, const Shape *shape,
                       Argument table, int vector, Recipe *recipe)
{
    int32_t elements = (int32_t)shape_elements(shape);
    AxisList order = stored_order(&to->view, shape);
    vector = MAX(vector, 1);
    while (elements % vector != 0)
        vector /= 2;
    Frame frame = {{0, 0, 0, elements}, vector, .shape = shape, .order = &order};
    Prelude prelude = {0};
    if (from) {
        prelude_load(&prelude, "input", from, &frame);
        prelude_store(&prelude, to, &frame);
    } else {
        prelude_output(&prelude, site, &frame, false);
    }
    Launch *launch = recipe_launch(recipe, "map.cl", "map", to->dtype);
    launch_define(launch, "V", vector);
    launch_define(launch, "TABLE", table.kind != ARGUMENT_NULL);
    launch_items(launch, elements / vector, 1, 1);
    launch->work = (double)elements * site->step->node_count;
    launch_arguments(launch, argument_int(elements), table);
    launch_prelude(launch, &prelude);
}

static void fill_concat_table(const Site *site, int slot, void *data)
{
    concat_table(site->graph, site->node, slot, data);
}

static void build_parts(const Site *site, int vector, Recipe *recipe)
{
    const Node *node = site->node;
    for (int slot = 0; slot < node->input_count; slot++) {
        if (part_is_in_place(site->program, node, slot))
            continue;
        const Tensor *part = node_input(site->graph, node, slot);
        Place from = place_of(site, node->inputs[slot]), to = place_of(site, node->output);
        node->op->part(site->graph, node, slot, &to.view);
        Argument table = {ARGUMENT_NULL};
        if (!same_encoding(part, site->output))
            table = argument_constant(fill_concat_table, slot, 256);
        launch_map(site, &from, &to, &part->shape, table, vector, recipe);
    }
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Node *node = site->node;
    if (node->op->part) {
        build_parts(site, knobs->vector, recipe);
        return;
    }
    Place to = place_of(site, node->output), from;
    if (node->op->view) {
        from = place_of(site, node->inputs[0]);
        node->op->view(site->graph, node, &from.view);
    }
    launch_map(site, node->op->view ? &from : NULL, &to, &site->output->shape,
               (Argument){ARGUMENT_NULL}, knobs->vector, recipe);
}

static bool computes(const Operator *op)
{
    return op->kind == KIND_ELEMENT_WISE;
}

static bool copies(const Operator *op)
{
    return op->view || op->part;
}

static void propose(const Site *site, Variants *variants)
{
    const Shape *shape = &site->output->shape;
    View view = place_of(site, site->node->output).view;
    AxisList order = stored_order(&view, shape);
    view_permute(&view, shape, &order);
    propose_vectors(site, view.count ? view.runs[view.count - 1].size : 1, variants);
}

const Family family_elementwise_plain = {"elementwise_plain", .runs = computes, .plain = true,
                                         .build = build};
const Family family_elementwise = {"elementwise", .runs = computes, .propose = propose,
                                   .build = build};
const Family family_copy_plain = {"copy_plain", .runs = copies, .plain = true, .build = build};
const Family family_copy = {"copy", .runs = copies, .propose = propose, .build = build};
