/* The host's side of kernels/cl/shared/finish.cl, for the roots that sum products. */
#pragma once

#include "kernels/families/support/window.h"

/* With `folded`, the table's biases lack the input zero point's share of each 8-bit sum, so that
 * the kernel can multiply the codes as they are. That takes constant weights. */
Argument argument_channels(const Site *site, bool folded);
Finish finish_of(const Site *site);
bool has_unusual_factor(const Site *site); /* the kernels' ANY_FACTOR */

/* Ends the prelude with the output, which `frame` counts, and appends FINISH_PARAMETERS. */
void launch_finish(Launch *launch, Prelude *prelude, const Site *site, const Frame *frame,
                   bool folded);

const Tensor *weights_of(const Site *site);
bool has_constant_weights(const Site *site);

/* The weight_image of a family that loads vectors of the weights as they are. */
Image2d unpacked_weight_image(const Site *site, const Knobs *knobs);

/* The weights, with the output's channel as their last axis. */
Place weights_by_column(const Site *site);

/* Gives the prelude those as `weights`, counted as kh, kw, a group's channels and filters. */
void prelude_weights(Prelude *prelude, const Place *weights, const Window *window, int width);
