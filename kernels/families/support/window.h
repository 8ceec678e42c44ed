/* Launches over images, and guesses at which of their variants suits a device. */
#pragma once

#include "kernels/cl/shared/arguments.h"
#include "kernels/family.h"
#include "ops/quant.h"

/* The site's images. Weights give the kernel's size and a pool's parameters do; for the other
 * operators it is 1x1. */
Window window_of(const Site *site);

/* A product of a [rows, depth] matrix with a [depth, columns] one. */
Window matrix_window(const Site *site, int32_t rows, int32_t depth, int32_t columns);

/* Defines NCHW and V, and lays out the items that the kernel's tile_position expects. */
void launch_over_tiles(Launch *launch, const Window *window, Layout layout, int tile_h, int tile_w,
                       int vector);

Bounds bounds_of(Activation activation, DType dtype, Quant quant);
Factor factor_of(Multiplier multiplier);

/* Whether loads of `vector` elements suit the device, and divide a run of `length`. */
bool vector_fits(const Site *site, int vector, int64_t length);

/* How many tiles of `size` cover `length`. */
double tiles_over(int64_t length, int64_t size);

/* Relative costs: of loading `vector` elements at a time, per element; and of running only `items`
 * work-items where the device has room for more. Both are 1 at best. */
double vector_cost(const Site *site, int vector);
double idleness_cost(const Traits *device, double items);
