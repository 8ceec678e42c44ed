/* Chooses the 8-bit quantization that a graph still lacks, in one integer pass over its first
 * image. Only codes and IEEE 754's basic operations go into a choice, so it is the same on every
 * CPU and for any number of threads. */
#pragma once

#include "ops/data/fit/groups.h"
#include "ops/reference.h"

/* What fitting may do to an input or a constant. */
typedef struct {
    bool free_scale;    /* weights whose scale is only a first guess */
    const float *reals; /* the values that its codes are made from, once it has a scale */
} FitSource;

/* `sources` has an entry for each tensor. Every 8-bit input and constant has allocated data, and
 * either a scale or `reals`. A bias without a scale gets the input's times the weights'. */
bool graph_fit(const QuantGroups *groups, const FitSource *sources,
               const Cancellation *cancellation, Error *error);
