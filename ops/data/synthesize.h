/* Gives a graph whatever data and quantization its job left out.
 *
 * The values are a pure function of the seed, the tensor's name and the logical position: the same
 * on every CPU, in every layout and in every release. */
#pragma once

#include "ops/data/fit/interval.h"
#include "ops/reference.h"

#define GENERATOR_VERSION 1

/* A model writes a number this large to mean an infinity, as in a mask. */
#define AS_GOOD_AS_INFINITE 1e9F

/* Fills each input and constant that has no data, and chooses each scale that is still 0, so that
 * activations neither die out nor saturate in any layer. */
bool graph_synthesize(Graph *graph, uint64_t seed, const Cancellation *cancellation, Error *error);

/* Allocates and fills a tensor with stored values (codes, for 8-bit types) from low to high. */
bool tensor_generate_range(Tensor *tensor, uint64_t seed, double low, double high, Error *error);

/* Turns an f32 graph into one of `dtype`. For 8 bits it is calibrated on its inputs' data; a graph
 * without data only changes its types. */
bool graph_convert(Graph *graph, DType dtype, const Cancellation *cancellation, Error *error);

/* The same, but 8-bit scales cover `ranges`, unless that is NULL. It has an entry for each tensor.
 */
bool graph_convert_in_ranges(Graph *graph, DType dtype, const Interval *ranges,
                             const Cancellation *cancellation, Error *error);
