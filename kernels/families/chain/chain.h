/* Chains: neighbouring 1x1 and depthwise 3x3 convolutions that run in one launch. A chain's site is
 * that of its last node, with a `lead`. */
#pragma once

#include "kernels/cl/shared/arguments.h"
#include "kernels/family.h"

#include "kernels/cl/chain/chain_arguments.h"

/* Whether the site's nodes can run as one chain. If they cannot, neither can any longer run of
 * nodes that contains them. */
bool chain_is_possible(const Site *site);

/* The same launch, stopped after the node `link` and storing that one's output: how the tensors
 * inside a chain are seen. Its last link gives the whole recipe. */
Recipe chain_recipe_until(const Variant *variant, const Site *site, int link);

/* The rest is shared by this folder's files. */

typedef struct {
    Chain chain;
    Link links[MAX_LINKS]; /* their geometry alone */
    int tile_columns, slices, images;
    uint64_t local_bytes; /* passed as an argument */
} ChainLayout;

#define CHAIN_TABLE_BYTES (MAX_LINKS * (sizeof(Link) + 10 * sizeof(int))) /* of local memory */

/* False if the knobs make no sense for the site, or need too much local memory. */
bool chain_lay_out(const Site *site, const Knobs *knobs, ChainLayout *ret);

/* The most pixels of a link that one work-group computes. */
int64_t link_pixels(const Link *link);

/* The quads of each pixel of a link's input. */
int link_depth(const ChainLayout *layout, int link);

/* Quads of the sum whose weights are fetched together. */
int chain_batch(const Site *site);

void chain_propose(const Site *site, Variants *variants);

/* All the weights, biases and multipliers, in one buffer: each argument costs a launch time.
 * It fills in where each link finds its own. */
Argument chain_constants(const Site *site, Link *links);
