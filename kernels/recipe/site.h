/* A site is one step of a program on one device: everything that a kernel family needs to know to
 * propose and build its variants. */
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
    bool planar; /* the output has neighbouring pixels adjacent (NCHW), not channels */

    int lead; /* for a chain: how many earlier steps run in the same launch; else 0 */
} Site;

Site site_of(const Traits *device, const Program *program, int step);

/* One step of a chain, as a site of its own. The first is link 0, and the last is `lead`. */
Site site_link(const Site *site, int link);

bool site_has_head(const Site *site);

/* The RMS norm that is the step's head, and the root's twin; NULL if there is none. */
const Node *site_norm(const Site *site);
const Node *site_twin(const Site *site);

/* The view through which the root's first input is loaded. If the step has a head, this is the view
 * of the head's largest operand. */
View site_input_view(const Site *site);

/* The clamp at the start of the tail, if it can be merged into the root's own activation bounds;
 * else NULL. */
const Node *site_leading_clamp(const Site *site);
