/* Launches over images, and guesses at which of their variants suits a device. */
#pragma once

#include "kernels/cl/shared/arguments.h"
#include "kernels/recipe/family.h"
#include "kernels/recipe/prelude.h"

/* The site's images, with a window of 1x1; and with the one that its parameters give. */
Window images_of(const Site *site);
Window window_of(const Site *site);

/* A product of a [rows, depth] matrix with a [depth, columns] one. */
Window matrix_window(const Site *site, int32_t rows, int32_t depth, int32_t columns);

/* Defines PLANAR and V, and lays out the items that the kernel's tile_position expects. */
void launch_over_tiles(Launch *launch, const Window *window, bool planar, int tile_h, int tile_w,
                       int vector);

/* Defines PLANAR and V, and gives each `vector` elements of a matrix a work-item. */
void launch_over_rows(Launch *launch, const Site *site, int64_t rows, int32_t columns, int vector);

/* A window's images, counted as n, y, x and c; and a tensor, counted as rows of its last axis. */
Frame input_frame(const Window *window, int width);
Frame output_frame(const Window *window, int width);
Frame row_frame(const Shape *shape, int width);

/* Appends OPERAND_PARAMETERS, for a kernel with no operand but its input and its output. */
void launch_operands(Launch *launch, const Site *site, Frame input, Frame output, bool clamped);

/* What the root's activation leaves, and the clamp after it if site_leading_clamp gives one. */
Bounds site_bounds(const Site *site);
Bounds bounds_of(RealRange reals, const Tensor *tensor);
Factor factor_of(Multiplier multiplier);

/* The most elements, up to 16, of which every row of the view starts with an aligned vector. */
int view_alignment(const View *view);

/* Whether loads of `vector` elements suit the device, and divide a run of `length`. */
bool vector_fits(const Site *site, int vector, int64_t length);

/* Offers each vector that suits a run of `length`. */
void propose_vectors(const Site *site, int64_t length, Variants *variants);

/* How many tiles of `size` cover `length`. */
double tiles_over(int64_t length, int64_t size);

/* Relative costs: of loading `vector` elements at a time, per element; and of running only `items`
 * work-items where the device has room for more. Both are 1 at best. */
double vector_cost(const Site *site, int vector);
double idleness_cost(const Traits *device, double items);
