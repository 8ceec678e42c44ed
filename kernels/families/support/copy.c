#include "kernels/families/support/copy.h"

#include <string.h>

#include "kernels/cl/shared/arguments.h"
#include "kernels/plan/placement.h"

_Static_assert(COPY_RANK == MAX_RANK, "a copy has an axis for each of a tensor's");

View view_in_order(Argument buffer, const Shape *shape, Layout layout)
{
    static const int NCHW_AXES[] = {AXIS_N, AXIS_C, AXIS_H, AXIS_W};
    View view = {buffer};
    int32_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        int axis = layout == LAYOUT_NCHW && shape->rank == 4 ? NCHW_AXES[i] : i;
        view.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return view;
}

View view_of_input(const Site *site, int slot)
{
    const Tensor *input = node_input(site->graph, site->node, slot);
    return view_in_order(argument_input(site, slot), &input->shape,
                         tensor_layout(site->graph, input));
}

View view_of_output(const Site *site)
{
    return view_in_order(argument_output(site), &site->output->shape,
                         tensor_layout(site->graph, site->output));
}

/* Orders the axes as the target stores them, and joins those that are one run in both views. */
static int simplify(const Transfer *transfer, Copy *copy)
{
    bool taken[MAX_RANK] = {false};
    int rank = 0;
    for (int placed = 0; placed < transfer->shape.rank; placed++) {
        int axis = -1;
        for (int i = 0; i < transfer->shape.rank; i++)
            if (!taken[i] && (axis < 0 || transfer->to.strides[i] < transfer->to.strides[axis]))
                axis = i;
        taken[axis] = true;
        int32_t size = transfer->shape.dims[axis];
        int32_t from = transfer->from.strides[axis], to = transfer->to.strides[axis];
        if (size == 1)
            continue;
        if (rank > 0 && from == (int64_t)copy->sizes[rank - 1] * copy->from_strides[rank - 1] &&
            to == (int64_t)copy->sizes[rank - 1] * copy->to_strides[rank - 1]) {
            copy->sizes[rank - 1] *= size;
            continue;
        }
        copy->sizes[rank] = size;
        copy->from_strides[rank] = from;
        copy->to_strides[rank++] = to;
    }
    return MAX(rank, 1);
}

/* Makes each unit two of the present ones, if everything is aligned for that. */
static bool pair_units(Copy *copy, int rank)
{
    int odd = copy->sizes[0] | copy->from_offset | copy->to_offset;
    for (int axis = 1; axis < rank; axis++)
        odd |= copy->from_strides[axis] | copy->to_strides[axis];
    if (copy->from_strides[0] != 1 || copy->to_strides[0] != 1 || odd % 2 != 0)
        return false;
    copy->count /= 2;
    copy->sizes[0] /= 2;
    copy->from_offset /= 2;
    copy->to_offset /= 2;
    for (int axis = 1; axis < rank; axis++) {
        copy->from_strides[axis] /= 2;
        copy->to_strides[axis] /= 2;
    }
    return true;
}

void recipe_copy(Recipe *recipe, const Transfer *transfer)
{
    Copy copy = {
        (int)shape_elements(&transfer->shape), transfer->from.offset, transfer->to.offset, {1}};
    int rank = simplify(transfer, &copy), unit = (int)dtype_size(transfer->dtype);
    bool translates = transfer->table.kind != ARGUMENT_NULL;
    while (transfer->wide && !translates && unit < 16 && pair_units(&copy, rank))
        unit *= 2;

    /* Units have no type, so all types share these programs. */
    Launch *launch = recipe_launch(recipe, "copy.cl", "copy", DTYPE_I32);
    launch_define(launch, "UNIT", unit);
    launch_define(launch, "RANK", rank);
    launch_define(launch, "TABLE", translates);
    launch_items(launch, copy.count, 1, 1);
    launch_arguments(launch, transfer->from.buffer, transfer->to.buffer, argument_struct(copy),
                     transfer->table);
}

Argument recipe_flatten_input(Recipe *recipe, const Site *site)
{
    const Tensor *input = site->input;
    if (is_stored_logically(site->graph, input))
        return argument_input(site, 0);
    Argument flat = argument_scratch(0, tensor_bytes(input));
    recipe_copy(recipe, &(Transfer){input->shape, input->dtype, view_of_input(site, 0),
                                    view_in_order(flat, &input->shape, LAYOUT_NHWC)});
    return flat;
}
