/* A chain is several consecutive steps fused into one launch, and a cut is the set of chains that a
 * program uses. One tuning record holds the whole cut, since chains are chosen by the whole
 * program's time. */
#pragma once

#include "kernels/tuner/choice.h"

typedef struct {
    Site site;
    Variant variant;
    bool named; /* requested by the job's `variant`, not found by the tuner */
} Chained;

typedef struct {
    Chained *chains; /* in the order in which they run */
    int count;
} Cut;

void cut_done(Cut *cut);
bool cut_equal(const Cut *a, const Cut *b);

/* The chain that a step is part of, or NULL. */
const Chained *cut_chain_of(const Cut *cut, const Step *step);

/* The site of the steps from `first` to `last`. */
Site chain_site(const StepChoice *choices, int first, int last);

/* Horizons for buffers_of; the caller frees them. chain_horizons gives, for each step, the last
 * step of the longest chain that could start there, or NULL if no chain is possible. cut_horizons
 * gives the last step of the chain that each step is in. */
int *chain_horizons(const StepChoice *choices, int count);
int *cut_horizons(const Cut *cut, const Program *program);

/* The tuning key of `count` consecutive steps: of one chain or, with `horizons`, of a whole
 * program's cut. */
void chain_key(const StepChoice *choices, int count, const int *horizons, char ret_key[160]);
json_t *cut_record(const Cut *cut, const Traits *device, TuneMode tune, double ms);

/* Rebuilds a cut from its tuning record. False if the record is missing or does not apply. */
bool cut_follow(const StepChoice *choices, int count, const json_t *record, TuneMode tune,
                Cut *ret);
