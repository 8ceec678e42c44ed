/* Decides how each step of a program runs: by a guess, by a stored record, or by measuring. */
#pragma once

#include "kernels/tuner/contest.h"
#include "kernels/tuner/cut.h"

typedef struct {
    StepChoice *choices; /* by step */
    int count;
    Cut cut;
    json_t *records; /* {key: record or null} of all that were looked up */
    double tune_ms;  /* spent measuring; exactly 0 if nothing was */
} Selection;

/* Selects and compiles each step's variant, and assigns the storage's buffers to suit.
 * `needed_bytes` is the part of the device's budget that the tensors take. Call selection_done even
 * after a failure. */
bool select_variants(const Workshop *workshop, uint64_t needed_bytes, Selection *ret, Error *error);
void selection_done(Selection *selection);

/* The device's tuning record under `key`, or NULL. The answer is also saved in `records`, for
 * plan_is_current. */
json_t *selection_look_up(const Workshop *workshop, Selection *selection, const char *key);
