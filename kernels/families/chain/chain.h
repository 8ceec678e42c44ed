/* Chains: neighbouring 1x1 and depthwise convolutions that run in one launch. The first may be a
 * float image's mean, as in a squeeze-and-excitation block. A chain's site is that of its last
 * step, with a `lead`. */
#pragma once

#include "kernels/cl/shared/arguments.h"
#include "kernels/recipe/family.h"

#include "kernels/cl/chain/chain_arguments.h"

/* Whether the site's steps can run as one chain. If they cannot, neither can any longer run of
 * steps that contains them. */
bool chain_is_possible(const Site *site);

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

/* A mean has a kernel of MEAN_SIDE. */
Window link_window(const Site *link);

/* The most pixels of a link that one work-group computes. */
int64_t link_pixels(const Link *link);

/* The quads in each of a 1x1 link's sums, or in a mean's. */
int link_depth(const ChainLayout *layout, int link);

/* Quads of the sum whose weights are fetched together. */
int chain_batch(const Site *site);

void chain_propose(const Site *site, Variants *variants);

/* All the weights, biases and multipliers, in one buffer: each argument costs a launch time.
 * It fills in where each link finds its own. */
Argument chain_constants(const Site *site, Link *links);
