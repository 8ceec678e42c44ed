/* A cut says which of a program's steps run as chains. One tuning record holds it, since chains are
 * chosen by the whole program's time. */
#pragma once

#include "kernels/tuner/choice.h"

typedef struct {
    Site site;
    Variant variant;
    bool named; /* by the job, and not found by the tuner */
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

/* For each step, the last step of the longest chain that could start there; NULL if there can be no
 * chain. And the same for the chains of one cut. See buffers_of; the caller frees both. */
int *chain_horizons(const StepChoice *choices, int count);
int *cut_horizons(const Cut *cut, const Program *program);

/* Of some steps in a row: of a chain, or with `horizons` of a whole program's cut. */
void chain_key(const StepChoice *choices, int count, const int *horizons, char ret_key[160]);
json_t *cut_record(const Cut *cut, const Traits *device, TuneMode tune, double ms);

/* False if the record is missing or does not apply. */
bool cut_follow(const StepChoice *choices, int count, const json_t *record, TuneMode tune,
                Cut *ret);
