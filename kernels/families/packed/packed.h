/* What the files of the families on GGUF blocks share. The knob `vector` is the kernels' RUN. */
#pragma once

#include "kernels/families/support/window.h"

static inline const PackedParams *matrix_of(const Site *site)
{
    return &site->node->params.packed;
}

static inline int32_t input_rows(const Site *site)
{
    return (int32_t)(shape_elements(&site->input->shape) / matrix_of(site)->depth);
}

static inline int matrix_count(const Site *site)
{
    return site_twin(site) ? 2 : 1;
}

/* Whether the input is normalized or rounded before the product reads it. */
static inline bool needs_preparing(const Site *site, const Knobs *knobs)
{
    return knobs->rounded || site_norm(site);
}

/* What so many elements take afterwards. Floats have no steps. */
typedef struct {
    uint64_t values, steps;
} PreparedBytes;

PreparedBytes prepared_bytes(const Knobs *knobs, uint64_t elements);

/* A node's weights in the layout of pieces.cl. Every variant and every reader shares that one copy,
 * since a board has no room for a second. */
Argument matrix_argument(const Node *node);
void define_matrix(Launch *launch, PackedType type, int run);

void propose_packed(const Site *site, Variants *variants);
void propose_packed_staged(const Site *site, Variants *variants);

/* The local memory that each of the two kernels declares. */
uint64_t exchanged_bytes(const Knobs *knobs);
uint64_t staged_bytes(const Knobs *knobs);
