#include "kernels/families/models/walk.h"

_Static_assert(WALK_RANK == MAX_RANK, "a walk has an axis for each of a tensor's");

int stored_axes(const Shape *shape, const View *view, int *ret_axes)
{
    int count = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        int place = count++;
        for (; place > 0 && view->strides[ret_axes[place - 1]] > view->strides[axis]; place--)
            ret_axes[place] = ret_axes[place - 1];
        ret_axes[place] = axis;
    }
    return count;
}

Walk walk_of(const Shape *shape, const View *order, const View *first, const View *second)
{
    Walk walk = {(int)shape_elements(shape), .sizes = {1}};
    int axes[MAX_RANK], count = stored_axes(shape, order, axes);
    for (int i = 0; i < count; i++) {
        int axis = axes[i], inner = walk.rank - 1;
        if (inner >= 0 &&
            first->strides[axis] == (int64_t)walk.sizes[inner] * walk.first_strides[inner] &&
            second->strides[axis] == (int64_t)walk.sizes[inner] * walk.second_strides[inner]) {
            walk.sizes[inner] *= shape->dims[axis];
            continue;
        }
        walk.sizes[walk.rank] = shape->dims[axis];
        walk.first_strides[walk.rank] = first->strides[axis];
        walk.second_strides[walk.rank++] = second->strides[axis];
    }
    walk.rank = MAX(walk.rank, 1);
    return walk;
}

Walk walk_output(const Site *site, const View *first, const View *second)
{
    View order = view_of_output(site);
    return walk_of(&site->output->shape, &order, first, second);
}

View broadcast_view(const Site *site, int slot)
{
    const Shape *shape = &node_input(site->graph, site->node, slot)->shape;
    View own = view_of_input(site, slot), view = {own.buffer};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            view.strides[site->output->shape.rank - shape->rank + axis] = own.strides[axis];
    return view;
}

void propose_vectors(const Site *site, int32_t length, Variants *variants)
{
    for (int vector = 2; vector <= 16; vector *= 2)
        if (vector_fits(site, vector, length))
            variants_add(variants, (Knobs){.vector = vector}, vector_cost(site, vector));
}

void launch_over_walk(Launch *launch, const Walk *walk, const Knobs *knobs)
{
    int vector = MAX(knobs->vector, 1);
    launch_define(launch, "RANK", walk->rank);
    launch_define(launch, "V", vector);
    launch_items(launch, walk->count / vector, 1, 1);
}
