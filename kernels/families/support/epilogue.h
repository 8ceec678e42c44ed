/* The host's side of kernels/cl/shared/epilogue.cl, and of the biases that go with it. */
#pragma once

#include "kernels/families/support/window.h"

/* How tables over the output channels are laid out: one after another, or with each group's padded
 * to whole blocks of weights. */
enum { TABLE_DENSE, TABLE_BLOCKED };

int32_t channel_table_length(const Site *site, int table);
int32_t channel_table_entry(const Site *site, int table, int32_t channel);

Epilogue epilogue_of(const Site *site, int table);
Argument argument_factors(const Site *site, int table); /* a null pointer for floats */
bool has_unusual_factor(const Site *site);              /* the kernels' ANY_FACTOR */

/* Appends EPILOGUE_PARAMETERS. */
void launch_epilogue(Launch *launch, const Site *site, int table);

/* The same for a kernel that only stores its float sums, as [rows, channels]. */
void launch_bare_epilogue(Launch *launch, Argument output, int32_t channels);

Addition addition_of(DType dtype, Quant first, Quant second, Quant output, Activation activation);

/* NULL if the node has none. */
const Tensor *bias_of(const Site *site);

/* A table of float or int32 biases; zeros if the node has none. */
void fill_bias(const Site *site, int table, void *data);
Argument argument_bias(const Site *site, int table);

/* The same with the input's zero point folded in, for constant weights of [tap][channel]. */
Argument argument_depthwise_bias(const Site *site, int table);

bool has_constant_bias(const Site *site);    /* or none */
bool has_constant_weights(const Site *site); /* and a constant bias */
