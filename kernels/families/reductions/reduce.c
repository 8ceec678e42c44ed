/* Reductions over any axes, searches along one, and running sums. */
#include "ops/operators/reductions/reduce.h"

#include "kernels/families/support/window.h"

#define MIN_TERMS_PER_LANE 2
#define LARGEST_GROUP 256

/* The input as the kernel indexes it: [outer, terms, inner], with its axes in `order`. `terms` is
 * the dimension that is reduced. */
typedef struct {
    AxisList order;
    int32_t outer, terms, inner;
    bool along_terms; /* the terms are the neighbours in memory, and `inner` is 1 */
} Counting;

static Counting counting_of(const Site *site, bool may_keep_inner)
{
    const Shape *shape = &site->input->shape;
    Reduction reduction = reduction_of(site->graph, site->node);
    Counting counting = {reduction.order, reduction.outputs, reduction.terms, 1, true};
    View view = site_input_view(site);
    int last = shape->rank - 1, place = 0;
    while (counting.order.values[place] != last)
        place++;
    Shape ordered = shape_permuted(shape, &counting.order);
    bool is_kept = shape_span(&ordered, place + 1, shape->rank) >= reduction.terms;
    if (!may_keep_inner || !is_kept || shape->dims[last] == 1 || !view.count ||
        view.runs[view.count - 1].stride != 1)
        return counting;
    for (; place < last; place++)
        counting.order.values[place] = counting.order.values[place + 1];
    counting.order.values[last] = last;
    return (Counting){counting.order, reduction.outputs / shape->dims[last], reduction.terms,
                      shape->dims[last], false};
}

static void propose(const Site *site, Variants *variants)
{
    const Traits *device = site->device;
    Counting counting = counting_of(site, true);
    int32_t length = counting.along_terms ? counting.terms : counting.inner;
    int vector = device->architecture == ARCHITECTURE_CPU ? 16 : 4;
    while (!vector_fits(site, vector, length))
        vector /= 2;
    double loads = (double)counting.terms / (counting.along_terms ? vector : 1);
    double sums = (double)counting.outer * counting.inner / (counting.along_terms ? 1 : vector);
    int group =
        device->architecture == ARCHITECTURE_CPU ? 1 : MIN(device->max_group, LARGEST_GROUP);
    for (int split = 1; split == 1 || (split <= group && split * MIN_TERMS_PER_LANE <= loads);
         split *= 2) {
        double idleness = idleness_cost(device, sums * split);
        double cost = (loads + (split > 1 ? 12 * split : 0)) * idleness * idleness;
        for (int size = group; size >= MAX(split, group / 4) && split > 1; size /= 4)
            variants_add(variants,
                         (Knobs){.vector = vector, .across = size / split, .split = split},
                         cost * (size / split < 2 && !counting.along_terms ? 1.5 : 1));
        if (split == 1)
            variants_add(variants, (Knobs){.vector = vector}, cost);
    }
}

static void launch_counted(Launch *launch, const Site *site, const Counting *counting, int width)
{
    int vector = counting->along_terms ? 1 : width;
    Frame input = {{0, counting->outer, counting->terms, counting->inner},
                   width,
                   .shape = &site->input->shape,
                   .order = &counting->order};
    if (counting->along_terms) {
        input.sizes[1] = 0;
        input.sizes[2] = counting->outer;
        input.sizes[3] = counting->terms;
    }
    launch_define(launch, "ALONG_TERMS", counting->along_terms);
    launch_define(launch, "WIDTH", width);
    launch_define(launch, "V", vector);
    launch->work = (double)shape_elements(&site->input->shape);
    launch_operands(launch, site, input, (Frame){{0, 0, counting->outer, counting->inner}, vector},
                    false);
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Tensor *output = site->output;
    const Operator *op = site->node->op;
    Counting counting = counting_of(site, true);
    Factor factor = {0};
    if (op == &op_mean && dtype_is_quantized(output->dtype))
        factor = factor_of(mean_multiplier(site->graph, site->node));
    Bounds bounds = bounds_of(activation_bounds(ACTIVATION_NONE), output);
    int width = MAX(knobs->vector, 1), lanes = MAX(knobs->split, 1);

    Launch *launch = recipe_launch(recipe, "reduce.cl", "reduce", site->input->dtype);
    launch_define(launch, "MEAN", op == &op_mean);
    launch_define(launch, "PRODUCT", op == &op_reduce_prod);
    launch_define(launch, "EXTREME", op == &op_reduce_max || op == &op_reduce_min);
    launch_define(launch, "SMALLEST", seeks_smallest(op));
    launch_define(launch, "SPLIT", lanes > 1);
    launch_arguments(launch, argument_int(counting.outer), argument_int(counting.terms),
                     argument_int(counting.inner), argument_int(site->input->quant.zero_point),
                     argument_struct(factor), argument_struct(bounds));
    launch_counted(launch, site, &counting, width);
    if (counting.along_terms)
        launch_items(launch, lanes, counting.outer, 1);
    else
        launch_items(launch, counting.inner / width, lanes, counting.outer);
    if (lanes == 1)
        return;
    launch_group(launch, counting.along_terms ? lanes : knobs->across,
                 counting.along_terms ? knobs->across : lanes, 1);
    launch_arguments(
        launch, argument_local(MAX(dtype_size(output->dtype), 4) * width * knobs->across * lanes));
}

static void build_search(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    Counting counting = counting_of(site, false);
    Launch *launch = recipe_launch(recipe, "reduce.cl", "search", site->input->dtype);
    launch_define(launch, "SMALLEST", seeks_smallest(site->node->op));
    launch_items(launch, counting.outer, 1, 1);
    launch_arguments(launch, argument_int(counting.outer), argument_int(counting.terms),
                     argument_int(site->node->params.reduce.last_on_tie));
    launch_counted(launch, site, &counting, 1);
}

static void build_cumsum(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    (void)knobs;
    const ReduceParams *params = &site->node->params.reduce;
    const Shape *shape = &site->input->shape;
    int axis = params->axes.values[0];
    Frame frame = {{0, (int32_t)shape_span(shape, 0, axis), shape->dims[axis],
                    (int32_t)shape_span(shape, axis + 1, shape->rank)},
                   1};
    Launch *launch = recipe_launch(recipe, "reduce.cl", "cumsum", site->input->dtype);
    launch_items(launch, frame.sizes[3], frame.sizes[1], 1);
    launch->work = (double)shape_elements(shape);
    launch_arguments(launch, argument_int(frame.sizes[1]), argument_int(frame.sizes[2]),
                     argument_int(frame.sizes[3]), argument_int(params->exclusive),
                     argument_int(params->reverse));
    launch_operands(launch, site, frame, frame, false);
}

static const Operator *const OPS[] = {&op_mean,       &op_reduce_sum, &op_reduce_prod,
                                      &op_reduce_max, &op_reduce_min, NULL};

const Family family_reduce_plain = {"reduce_plain", OPS, .plain = true, .build = build};
const Family family_reduce = {"reduce", OPS, .propose = propose, .build = build};
const Family family_search_plain = {"search_plain", FOR_OPERATORS(&op_arg_max, &op_arg_min),
                                    .plain = true, .build = build_search};
const Family family_cumsum_plain = {"cumsum_plain", FOR_OPERATORS(&op_cumsum), .plain = true,
                                    .build = build_cumsum};
