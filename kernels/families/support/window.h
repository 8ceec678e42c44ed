/* Helpers for kernels that slide a window over feature maps: their launches, and cost estimates for
 * their variants. */
#pragma once

#include "kernels/cl/shared/arguments.h"
#include "kernels/recipe/family.h"
#include "kernels/recipe/prelude.h"

/* The shapes of the site's input and output, as a Window: images_of with a 1x1 kernel, and
 * window_of with the node's own kernel, stride and padding. */
Window images_of(const Site *site);
Window window_of(const Site *site);

/* A product of a [rows, depth] matrix with a [depth, columns] one. */
Window matrix_window(const Site *site, int32_t rows, int32_t depth, int32_t columns);

/* Defines PLANAR and V, and lays out the items that the kernel's tile_position expects. */
void launch_over_tiles(Launch *launch, const Window *window, bool planar, int tile_h, int tile_w,
                       int vector);

/* Defines PLANAR and V, and gives each `vector` elements of a matrix a work-item. */
void launch_over_rows(Launch *launch, const Site *site, int64_t rows, int32_t columns, int vector);

/* Frames that index a window's input or output as [n, y, x, c], and any tensor as rows of its last
 * axis. */
Frame input_frame(const Window *window, int width);
Frame output_frame(const Window *window, int width);
Frame row_frame(const Shape *shape, int width);

/* Appends OPERAND_PARAMETERS, for a kernel with no operand but its input and its output. */
void launch_operands(Launch *launch, const Site *site, Frame input, Frame output, bool clamped);

/* The range of the root's activation, narrowed by the following clamp if site_leading_clamp gives
 * one. */
Bounds site_bounds(const Site *site);
Bounds bounds_of(RealRange reals, const Tensor *tensor);
Factor factor_of(Multiplier multiplier);

/* The widest vector, up to 16 elements, to which every row of the view is aligned. */
int view_alignment(const View *view);

/* Whether loads of `vector` elements suit the device, and divide a run of `length`. */
bool vector_fits(const Site *site, int vector, int64_t length);

/* Adds a variant for each vector width from 2 to 16 that vector_fits allows. */
void propose_vectors(const Site *site, int64_t length, Variants *variants);

/* How many tiles of `size` cover `length`. */
double tiles_over(int64_t length, int64_t size);

/* Relative costs: of loading `vector` elements at a time, per element; and of running only `items`
 * work-items where the device has room for more. Both are 1 at best. */
double vector_cost(const Site *site, int vector);
double idleness_cost(const Traits *device, double items);

/* What one more launch costs, in the instructions that all work-items could have run meanwhile. */
double launch_cost(const Traits *device);
