/* pad and resize_nearest: along each axis, an output index copies one input index. */
#include <string.h>

#include "kernels/families/models/walk.h"
#include "ops/operators/movement/pad.h"
#include "ops/operators/resize.h"

#define MAX_UNIT_BYTES 16

static int32_t source_index(const Site *site, int axis, int32_t index)
{
    const Params *params = &site->node->params;
    int32_t size = site->input->shape.dims[axis];
    if (site->node->op == &op_pad)
        return pad_source(params, axis, size, index);
    return axis == AXIS_H || axis == AXIS_W ? resize_nearest_index(params, axis, size, index)
                                            : index;
}

/* From the innermost out. An axis that shrinks to size 1 is listed too, for its offset. */
static int gathered_axes(const Site *site, int *ret_axes)
{
    const Shape *shape = &site->output->shape;
    View output = view_of_output(site);
    int count = stored_axes(shape, &output, ret_axes);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == 1 && (site->input->shape.dims[axis] > 1 || count == 0))
            ret_axes[count++] = axis;
    return count;
}

/* Runs along the innermost axis move together where the operator leaves that axis alone. */
static void propose(const Site *site, Variants *variants)
{
    int axes[MAX_RANK];
    gathered_axes(site, axes);
    int axis = axes[0];
    int32_t length = site->output->shape.dims[axis];
    bool untouched =
        site->node->op == &op_pad ? length == site->input->shape.dims[axis] : axis == AXIS_C;
    int vector = MAX_UNIT_BYTES / (int)dtype_size(site->input->dtype);
    while (length % vector != 0)
        vector /= 2;
    if (untouched && view_of_input(site, 0).strides[axis] == 1 && vector > 1)
        variants_add(variants, (Knobs){.vector = vector}, 1);
}

static void fill_offsets(const Site *site, int vector, void *data)
{
    int32_t *offsets = data;
    View input = view_of_input(site, 0);
    int axes[MAX_RANK], count = gathered_axes(site, axes);
    for (int i = 0; i < count; i++)
        for (int32_t index = 0; index < site->output->shape.dims[axes[i]];
             index += i ? 1 : vector) {
            int32_t source = source_index(site, axes[i], index);
            *offsets++ = source == FILLED ? -1 : source * input.strides[axes[i]] / vector;
        }
}

static void build(const Site *site, const Knobs *knobs, Recipe *recipe)
{
    const Shape *shape = &site->output->shape;
    int axes[MAX_RANK], vector = MAX(knobs->vector, 1);
    Walk walk = {(int)(shape_elements(shape) / vector), gathered_axes(site, axes)};
    uint64_t entries = 0;
    for (int i = 0; i < walk.rank; i++) {
        walk.sizes[i] = shape->dims[axes[i]] / (i ? 1 : vector);
        entries += walk.sizes[i];
    }

    size_t size = dtype_size(site->output->dtype), unit = vector * size;
    uint64_t element = site->node->op == &op_pad ? pad_element(site->graph, site->node) : 0;
    uint8_t fill[MAX_UNIT_BYTES];
    for (size_t start = 0; start < unit; start += size)
        memcpy(&fill[start], &element, size);

    /* Units have no type: they are vectors of words, or of bytes where they are smaller. */
    bool words = unit >= sizeof(int32_t);
    Launch *launch =
        recipe_launch(recipe, "gather.cl", "gather", words ? DTYPE_I32 : DTYPE_QASYMM8);
    launch_define(launch, "V", (int)(words ? unit / sizeof(int32_t) : unit));
    launch_define(launch, "RANK", walk.rank);
    launch_items(launch, walk.count, 1, 1);
    launch_arguments(launch, argument_input(site, 0), argument_output(site), argument_struct(walk),
                     argument_constant(fill_offsets, vector, entries * sizeof(int32_t)),
                     argument_value(fill, unit));
}

static const Operator *const OPS[] = {&op_pad, &op_resize_nearest, NULL};

const Family family_gather_plain = {"gather_plain", OPS, .plain = true, .build = build};
const Family family_gather = {"gather", OPS, .propose = propose, .build = build};
