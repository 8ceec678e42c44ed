/* The text of the kernels, which is built into the binary. */
#pragma once

/* A file of kernels/cl/ behind common.cl and a prelude (or NULL), with each `#include "name"`
 * replaced by that file: no driver can be relied on to find a header. The caller frees it. */
char *kernel_source(const char *file, const char *prelude);
