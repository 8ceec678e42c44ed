/* A chain is several consecutive 1x1 and depthwise convolutions fused into one launch; each is
 * called a link. The first link may instead be a float tensor's global average, as in a
 * squeeze-and-excitation block. A chain's site is that of its last step, with `lead` counting the
 * steps before it. Channels are counted in quads, groups of four. */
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
    Link links[MAX_LINKS]; /* chain_lay_out fills in only their geometry */
    int tile_columns, slices, images;
    uint64_t local_bytes; /* passed as an argument */
} ChainLayout;

#define CHAIN_TABLE_BYTES (MAX_LINKS * (sizeof(Link) + 10 * sizeof(int))) /* of local memory */

/* False if the knobs make no sense for the site, or need too much local memory. */
bool chain_lay_out(const Site *site, const Knobs *knobs, ChainLayout *ret);

/* A link's window. A mean is marked by a kernel size of MEAN_SIDE. */
Window link_window(const Site *link);

/* The most pixels of a link that one work-group computes. */
int64_t link_pixels(const Link *link);

/* The length of each sum: input quads for a 1x1 link, and input pixels for a mean. */
int link_depth(const ChainLayout *layout, int link);

/* How many quads of weights the kernel fetches at once (its BATCH). */
int chain_batch(const Site *site);

void chain_propose(const Site *site, Variants *variants);

/* Packs all the chain's weights, biases and multipliers into one buffer, since each kernel argument
 * adds to the launch time. Sets each link's offsets into that buffer. */
Argument chain_constants(const Site *site, Link *links);
