/* Finds what a piece of a graph computes from one tensor's rows, by computing it on a few.
 *
 * Exporters write one formula in many ways, and this finds them all. It follows only smooth
 * operators, so two formulas that agree on the probes agree everywhere. */
#pragma once

#include "ops/operator.h"

#define MAX_PROBED 24

/* A tensor's values: for each row of the probe either `width` of them or, for a statistic, one. */
typedef struct {
    int tensor;
    bool is_statistic;
    bool mixes; /* it depends on a statistic */
    double *values;
} Probed;

/* The first of `known` is the source. Its row 1 is the opposite of its row 0, and neither has a
 * value near its mean or near 0. */
typedef struct {
    const Graph *graph;
    int32_t rows, width;
    Probed known[MAX_PROBED];
    int known_count;
    double numbers[MAX_PROBED]; /* the scalar constants that went into statistics */
    int number_count;
} Probe;

/* False for a tensor that is not worth it. */
bool probe_start(Probe *probe, const Graph *graph, int source);
void probe_done(Probe *probe);

static inline void probe_done_at_exit(Probe *probe)
{
    probe_done(probe);
}

/* Computes the node if its inputs are known or constant, and else gives NULL. */
const Probed *probe_follow(Probe *probe, const Node *node);

typedef struct {
    double mean, variance;
} RowMoments;

/* Of one of the source's rows. Unless `centred`, the mean is taken to be 0. */
RowMoments probe_moments(const Probe *probe, int32_t row, bool centred);
