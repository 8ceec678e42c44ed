/* Runs one site's variants apart from the rest of the graph, to time and check them. */
#pragma once

#include "kernels/recipe/family.h"
#include "kernels/runtime/bound.h"
#include "ops/row_window.h"

typedef struct {
    Storage *storage;
    const Site *site;
    Expected expected; /* the reference's output, computed on first use and valid for `summation` */
    Summation summation;
    RowWindow rows; /* the rows that `expected` covers */
} Trial;

/* Fills the site's computed inputs with generated data. Call trial_done even after a failure. */
bool trial_begin(Storage *storage, const Site *site, Trial *ret, Error *error);
void trial_done(Trial *trial);

/* A variant that is far slower than `to_beat_ms` is run only once. */
bool trial_time(Trial *trial, const Variant *variant, GroupShape shape, double to_beat_ms,
                double *ret_ms, Error *error);

/* Fails with ERROR_WRONG_OUTPUT if the variant disagrees with the reference, at any link. */
bool trial_check(Trial *trial, const Variant *variant, GroupShape shape, Error *error);
