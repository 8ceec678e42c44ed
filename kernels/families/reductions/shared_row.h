/* The host's side of kernels/cl/reductions/shared_row.cl. */
#pragma once

#include "kernels/families/support/window.h"

typedef struct {
    int32_t rows, length;
    int32_t run; /* how many elements are adjacent in memory; the vector width must divide it */
} SharedRows;

void propose_shared_rows(const Site *site, SharedRows rows, Variants *variants);

/* Defines V, SPLIT, DOWN and HELD, and lays out the work-items. */
void launch_over_shared_rows(Launch *launch, const Site *site, SharedRows rows, const Knobs *knobs);

/* The same for a kernel that keeps none of a row in registers. */
void launch_over_streamed_rows(Launch *launch, int32_t rows, const Knobs *knobs);
