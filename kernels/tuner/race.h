/* Chooses a program's chains by measurement, once each step has its own variant.
 *
 * Every possible chain has a contest, as a step does. What a launch costs beside its kernel cannot
 * be measured so, since the host and the device work side by side. So the program is cut for each
 * of several guesses at that cost, and the cuts race as whole programs, against no chains at all.
 */
#pragma once

#include "kernels/tuner/contest.h"
#include "kernels/tuner/cut.h"

/* The share of a program's time that chains, or images, must save to be chosen. */
#define WORTHWHILE_GAIN 0.02

/* The median time of the whole program, by the wall clock. */
bool time_program(const Workshop *workshop, const StepChoice *choices, const Cut *cut,
                  double allowed_ms, double *ret_ms, Error *error);

/* The storage must hold its tensors until `horizons`. Stores the winner under `key`. Only a lost
 * device or a cancel is an error: after any other failure, the record has no chains, and a
 * "failure". */
bool race_chains(const Workshop *workshop, const StepChoice *choices, const int *horizons,
                 const char *key, Error *error);
