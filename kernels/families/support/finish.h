/* The host's side of kernels/cl/shared/finish.cl, for the roots that sum products. */
#pragma once

#include "kernels/families/support/window.h"

/* The per-channel table of biases and, for 8-bit types, multipliers. With `folded`, the input zero
 * point's contribution is subtracted from each bias in advance, so that the kernel can multiply raw
 * codes. That requires constant weights. */
Argument argument_channels(const Site *site, bool folded);
Finish finish_of(const Site *site);
bool has_unusual_factor(const Site *site); /* the kernels' ANY_FACTOR */

/* Completes a launch: adds the output, indexed by `frame`, to the prelude, and appends the
 * arguments for FINISH_PARAMETERS. */
void launch_finish(Launch *launch, Prelude *prelude, const Site *site, const Frame *frame,
                   bool folded);

const Tensor *weights_of(const Site *site);
bool has_constant_weights(const Site *site);

/* Family.weight_image for a family that reads its weights without repacking them. */
Image2d unpacked_weight_image(const Site *site, const Knobs *knobs);

/* The weights, with the output's channel as their last axis. */
Place weights_by_column(const Site *site);

/* Defines load_weights in the prelude, indexed as [kh, kw, channel in group, filter]. */
void prelude_weights(Prelude *prelude, const Place *weights, const Window *window, int width);
