/* Which of a graph's nodes run as chains, and the tuning record that says so. */
#pragma once

#include "kernels/tuner/choice.h"

typedef struct {
    Site site;
    Variant variant;
} FusedChain;

/* In the order in which they run. */
typedef struct {
    FusedChain *chains;
    int count;
} Fusion;

void fusion_done(Fusion *fusion);
bool fusion_equal(const Fusion *a, const Fusion *b);

/* The chain that a node is part of, or NULL. */
const FusedChain *fusion_chain_of(const Fusion *fusion, const Node *node);

/* The site of the nodes from `first` to `last`. */
Site chain_site(const NodeChoice *choices, int first, int last);

/* For each node, the last node of the longest chain that could start there; see placement_holding.
 * NULL if the graph can have no chain. The caller frees it. */
int *chain_horizons(const NodeChoice *choices, int count);

Placement fusion_placement(const Fusion *fusion, const Graph *graph);

/* One record holds the whole graph's chains, since they are chosen by the whole graph's time. */
char *fusion_key(const NodeChoice *choices, int count, const int *horizons);
json_t *fusion_record(const Fusion *fusion, const Traits *device, TuneMode tune, double ms);

/* False if the record is missing or does not apply. */
bool fusion_follow(const NodeChoice *choices, int count, const json_t *record, TuneMode tune,
                   Fusion *ret);
