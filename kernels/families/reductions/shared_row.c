#include "kernels/families/reductions/shared_row.h"

#define MAX_HELD_VALUES 32

void propose_shared_rows(const Site *site, SharedRows rows, Variants *variants)
{
    const Traits *device = site->device;
    /* The most work-items that may share a row. A Mali shares rows despite its slow local memory:
     * combining results uses little of it, and a few long rows would otherwise leave most threads
     * idle. */
    int most = device->local_bytes ? MIN(device->max_group, 256)
               : is_mali(device)   ? device->preferred_group
                                   : 1;
    for (int vector = 1; vector <= (site->planar ? 1 : 16); vector *= 2) {
        bool is_narrow = vector < 4 && !site->planar && rows.run % (2 * vector) == 0;
        if (is_narrow || !vector_fits(site, vector, rows.run))
            continue;
        int32_t vectors = rows.length / vector;
        for (int split = 1; split <= most && split < 2 * vectors; split *= 2) {
            double each = tiles_over(vectors, split) * vector, items = (double)rows.rows * split;
            if (split > 1 && split < most && each > 4 * MAX_HELD_VALUES)
                continue;
            double joining = split == 1 ? 0 : device->local_bytes ? 8 : 64;
            double cost = items * (each * (each > MAX_HELD_VALUES ? 2 : 1) + joining);
            int down = split > 1 ? MAX(device->preferred_group / split, 1) : 0;
            double idleness = idleness_cost(device, items);
            variants_add(variants, (Knobs){.vector = vector, .down = down, .split = split},
                         cost * vector_cost(site, vector) * idleness * idleness);
        }
    }
}

/* How many vectors of a row each work-item keeps in registers, or 0 if they do not fit. It is a
 * power of two, so that rows of similar length share a program. */
static int held_vectors(const Site *site, const Knobs *knobs, int32_t length)
{
    if (knobs->split == 0)
        return 0;
    int held = 1, most = MIN(MAX_HELD_VALUES, site->device->max_tile);
    /* A Mali holds fewer, since each vector's address and bounds check take registers too. */
    if (is_mali(site->device))
        most = MIN(most, 8 * knobs->vector);
    while (held * knobs->vector <= most && held * knobs->split * knobs->vector < length)
        held *= 2;
    return held * knobs->vector <= most ? held : 0;
}

void launch_over_streamed_rows(Launch *launch, int32_t rows, const Knobs *knobs)
{
    launch_define(launch, "V", MAX(knobs->vector, 1));
    launch_define(launch, "SPLIT", MAX(knobs->split, 1));
    launch_items(launch, rows, 1, 1);
    if (knobs->split > 1) {
        launch_define(launch, "DOWN", knobs->down);
        launch_items(launch, knobs->split, rows, 1);
        launch_group(launch, knobs->split, knobs->down, 1);
        launch->local_bytes = 2 * sizeof(float) * knobs->split * knobs->down;
    }
}

void launch_over_shared_rows(Launch *launch, const Site *site, SharedRows rows, const Knobs *knobs)
{
    launch_over_streamed_rows(launch, rows.rows, knobs);
    launch_define(launch, "HELD", held_vectors(site, knobs, rows.length));
}
