/* The text of the kernels, which is built into the binary. */
#pragma once

#include "kernels/recipe/recipe.h"

/* A file of kernels/cl/ behind common.cl and a prelude (or NULL), with each `#include "name"`
 * replaced by that file: no driver can be relied on to find a header. The caller frees it. */
char *kernel_source(const char *file, const char *prelude);

/* The options that it is built with for a device. The caller frees them. */
char *kernel_options(const Traits *device, const KernelSource *source);
