/* A step where it is to run: all that a family of kernels is asked about. */
#pragma once

#include "kernels/program/program.h"
#include "kernels/traits.h"

typedef struct {
    const Traits *device;
    const Program *program;
    const Graph *graph;
    const Step *step;
    const Node *node;             /* the step's root */
    const Tensor *input, *output; /* the root's first input and its output, stored or not */
    bool planar; /* the step stores neighbouring pixels side by side, as NCHW does, not channels */

    int lead; /* of a chain: how many steps before this one run in the same launch */
} Site;

Site site_of(const Traits *device, const Program *program, int step);

/* One step of a chain, as a site of its own. The first is link 0, and the last is `lead`. */
Site site_link(const Site *site, int link);

bool site_has_head(const Site *site);

/* The view that the root's first input is loaded through: that of its head's largest operand. */
View site_input_view(const Site *site);

/* The clamp that starts the tail, if the root's own bounds can stand in for it; else NULL. */
const Node *site_leading_clamp(const Site *site);
