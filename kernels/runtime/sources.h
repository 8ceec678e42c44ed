/* The text of the kernels, which is built into the binary. */
#pragma once

#include "kernels/recipe/recipe.h"

/* The full source of a file of kernels/cl/: common.cl, then the prelude (or NULL), then the file.
 * Each `#include "name"` is expanded here, since drivers cannot be relied on to find a header. The
 * caller frees it. */
char *kernel_source(const char *file, const char *prelude);

/* The compiler options for a source on a device. The caller frees them. */
char *kernel_options(const Traits *device, const KernelSource *source);
