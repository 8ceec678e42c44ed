#include "kernels/recipe/geometry.h"

#include <inttypes.h>
#include <math.h>

/* The most work-groups along the second or third dimension that every GPU accepts in one launch. */
#define MAX_GROUPS_ALONG 65535

/* One side of a work-group: `items` if that is at most `most`, else a power of two that leaves few
 * idle work-items when `items` is rounded up to it. */
static size_t side_for(size_t items, size_t most)
{
    if (items <= most)
        return items;
    size_t side = 1;
    while (side * 2 <= most)
        side *= 2;
    while (side > 4 && ROUND_UP(items, side) - items > items / 6)
        side /= 2;
    return side;
}

static void choose_group(const Traits *device, const Launch *launch, GroupShape shape, int limit,
                         size_t *group)
{
    size_t room = MIN(shape.size ? shape.size : device->preferred_group, limit);
    int width = shape.width ? shape.width : launch->preferred_width;
    bool is_row = launch->items[1] * launch->items[2] == 1;
    for (int i = 0; i < 3; i++) {
        size_t most = MIN(room, (size_t)device->max_group_sides[i]);
        if (i == 0 && width && !is_row)
            most = MIN(most, (size_t)width);
        group[i] = side_for(launch->items[i], most);
        room /= group[i];
    }
}

static bool check_fixed_group(const Traits *device, const Launch *launch, int limit, Error *error)
{
    const size_t *group = launch->group;
    bool fits = group[0] * group[1] * group[2] <= (size_t)limit;
    for (int i = 0; i < 3; i++)
        fits &= group[i] <= (size_t)device->max_group_sides[i];
    if (!fits)
        return fail(error, ERROR_UNSUPPORTED,
                    "kernel %s needs work-groups of %zux%zux%zu, and the limit is %d",
                    launch->source.kernel, group[0], group[1], group[2], limit);

    uint64_t local_bytes = launch->local_bytes;
    for (int i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].kind == ARGUMENT_LOCAL)
            local_bytes += launch->arguments[i].bytes;
    if (local_bytes > device->local_limit)
        return fail(error, ERROR_UNSUPPORTED,
                    "kernel %s needs %" PRIu64 " bytes of local memory, and there are %" PRIu64,
                    launch->source.kernel, local_bytes, device->local_limit);
    return true;
}

/* Splits a long launch into several enqueues, along the dimension with the most work-groups, so
 * that none trips the GPU's job time-out. */
static void choose_pieces(const Traits *device, const Launch *launch, Geometry *geometry)
{
    size_t groups[3];
    int along = 0;
    for (int i = 0; i < 3; i++) {
        groups[i] = geometry->items[i] / geometry->group[i];
        if (groups[i] >= groups[along])
            along = i;
    }
    double work = MAX(launch->work, (double)launch->items[0] * (double)launch->items[1] *
                                        (double)launch->items[2]);
    double pieces = device->max_launch_work ? ceil(work / device->max_launch_work) : 1;
    size_t groups_each = (size_t)MAX(floor((double)groups[along] / pieces), 1);
    if (along > 0)
        groups_each = MIN(groups_each, MAX_GROUPS_ALONG);
    geometry->split_dimension = along;
    geometry->piece = groups_each * geometry->group[along];
}

bool geometry_of(const Traits *device, const Launch *launch, GroupShape shape, int kernel_limit,
                 Geometry *ret, Error *error)
{
    int limit = CLAMP(kernel_limit, 1, device->max_group);
    Geometry geometry = {{launch->group[0], launch->group[1], launch->group[2]}};
    if (launch->group[0] == 0)
        choose_group(device, launch, shape, limit, geometry.group);
    else if (!check_fixed_group(device, launch, limit, error))
        return false;
    for (int i = 0; i < 3; i++)
        geometry.items[i] = ROUND_UP(launch->items[i], geometry.group[i]);
    choose_pieces(device, launch, &geometry);
    *ret = geometry;
    return true;
}

int geometry_piece_count(const Geometry *geometry)
{
    return (int)DIV_UP(geometry->items[geometry->split_dimension], geometry->piece);
}
